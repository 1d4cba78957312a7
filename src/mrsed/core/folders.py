"""The one walk through a user's folders, which accounts for everything that it passes over."""

import os
from collections.abc import Callable, Iterable
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from mrsed.errors import some

CHECKSUM_FOLDER = ".mrsed-checksums"  # `core.outputs` keeps its records here
# What macOS, Windows and file servers hide from their users. Deleted recordings lie in some.
_SYSTEM_FOLDERS = {
    "__MACOSX",
    "$RECYCLE.BIN",
    "$Recycle.Bin",
    "System Volume Information",
    "@eaDir",
    "#recycle",
}


class Why(StrEnum):
    HIDDEN = "hidden"
    LOOP = "a link back to a folder above"
    SPECIAL = "a pipe, socket or device"
    UNREADABLE = "unreadable"


class Skipped(NamedTuple):
    path: Path  # a file, or a folder with all that it holds
    why: str  # a `Why`, or a caller's own reason
    cause: str = ""  # in the system's words, if unreadable


class Listing(NamedTuple):
    files: list[Path]
    skipped: list[Skipped]

    @property
    def faults(self) -> list[str]:
        """Describe the broken links and unlistable folders, either of which may hide the user's files."""
        return [f"{each.path}: {each.cause}" for each in self.skipped if each.why == Why.UNREADABLE]


def is_visible(name: str) -> bool:
    return not name.startswith(".") and name not in _SYSTEM_FOLDERS


def walk(folder: Path, keep: Callable[["os.DirEntry[str]"], bool] = lambda entry: True) -> Listing:
    """List the visible files at any depth, following links, in an order that no file system changes.

    An entry that `keep` refuses is neither listed nor entered.
    """
    files, skipped = [], []
    pending: list[tuple[Path, set[Path]]] = [(folder, set())]
    while pending:
        here, above = pending.pop()
        if (real := Path(os.path.realpath(here))) in above:
            skipped.append(Skipped(here, Why.LOOP))
            continue
        above = above | {real, *real.parents}
        try:
            entries = [entry for entry in os.scandir(here) if entry.name != CHECKSUM_FOLDER and keep(entry)]
        except OSError as error:
            skipped.append(Skipped(here, Why.UNREADABLE, f"{error.strerror}"))
            continue
        for entry in entries:
            path = here / entry.name
            try:
                if not is_visible(entry.name):
                    skipped.append(Skipped(path, Why.HIDDEN))
                elif entry.is_dir():
                    pending.append((path, above))
                elif entry.is_file():
                    files.append(path)
                elif entry.stat():  # which fails for a broken link
                    skipped.append(Skipped(path, Why.SPECIAL))
            except OSError as error:
                skipped.append(Skipped(path, Why.UNREADABLE, f"{error.strerror}"))
    return Listing(sorted(files), sorted(skipped))


def written_name(path: Path) -> str:
    """Return the path as text that can be written in UTF-8, even if its bytes are in another encoding."""
    return os.fsencode(path.as_posix()).decode(errors="backslashreplace")


def skipped_notes(skipped: Iterable[Skipped]) -> list[str]:
    """Return a line for each reason for skipping, with a count and the first few names."""
    by_reason: dict[str, list[str]] = {}
    for each in skipped:
        by_reason.setdefault(each.why, []).append(str(each.path))
    return [f"skipped {len(paths)} ({why}): {some(paths, 10)}" for why, paths in by_reason.items()]


def user_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
