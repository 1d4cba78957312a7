"""Keeps compiled kernels in the user's cache folder, so that later processes need not compile them.

The store only saves time. Whatever cannot be read, written or trusted is compiled again.
"""

import hashlib
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from mrsed.core.files import atomic
from mrsed.core.folders import user_cache

_SEAL_BYTES = 32
_WRITABLE_BY_OTHERS = 0o022


@cache
def source_digest(folder: Path) -> str:
    """Hashes a folder's modules only once, since a later edit does not change what was imported."""
    return hashlib.sha256(b"\0".join(path.read_bytes() for path in sorted(folder.glob("*.py")))).hexdigest()


def _seal(key: str, content: bytes) -> bytes:
    return hashlib.sha256(key.encode() + content).digest()


def _read(path: Path, key: str) -> bytes | None:
    """The content will be run, so it must be whole, and nobody but this user may have written it."""
    with suppress(OSError), path.open("rb") as file:
        status, seal, content = os.fstat(file.fileno()), file.read(_SEAL_BYTES), file.read()
        is_own = sys.platform == "win32" or (
            status.st_uid == os.getuid() and not status.st_mode & _WRITABLE_BY_OTHERS
        )
        if is_own and seal == _seal(key, content):
            return content
    return None


def stored(key: str, make: Callable[[], bytes]) -> bytes:
    """Returns what `make` does, which the `key` must decide. Processes that race write the same bytes."""
    try:
        folder = user_cache() / "mrsed" / "kernels"
    except RuntimeError:  # the user has no home
        return make()
    path = folder / hashlib.sha256(key.encode()).hexdigest()[:32]
    if (content := _read(path, key)) is None:
        content = make()
        with suppress(OSError), atomic(path) as partial:
            partial.touch(0o600)
            partial.write_bytes(_seal(key, content) + content)
    return content
