"""Event matching for inner loops: the counts that sed_eval gives, from arrays."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching

from mrsed.core.events import IndexedEvents
from mrsed.metrics.intervals import Floats, Indices, pairs_in_ranges, timeline
from mrsed.metrics.settings import COLLAR_SECONDS, OFFSET_FRACTION

# No pair of onsets further apart than the collar and this can pass the collar's test, however it rounds.
ROUNDING_SECONDS = 1e-6


@dataclass(frozen=True)
class Counts:
    """Numbers of events, in arrays of the shape (recordings, classes)."""

    reference: Indices
    estimated: Indices
    matched: Indices

    def f1(self) -> Floats:
        """Return each class's F1 over all recordings, or 0 where it is undefined."""
        return 2 * self.matched.sum(0) / np.maximum(self.reference.sum(0) + self.estimated.sum(0), 1)

    def macro_f1(self) -> float:
        """Return the mean F1 of the classes that the reference has, or 0 if it has none."""
        present = self.reference.any(0)
        return float(self.f1()[present].mean()) if present.any() else 0.0


def match_partners(
    reference: IndexedEvents, estimate: IndexedEvents, classes: int, collar: float, offset_fraction: float
) -> Indices:
    """Return the position of each reference event's estimate in a largest matching, or -1 if it has none."""
    reach = collar + ROUNDING_SECONDS
    starts = timeline(estimate.recording * classes + estimate.label, estimate.onset)
    order = np.argsort(starts, kind="stable")
    starts = starts[order]
    group = reference.recording * classes + reference.label
    rows, nearby = pairs_in_ranges(
        starts.searchsorted(timeline(group, reference.onset - reach)),
        starts.searchsorted(timeline(group, reference.onset + reach)),
    )
    columns = order[nearby]

    # These are sed_eval's very operations, so that events on a collar's edge fall the same way.
    offset_collar = np.maximum(collar, offset_fraction * (reference.offset - reference.onset))
    hit = np.abs(reference.onset[rows] - estimate.onset[columns]) <= collar
    hit &= np.abs(reference.offset[rows] - estimate.offset[columns]) <= offset_collar[rows]

    graph = csr_array((hit[hit], (rows[hit], columns[hit])), shape=(len(group), len(order)))
    return maximum_bipartite_matching(graph, perm_type="column").astype(np.int64)


def match_events(
    reference: IndexedEvents,
    estimate: IndexedEvents,
    recordings: int,
    classes: int,
    collar: float = COLLAR_SECONDS,
    offset_fraction: float = OFFSET_FRACTION,
) -> Counts:
    """Count the matching events. They may come in any order, and either side may be empty.

    Onsets match within `collar` seconds. Offsets match within that, or within `offset_fraction` of the
    reference event's length.
    """

    def count(cells: Indices) -> Indices:
        return np.bincount(cells, minlength=recordings * classes).reshape(recordings, classes)

    cells = reference.recording * classes + reference.label
    matched = match_partners(reference, estimate, classes, collar, offset_fraction) >= 0
    return Counts(count(cells), count(estimate.recording * classes + estimate.label), count(cells[matched]))
