"""Which detections are true, false or cross-triggers, by the criteria of Bilen et al. (arXiv 1910.08440).

A detection is *relevant* if reference events of its class cover enough of it, and otherwise a false positive.
A reference event is a true positive if relevant detections cover enough of it. A false positive is also a
cross-trigger on each other class that covers enough of it.
"""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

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

_Changes: TypeAlias = tuple[Indices, Floats, npt.NDArray[Any]]  # the recording, stage and amount of each


class Tally(NamedTuple):
    """How one class's counts change along a sweep. Rows go by stage, and each is of one kind of count."""

    changes: csr_array  # (rows, recordings)
    kind: Indices
    points: Indices  # the last row of each stage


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
        """The detections that meet an event, and for each of them three things.

        They are the first and the last event that it meets; the seconds that it shares with each, where an
        only event counts once; and the share of it that is covered. The events between lie wholly inside it.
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
    """A reference, by the classes that it has. `durations` holds the seconds of every scored recording."""

    def __init__(self, reference: Labels, durations: Mapping[str, float], *, exact: bool = False) -> None:
        """Published figures of the two kinds follow different conventions, and each is kept.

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
        """The spans of the recordings in which that class is annotated."""
        count = len(self.durations)
        whole = IndexedEvents(np.arange(count), np.full(count, label), np.zeros(count), self.durations)
        spans = self.unannotated.cut(whole)
        return Intervals(spans.recording, spans.onset, spans.offset)

    def _reaches(self, share: Floats, seconds: Floats, least: float) -> npt.NDArray[np.bool_]:
        if not self._exact:
            return share >= least
        return (share * seconds).round(EXACT_DECIMALS) >= (least * seconds).round(EXACT_DECIMALS)

    def _completions(
        self, cover: _Cover, event: Indices, seconds: Floats, stages: Floats, least: float
    ) -> _Changes:
        """The changes in the number of events that are covered enough.

        An `event` gains those `seconds` at the first of two `stages`, and loses them at the second.
        """
        share = (seconds / cover.lengths[event] * _WHOLE).astype(np.int64)
        event, stage = np.tile(event, 2), stages.ravel()
        order = np.lexsort((stage, event))
        event, stage, covered = event[order], stage[order], np.append(share, -share)[order].cumsum()
        settled = np.ones(len(event), bool)
        settled[:-1] = (event[1:] != event[:-1]) | (stage[1:] != stage[:-1])
        event, stage, covered = event[settled], stage[settled], covered[settled]
        is_hit = (covered > 0) & self._reaches(covered / _WHOLE, cover.lengths[event], least)
        change = np.diff(is_hit.astype(np.int64), prepend=0)
        changed = np.flatnonzero(change)
        return cover.events.group[event[changed]], stage[changed], change[changed]

    def tallies(self, label: int, sweep: Sweep, all_criteria: Iterable[Criteria]) -> dict[Criteria, Tally]:
        if self.unannotated:
            group, start, end = sweep.detections
            events = IndexedEvents(group, np.full(len(group), label), start, end)
            sweep = sweep.keeping(np.flatnonzero(self.unannotated.is_scored(events)))
        found, cover, moments = sweep.detections, self.covers[label], len(sweep.stage)
        lengths = found.end - found.start
        is_counted = self._exact | (found.start < self.durations[found.group])
        meeting, outer, seconds, share = cover.meet(found)
        meetings = ((other, each.meet(found)) for other, each in enumerate(self.covers) if other != label)
        others = [(other, rows, shares) for other, (rows, _, _, shares) in meetings if len(rows)]

        def net(rows: Indices, amounts: Indices | None = None) -> _Changes:
            """Most changes cancel, as when a false positive gives way to a longer one."""
            gained, lost = (np.bincount(each[rows], amounts, moments) for each in (sweep.first, sweep.stop))
            changed = np.flatnonzero(gained != lost)
            return sweep.recording[changed], sweep.stage[changed], gained[changed] - lost[changed]

        tallies = {}
        for criteria in all_criteria:
            passes = self._reaches(share, lengths[meeting], criteria.dtc_threshold)
            relevant, (first, last) = meeting[passes], outer[:, passes]
            # Only the events at a detection's two ends can be covered in part, or by other detections too.
            side, pair = np.nonzero(seconds * passes)
            stages = sweep.stage[np.stack([sweep.first[meeting[pair]], sweep.stop[meeting[pair]]])]
            ends = self._completions(
                cover, outer[side, pair], seconds[side, pair], stages, criteria.gtc_threshold
            )
            is_false = np.ones(len(lengths), bool)
            is_false[relevant] = False
            changes = [
                (TRUE, ends),
                (TRUE, net(relevant, np.maximum(last - first - 1, 0))),
                (FALSE, net(np.flatnonzero(is_false & is_counted))),
            ]
            for other, rows, shares in others:
                crosses = is_false[rows] & self._reaches(shares, lengths[rows], criteria.cttc_threshold)
                changes.append((CROSS + other, net(rows[crosses])))
            tallies[criteria] = self._tally(changes)
        return tallies

    def _tally(self, changes: list[tuple[int, _Changes]]) -> Tally:
        kinds, parts = zip(*changes, strict=True)
        recording, stage, change = map(np.concatenate, zip(*parts, strict=True))
        kind = np.repeat(kinds, [len(part[0]) for part in parts])
        comes, width = np.isfinite(stage), CROSS + len(self.classes)
        keys, row = np.unique(
            np.unique(stage[comes], return_inverse=True)[1] * width + kind[comes], return_inverse=True
        )
        matrix = csr_array((change[comes], (row, recording[comes])), (len(keys), len(self.durations)), float)
        return Tally(matrix, keys % width, np.flatnonzero(np.diff(keys // width, append=-1)))
