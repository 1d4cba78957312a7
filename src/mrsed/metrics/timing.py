"""Scores that see small faults of timing and order: the errors of edges, frame error and edit distance."""

from dataclasses import dataclass

import numpy as np
from rapidfuzz.distance import Levenshtein

from mrsed.core.events import IndexedEvents
from mrsed.metrics.intervals import Floats, Indices, Intervals, timeline

FRAME_SECONDS = 0.002
MAX_SEQUENCE = 200_000  # events of one recording; an edit distance takes time in proportion to their square
_LONGEST_LAG = 0.5
_LAG_SPREAD = 0.01
_NEIGHBOURS = 4  # on each side


@dataclass(frozen=True)
class EdgeErrors:
    """Errors of timing in seconds, which are None if no events were paired.

    A bias is the median of the detected time minus the true time. An error is the median size of that
    difference.
    """

    edge_pairs: int
    onset_bias: float | None = None
    onset_error: float | None = None
    offset_bias: float | None = None
    offset_error: float | None = None


def edge_errors(reference: IndexedEvents, estimate: IndexedEvents, classes: int, collar: float) -> EdgeErrors:
    """Measure the edges of events that are each other's nearest in their class.

    The two must also overlap, or begin within the collar. Event F1's pairs would not do, since they hide
    every error that is larger than the collar.
    """
    if not (len(reference.onset) and len(estimate.onset)):
        return EdgeErrors(0)
    truth, found = (_in_order(events, classes) for events in (reference, estimate))
    lag = _usual_lag(truth, found)
    moved = Intervals(found.group, found.start - lag, found.end - lag)
    partner = _nearest(truth, moved)
    paired = (_nearest(moved, truth)[partner] == np.arange(len(partner))) & (
        found.group[partner] == truth.group
    )
    overlap = (moved.start[partner] < truth.end) & (truth.start < moved.end[partner])
    paired &= overlap | (np.abs(moved.start[partner] - truth.start) <= collar)
    if not paired.any():
        return EdgeErrors(0)
    onsets, offsets = (found.start[partner] - truth.start)[paired], (found.end[partner] - truth.end)[paired]
    medians = (round(float(np.median(each)), 9) for each in (onsets, abs(onsets), offsets, abs(offsets)))
    return EdgeErrors(int(paired.sum()), *medians)


def _in_order(events: IndexedEvents, classes: int) -> Intervals:
    group = events.recording * classes + events.label
    order = np.lexsort((events.onset, group))
    return Intervals(group[order], events.onset[order], events.offset[order])


def _neighbours(events: Intervals, others: Intervals, reach: int) -> tuple[Indices, Floats]:
    """Find the `reach` others that start before each event, and as many that start after it.

    Returns their positions and how much later than the event each starts, which is infinite for one of
    another group.
    """
    after = timeline(others.group, others.start).searchsorted(timeline(events.group, events.start))
    places = after[:, None] + np.arange(-reach, reach)
    index = places.clip(0, len(others.group) - 1)
    is_own = (index == places) & (others.group[index] == events.group[:, None])
    return index, np.where(is_own, others.start[index] - events.start[:, None], np.inf)


def _nearest(events: Intervals, others: Intervals) -> Indices:
    index, lags = _neighbours(events, others, 1)
    nearest: Indices = index[np.arange(len(index)), np.abs(lags).argmin(1)]
    return nearest


def _usual_lag(truth: Intervals, found: Intervals) -> float:
    """Return the commonest lag of the detections behind the events near them.

    In a quick series a late detection is nearest to the next event, so pairing first takes this lag away.
    """
    lags = _neighbours(truth, found, _NEIGHBOURS)[1]
    lags = np.sort(lags[np.abs(lags) <= _LONGEST_LAG])
    if not len(lags):
        return 0.0
    alike = lags.searchsorted(lags + _LAG_SPREAD / 2) - lags.searchsorted(lags - _LAG_SPREAD / 2)
    return float(lags[np.lexsort((np.abs(lags), -alike))[0]])


def frame_error(
    reference: IndexedEvents, estimate: IndexedEvents, classes: int, scored: Intervals
) -> float | None:
    """Return the share of frames whose classes differ, within each recording's `scored` spans."""

    def frames(group: Indices, start: Floats, end: Floats) -> Intervals:
        """Return the runs of frames whose middles lie in the intervals."""
        first, stop = (np.ceil(np.round(times / FRAME_SECONDS - 0.5, 6)) for times in (start, end))
        return Intervals(group, first, stop).merged()

    truth, found = (frames(e.recording * classes + e.label, e.onset, e.offset) for e in (reference, estimate))
    differences = []
    for one, other in ((truth, found), (found, truth)):
        rows, first, stop = one.without(other)
        differences.append((one.group[rows] // classes, first, stop))
    wrong = Intervals(*map(np.concatenate, zip(*differences, strict=True)))
    counted = frames(*scored)
    _, first, stop = counted.without(wrong)
    total = (counted.end - counted.start).sum()
    return float(1 - (stop - first).sum() / total) if total else None


def edit_distance(reference: IndexedEvents, estimate: IndexedEvents, recordings: int) -> int | None:
    """Sum, over the recordings, the edit distance between the two sequences of classes.

    Returns None if a sequence is longer than `MAX_SEQUENCE`.
    """

    def sequences(events: IndexedEvents) -> list[Indices]:
        order = np.lexsort((events.label, events.onset, events.recording))
        return np.split(events.label[order], events.recording[order].searchsorted(np.arange(1, recordings)))

    truth, found = sequences(reference), sequences(estimate)
    if max(map(len, (*truth, *found))) > MAX_SEQUENCE:
        return None
    return sum(Levenshtein.distance(a.tolist(), b.tolist()) for a, b in zip(truth, found, strict=True))
