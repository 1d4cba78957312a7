"""Progress as log lines, which stay readable when several jobs share a terminal or a log file."""

import logging
import time
from collections.abc import Collection, Iterator
from datetime import timedelta
from typing import TypeVar

Item = TypeVar("Item")
REPORT_SECONDS = 15

log = logging.getLogger(__name__)


def progress(items: Collection[Item], unit: str) -> Iterator[Item]:
    """Yield the items; a loop that turns out to be long reports its count and the time left."""
    started = reported = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        now = time.monotonic()
        if now - reported >= REPORT_SECONDS:
            left = clock((now - started) / done * (len(items) - done))
            log.info("%d of %d %s, %s left", done, len(items), unit, left)
            reported = now


def clock(seconds: float) -> timedelta:
    """Round a time to whole seconds, so that it prints as h:mm:ss."""
    return timedelta(seconds=round(seconds))
