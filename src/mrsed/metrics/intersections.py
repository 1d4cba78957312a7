"""Which detections are true, false or cross-triggers, by the criteria of Bilen et al. (arXiv 1910.08440).

A detection is *relevant* if reference events of its class cover enough of it, and otherwise a false positive.
A reference event is a true positive if relevant detections cover enough of it. A false positive is also a
cross-trigger on each other class that covers enough of it.
"""

from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

import numpy as np
import numpy.typing as npt
from scipy.sparse import csr_array

from mrsed.core.events import IndexedEvents, Labels, split_unsure, timed_events
from mrsed.errors import InputError
from mrsed.metrics.intervals import Floats, Indices, Intervals, timeline
from mrsed.metrics.settings import EXACT_DECIMALS, Criteria
from mrsed.metrics.sweeps import Sweep
from mrsed.metrics.unannotated import Unannotated

TRUE, FALSE, CROSS = range(3)  # kinds of count; a cross-trigger's is CROSS plus the other class's label
_WHOLE = 2.0**62  # shares are added and taken away as integers, in which no error builds up

_Changes: TypeAlias = tuple[Indices, Indices, Indices]  # the recording, operating point and amount of each


class Tally(NamedTuple):
    """How one class's counts change along a sweep.

    The rows are in the order of the operating points, and each holds the changes of one kind of count.
    """

    changes: csr_array  # (rows, recordings)
    kind: Indices
    points: Indices  # the last row of each operating point


def _while_standing(sweep: Sweep, rows: Indices, amounts: Indices | int = 1) -> _Changes:
    """Add an amount to a count when each of those detections appears, and take it away when it goes."""
    gained = np.broadcast_to(amounts, len(rows))
    points = np.append(sweep.first[rows], sweep.stop[rows])
    return np.tile(sweep.detections.group[rows], 2), points, np.append(gained, -gained)


class _Cover:
    """One class's reference events, merged where they overlap."""

    def __init__(self, events: Intervals, recordings: int) -> None:
        self.events = events = events.merged()
        self.lengths = events.end - events.start
        self.counts = np.bincount(events.group, minlength=recordings)
        self.seconds = np.bincount(events.group, self.lengths, recordings)
        self._starts, self._ends = timeline(events.group, events.start), timeline(events.group, events.end)
        self._before = np.append(0, np.cumsum(self.lengths))

    def meet(self, found: Intervals) -> tuple[Indices, Indices, Floats, Floats]:
        """Find the detections that meet an event.

        Returns their positions; the first and the last event that each meets, as two rows; the seconds that
        it shares with those two, where an only event counts once; and the share of it that events cover. Any
        events between the first and the last lie wholly inside the detection.
        """
        rows = np.flatnonzero(self.counts[found.group])
        group, start, end = found.group[rows], found.start[rows], found.end[rows]
        first = self._ends.searchsorted(timeline(group, start), "right")
        last = self._starts.searchsorted(timeline(group, end)) - 1
        meets = first <= last
        rows, first, last, start, end = rows[meets], first[meets], last[meets], start[meets], end[meets]
        outer = np.stack([first, last])
        seconds = np.minimum(end, self.events.end[outer]) - np.maximum(start, self.events.start[outer])
        seconds[1, first == last] = 0
        between = np.maximum(self._before[last] - self._before[first + 1], 0)
        return rows, outer, seconds, (seconds / (end - start)).sum(0) + between / (end - start)


