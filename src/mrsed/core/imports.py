"""Quicker imports of large libraries."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def lasting_imports() -> Iterator[None]:
    """What is imported lives until the end, so the garbage collector need never go through it."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
