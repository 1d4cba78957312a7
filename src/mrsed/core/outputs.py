"""Keeps commands from replacing files that are not theirs.

A hidden folder beside each output holds its checksum. That works on any file system and for any
format, needs no home folder, and moves with the folder. Without it a file is taken for the user's.
"""

import hashlib
import os
import uuid
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile

from mrsed.core.digests import file_hash
from mrsed.core.folders import CHECKSUM_FOLDER
from mrsed.errors import InputError, some


def _checksum(path: Path) -> bytes:
    return bytes.fromhex(file_hash(path))


def _checksum_file(path: Path) -> Path:
    """Return where an output's checksum is kept. Its name is a hash, so a search for `*.txt` skips it."""
    return path.parent / CHECKSUM_FOLDER / hashlib.sha256(os.fsencode(path.name)).hexdigest()[:16]


def _is_early_detector(path: Path) -> bool:
    """Version 0.2.0 kept no checksums, but its detectors say what made them."""
    with suppress(zipfile.BadZipFile, KeyError), zipfile.ZipFile(path) as archive:
        with archive.open("archive/data.pkl") as file:
            content = file.read(1 << 24)
        return b"mrsed detector" in content and b"\x05\0\0\x000.2.0" in content
    return False


def is_own_output(path: Path) -> bool:
    """Tell whether mrsed wrote this file, here and under this name, and nobody has changed it since."""
    try:
        if (stored := _checksum_file(path)).exists():
            return stored.read_bytes() == _checksum(path)
        return _is_early_detector(path)
    except OSError:
        return False


def _is_foreign(path: Path) -> bool:
    return path.exists() and not is_own_output(path)


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def check_outputs(outputs: Iterable[Path], inputs: Iterable[Path], force: bool = False) -> None:
    """Before the work starts, refuse an output that cannot be written or would replace the user's file.

    Even with `force`, none may replace an input, a recording or another output.
    """
    from mrsed.core.audio import is_audio

    protected = {_identity(path) for path in inputs if path.exists()}
    planned: dict[str, Path] = {}
    for path in outputs:
        if path.exists() and _identity(path) in protected:
            raise InputError(f"{path}: is an input, so it cannot be an output too")
        if path.is_symlink() or (path.exists() and not path.is_file()):
            raise InputError(f"{path}: is a folder, a link or a device; name a file to write")
        if is_audio(path):
            raise InputError(f"{path}: is the name of a recording; choose another for the output")
        if (real := os.path.realpath(path)) in planned:
            raise InputError(f"{path}: would be written twice")
        planned[real] = path
        try:
            TemporaryFile(dir=next(filter(os.path.lexists, path.absolute().parents))).close()
        except OSError as error:
            raise InputError(f"{path}: cannot be written ({error.strerror})") from error
    if not force and (foreign := some(map(str, filter(_is_foreign, planned.values())))):
        raise InputError(
            f"{foreign}: not written by mrsed, or changed since; choose another name, or replace with --force"
        )


@contextmanager
def own_output(path: Path, force: bool = False) -> Iterator[Path]:
    """Yield the path to write, and then note that the file is mrsed's.

    If the user has saved a file there since `check_outputs`, both are kept, and an error says so.
    """
    taken = not force and _is_foreign(path)
    target = path.with_stem(f"{path.stem}.new-{uuid.uuid4().hex[:6]}") if taken else path
    yield target
    with suppress(PermissionError):  # another user's checksums; the next run then needs --force
        (stored := _checksum_file(target)).parent.mkdir(exist_ok=True)
        stored.unlink(missing_ok=True)  # rather than write through a link
        stored.write_bytes(_checksum(target))
    if taken:
        raise InputError(f"{path}: was changed while mrsed ran, so the output is in {target}")
