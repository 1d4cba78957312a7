"""The one error that users are meant to read."""

from collections.abc import Iterable


class InputError(ValueError):
    """A fault in a file or a setting. The message names it and says why; no traceback is shown."""


def refuse(summary: str, faults: Iterable[str]) -> None:
    """Raise all the faults as one error, if there are any."""
    if listed := "".join(f"\n  {fault}" for fault in faults):
        raise InputError(f"{summary}:{listed}")


def some(names: Iterable[str], shown: int = 3) -> str:
    """List the first few names for a message, and count the rest."""
    listed = list(dict.fromkeys(names))
    rest = f" and {len(listed) - shown} more" if len(listed) > shown else ""
    return ", ".join(listed[:shown]) + rest
