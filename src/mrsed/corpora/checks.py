"""Checks many files, so that all their faults can be named at once."""

from collections.abc import Callable, Collection, Iterable
from typing import TypeVar

from mrsed.core.progress import progress
from mrsed.errors import InputError, refuse

File = TypeVar("File")
Found = TypeVar("Found")


def check_all(
    files: Collection[File], check: Callable[[File], Found], summary: str, known_faults: Iterable[str] = ()
) -> dict[File, Found]:
    found, faults = {}, list(known_faults)
    for file in progress(files, "files checked"):
        try:
            found[file] = check(file)
        except InputError as fault:
            faults.append(str(fault))
    refuse(summary, faults)
    return found
