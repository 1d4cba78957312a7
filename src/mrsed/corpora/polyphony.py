"""Which events may share a scene, whether it is rendered or mixed afresh."""

from collections.abc import Sequence
from typing import Protocol


class Span(Protocol):
    @property
    def onset(self) -> float: ...
    @property
    def offset(self) -> float: ...
    @property
    def label(self) -> object: ...


def polyphony(events: Sequence[Span]) -> int:
    """The most events that sound at once."""
    return max(
        (sum(other.onset <= event.onset < other.offset for other in events) for event in events), default=0
    )


def fits(event: Span, placed: Sequence[Span], class_gap: float, max_polyphony: int) -> bool:
    gaps = (
        max(event.onset - other.offset, other.onset - event.offset)
        for other in placed
        if other.label == event.label
    )
    return all(gap >= class_gap for gap in gaps) and polyphony([*placed, event]) <= max_polyphony
