"""The one walk through a user's folders."""

import os
from collections.abc import Callable
from pathlib import Path


def is_visible(name: str) -> bool:
    return not name.startswith(".") and name != "__MACOSX"


def files_under(folder: Path, on_error: Callable[[OSError], None] | None = None) -> list[Path]:
    """At any depth, through links that do not lead back up, in an order that no file system changes."""
    found = []
    for parent, children, names in os.walk(folder, onerror=on_error, followlinks=True):
        here = Path(parent)
        trail = [each.resolve() for each in (here, *here.parents[: len(here.relative_to(folder).parts)])]
        passed = {above for each in trail for above in (each, *each.parents)}
        children[:] = (
            name for name in children if is_visible(name) and (here / name).resolve() not in passed
        )
        found += [here / name for name in names]
    return sorted(found)
