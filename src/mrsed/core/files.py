"""Writing files so that they appear whole or not at all."""

import errno
import json
import os
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def _partial_prefix(path: Path) -> str:
    return f".partial-{zlib.crc32(os.fsencode(path.stem)):08x}-"


def _lack_of_room(error: BaseException | None) -> int | None:
    """Return the system's error code if the error came from a full disk, a quota or a size limit.

    PyTorch raises its own error over the system's, and HDF5 only quotes the code in its message.
    """
    if error is None:
        return None
    codes = (
        code for code in _NO_ROOM if getattr(error, "errno", 0) == code or f"errno = {code}," in str(error)
    )
    return next(codes, None) or _lack_of_room(error.__context__)


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a hidden path with the same suffix, which becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{_partial_prefix(path)}{uuid.uuid4().hex[:12]}{path.suffix}")
    try:
        yield partial
        with partial.open("r+b") as file:  # Windows flushes only a file that is open for writing
            os.fsync(file.fileno())
        partial.replace(path)
    except Exception as error:
        if code := _lack_of_room(error):
            raise OSError(code, os.strerror(code), str(path)) from None
        raise
    finally:
        partial.unlink(missing_ok=True)


def remove_partials(path: Path) -> None:
    """Remove what killed writers left of `path`, and of its namesakes with other suffixes."""
    for partial in path.parent.glob(f"{_partial_prefix(path)}*"):
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1, ensure_ascii=False, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())
