"""The files inside a zip, a tar or a Parquet shard. Nothing here writes or runs any of them."""

import io
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from pathlib import Path
from typing import IO, Any, NamedTuple

from mrsed.errors import InputError

SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".parquet")
# zipfile raises RuntimeError for a password or an unknown method, and pyarrow ValueError for damage.
_DAMAGE = (
    *(OSError, EOFError, RuntimeError, ValueError),
    *(tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError),
)


class Member(NamedTuple):
    name: str
    open: Callable[[], Any]  # gives a binary file, but only until the next member is asked for


def is_archive(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def _zipped(archive: Path) -> Iterator[Member]:
    with zipfile.ZipFile(archive) as zipped:
        for each in zipped.infolist():
            yield Member(each.filename, partial(zipped.open, each))


def _tarred(archive: Path) -> Iterator[Member]:
    """Yield only regular files, so that a link is never followed or made."""
    with tarfile.open(archive) as tar:
        for each in tar:
            if each.isfile():
                yield Member(each.name, partial(tar.extractfile, each))


def _rows(shard: Path) -> Iterator[Member]:
    """Yield the sounds of a Parquet shard, as Hugging Face stores audio.

    A row is named by its `audio.path` or, failing that, by its `video_id`.
    """
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(shard) as table:
        columns = {column.path for column in table.schema}
        naming = sorted(columns & {"video_id", "audio.path"})
        if not (naming and (sound := list(columns & {"audio", "audio.bytes"}))):
            return

        @lru_cache(1)
        def sounds(group: int) -> Any:
            return table.read_row_group(group, sound, use_threads=False).flatten()[0]

        def content(group: int, row: int) -> IO[bytes]:
            return io.BytesIO(sounds(group)[row].as_py())

        for group in range(table.num_row_groups):
            cells = table.read_row_group(group, naming, use_threads=False).flatten().to_pydict()
            blank = [None] * len(cells[naming[0]])
            pairs = zip(cells.get("video_id", blank), cells.get("audio.path", blank), strict=True)
            for row, (video, path) in enumerate(pairs):
                name = path if path and (not video or str(video) in path) else f"{video}.flac"
                yield Member(name, partial(content, group, row))


def _unreadable(archive: Path, error: Exception) -> InputError:
    return InputError(f"{archive}: cannot be read as an archive ({' '.join(str(error).split())})")


def members(archive: Path) -> Iterator[Member]:
    read = {".zip": _zipped, ".parquet": _rows}.get(archive.suffix.lower(), _tarred)
    try:
        yield from read(archive)
    except ModuleNotFoundError as error:
        raise InputError(f"{archive}: reading Parquet needs pyarrow; run `pip install pyarrow`") from error
    except _DAMAGE as error:
        raise _unreadable(archive, error) from error


def read_member(archive: Path, member: Member, most: int) -> bytes:
    """Read a member's first `most` bytes, so that one of any size costs no more than that."""
    try:
        with member.open() as file:
            return file.read(most)
    except _DAMAGE as error:
        raise _unreadable(archive, error) from error
