"""Checks the files that a command will write, before the work starts."""

from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryFile

from mrsed.errors import InputError


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def check_outputs(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Refuse an output that would replace an input, a recording or another output, or cannot be written."""
    from mrsed.core.audio import is_audio

    protected = {_identity(path) for path in inputs if path.exists()}
    planned: set[Path] = set()
    for path in outputs:
        if path.exists() and _identity(path) in protected:
            raise InputError(f"{path}: is an input, so it cannot be an output too")
        if is_audio(path):
            raise InputError(f"{path}: is the name of a recording; choose another for the output")
        if path.is_symlink() or (path.exists() and not path.is_file()):
            raise InputError(f"{path}: is a folder, a link or a device; name a file to write")
        if path.resolve() in planned:
            raise InputError(f"{path}: would be written twice")
        planned.add(path.resolve())
        try:
            TemporaryFile(dir=next(filter(Path.exists, path.absolute().parents))).close()
        except OSError as error:
            raise InputError(f"{path}: cannot be written ({error.strerror})") from error
