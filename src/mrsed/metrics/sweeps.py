"""All that a system detects of one class as its threshold falls, with each detection stated once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from mrsed.core.events import IndexedEvents
from mrsed.metrics.intervals import Floats, Indices, Intervals


class Sweep(NamedTuple):
    """The operating points are numbered from 0. A detection stands from its `first` up to its `stop`."""

    detections: Intervals  # grouped by recording; those that stand together do not overlap
    first: Indices
    stop: Indices
    points: int

    def keeping(self, rows: Indices) -> "Sweep":
        return Sweep(self.detections.at(rows), self.first[rows], self.stop[rows], self.points)

    def standing(self) -> Indices:
        """Count the detections at each operating point."""
        gained, lost = (np.bincount(each, minlength=self.points + 1) for each in (self.first, self.stop))
        return np.cumsum(gained - lost)[:-1]

    def only_at(self, is_kept: npt.NDArray[np.bool_]) -> "Sweep":
        """Keep some of the operating points, and number them afresh. A detection may then stand at none."""
        before = np.append(0, np.cumsum(is_kept))
        return Sweep(self.detections, before[self.first], before[self.stop], before[-1])


def given_points(points: Sequence[IndexedEvents], label: int, recordings: int) -> Sweep:
    """Make a sweep from the events at each of a few thresholds. Overlapping events are merged."""
    groups, onsets, offsets = [], [], []
    for place, events in enumerate(points):
        own = (events.label == label) & (events.offset > events.onset)
        groups.append(place * recordings + events.recording[own])
        onsets.append(events.onset[own])
        offsets.append(events.offset[own])
    group, onset, offset = Intervals(*map(np.concatenate, (groups, onsets, offsets))).merged()
    point, recording = np.divmod(group, recordings)
    return Sweep(Intervals(recording, onset, offset), point, point + 1, len(points))


def _last_below(values: Floats, places: Indices, limits: Floats) -> Indices:
    """Move each place back to the nearest value under its limit. The first value must be under them all.

    Searches that go on are repeated on the minima of pairs, so each takes logarithmic time.
    """
    far = np.flatnonzero(values[places] >= limits)
    if len(far):
        minima, limits = np.minimum(values[:-1:2], values[1::2]), limits[far]
        later = 2 * _last_below(minima, (places[far] - 1) // 2, limits) + 1
        places[far] = later - (values[later] >= limits)
    return places


def every_threshold(frames: Intervals, scores: Floats) -> Sweep:
    """Make a sweep from one score a frame. Each recording's frames follow one another without gaps.

    When the threshold passes a frame's score, a detection appears that reaches to the nearest lower frame on
    either side. It gives way to a longer one when the threshold passes the higher of those two. Of equal
    scores the earlier counts as lower, which only adds detections that stand at no operating point.
    """
    opens = np.diff(frames.group, prepend=-1) != 0
    changes = np.flatnonzero(opens | (np.diff(scores, prepend=np.nan) != 0))  # a plateau acts as one frame
    start, end = frames.start[changes], frames.end[np.append(changes[1:], len(scores)) - 1]
    # Walls that no threshold passes stand between the recordings.
    walls = np.append(np.flatnonzero(opens[changes]), len(changes))
    values = np.insert(scores[changes], walls, -np.inf)
    start, end, recording = (np.insert(each, walls, 0) for each in (start, end, frames.group[changes]))

    own, last = np.flatnonzero(values > -np.inf), len(values) - 1
    left = _last_below(values, own - 1, np.nextafter(values[own], np.inf))
    right = last - _last_below(values[::-1], last - own - 1, values[own])
    detections = Intervals(recording[own], start[left + 1], end[right - 1])
    thresholds, point = np.unique(-values, return_inverse=True)  # the last is that of the walls
    return Sweep(detections, point[own], np.minimum(point[left], point[right]), len(thresholds) - 1)