class Truth:
    """A reference, split into the classes that it has. `durations` gives each scored recording's seconds."""

    def __init__(self, reference: Labels, durations: Mapping[str, float], *, exact: bool = False) -> None:
        """Published exact and thresholded PSDS follow different conventions, and each is kept.

        `exact` PSDS rounds seconds before it holds them against a criterion, and counts false positives that
        start after the audio's end, as sed_scores_eval does. Thresholded PSDS does neither, like psds_eval.
        """
        self.filenames, self._exact = list(durations), exact
        self.durations = np.array(list(durations.values()), float)
        table = timed_events(split_unsure(reference)[0])
        names = sorted(table["event_label"].unique())
        events = Unannotated(reference, self.filenames, names).scored(self.indexed(table, names))
        lasting = events.offset > events.onset
        self.classes: list[str] = []
        self.covers: list[_Cover] = []
        for label in np.unique(events.label[lasting]):
            own = lasting & (events.label == label)
            self.classes.append(names[label])
            intervals = Intervals(events.recording[own], events.onset[own], events.offset[own])
            self.covers.append(_Cover(intervals, len(durations)))
        self.unannotated = Unannotated(reference, self.filenames, self.classes)

    def indexed(self, events: Labels, classes: list[str]) -> IndexedEvents:
        if missing := set(timed_events(events)["filename"].unique()).difference(self.filenames):
            raise InputError(f"{min(missing)}: has events but no duration")
        return IndexedEvents.from_table(events, self.filenames, classes)

    def annotated(self, label: int) -> Intervals:
        """Return the spans of the recordings in which that class is annotated."""
        count = len(self.durations)
        whole = IndexedEvents(np.arange(count), np.full(count, label), np.zeros(count), self.durations)
        spans = self.unannotated.cut(whole)
        return Intervals(spans.recording, spans.onset, spans.offset)

    def _reaches(self, share: Floats, seconds: Floats, least: float) -> npt.NDArray[np.bool_]:
        if not self._exact:
            return share >= least
        return (share * seconds).round(EXACT_DECIMALS) >= (least * seconds).round(EXACT_DECIMALS)

    def _true_positives(self, cover: _Cover, relevant: Sweep, least: float) -> list[_Changes]:
        """Find the changes in the number of events of which at least that share is covered."""
        rows, outer, seconds, _ = cover.meet(relevant.detections)
        wholly_inside = _while_standing(relevant, rows, np.maximum(outer[1] - outer[0] - 1, 0))

        # Only the events at a detection's two ends can be covered in part, or by other detections too.
        side, pair = np.nonzero(seconds)
        event = outer[side, pair]
        share = (seconds[side, pair] / cover.lengths[event] * _WHOLE).astype(np.int64)
        _, point, gained = _while_standing(relevant, rows[pair], share)
        event = np.tile(event, 2)
        order = np.argsort(event * (relevant.points + 1) + point)
        event, point, covered = event[order], point[order], gained[order].cumsum()
        settled = (np.diff(event, append=-1) != 0) | (np.diff(point, append=-1) != 0)
        event, point, covered = event[settled], point[settled], covered[settled]
        is_hit = (covered > 0) & self._reaches(covered / _WHOLE, cover.lengths[event], least)
        return [
            wholly_inside,
            (cover.events.group[event], point, np.diff(is_hit.astype(np.int64), prepend=0)),
        ]

    def _covered(self, label: int, found: Intervals, least: float) -> Indices:
        """Return the positions of the detections of which that class's events cover at least that share."""
        rows, _, _, share = self.covers[label].meet(found)
        return rows[self._reaches(share, found.end[rows] - found.start[rows], least)]

    def tally(
        self, label: int, sweep: Sweep, criteria: Criteria, *, crosses: bool, most_false: float = np.inf
    ) -> Tally:
        """Count one class's true positives and false positives, and with `crosses` its cross-triggers too.

        Operating points with more than `most_false` false positives are left out. Nearly all of an exact
        sweep's points are such, and the work on cross-triggers grows with the square of the classes.
        """
        if self.unannotated:
            group, start, end = sweep.detections
            events = IndexedEvents(group, np.full(len(group), label), start, end)
            sweep = sweep.keeping(np.flatnonzero(self.unannotated.is_scored(events)))
        found = sweep.detections
        is_relevant = np.zeros(len(found.group), bool)
        is_relevant[self._covered(label, found, criteria.dtc_threshold)] = True
        is_counted = ~is_relevant & (self._exact | (found.start < self.durations[found.group]))
        sweep = sweep.only_at(sweep.keeping(np.flatnonzero(is_counted)).standing() <= most_false)

        stands = sweep.first < sweep.stop
        relevant, false = (
            sweep.keeping(np.flatnonzero(stands & each)) for each in (is_relevant, ~is_relevant)
        )
        changes = [
            *(
                (TRUE, each)
                for each in self._true_positives(self.covers[label], relevant, criteria.gtc_threshold)
            ),
            (FALSE, _while_standing(sweep, np.flatnonzero(stands & is_counted))),
        ]
        for other in range(len(self.classes)) if crosses else ():
            if other != label:
                rows = self._covered(other, false.detections, criteria.cttc_threshold)
                changes.append((CROSS + other, _while_standing(false, rows)))
        return self._summed(changes, sweep.points)

    def _summed(self, changes: list[tuple[int, _Changes]], points: int) -> Tally:
        """Sum the changes by operating point, kind and recording, and drop those that cancel.

        Most do cancel, as when a false positive gives way to a longer one.
        """
        kinds, parts = zip(*changes, strict=True)
        recording, point, change = map(np.concatenate, zip(*parts, strict=True))
        width = CROSS + len(self.classes)
        key = point * width + np.repeat(kinds, [len(part[0]) for part in parts])
        kept = (point < points) & (change != 0)
        keys, row = np.unique(key[kept], return_inverse=True)
        matrix = csr_array((change[kept], (row, recording[kept])), (len(keys), len(self.durations)), float)
        matrix.eliminate_zeros()
        changed = np.flatnonzero(np.diff(matrix.indptr))
        point, kind = np.divmod(keys[changed], width)
        return Tally(matrix[changed], kind, np.flatnonzero(np.diff(point, append=-1)))
