"""All that a system detects of one class as its threshold falls, with each detection stated once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mrsed.core.events import IndexedEvents
from mrsed.metrics.intervals import Floats, Indices, Intervals


class Sweep(NamedTuple):
    """A detection appears at one *moment* of the sweep and gives way at a later one.

    A moment belongs to one recording. Those of equal `stage`, which rises as the threshold falls, happen
    together, and the state after them is an operating point. A moment whose stage is infinite never comes.
    """

    detections: Intervals  # grouped by recording; those that stand together do not overlap
    first: Indices  # each detection's moments
    stop: Indices
    recording: Indices  # of each moment
    stage: Floats

    def keeping(self, rows: Indices) -> "Sweep":
        group, start, end = self.detections
        detections = Intervals(group[rows], start[rows], end[rows])
        return self._replace(detections=detections, first=self.first[rows], stop=self.stop[rows])


def given_points(points: Sequence[IndexedEvents], label: int, recordings: int) -> Sweep:
    """From the events at each of a few thresholds. Overlapping ones are merged."""
    moments, onsets, offsets = [], [], []
    for place, events in enumerate(points):
        own = (events.label == label) & (events.offset > events.onset)
        moments.append(place * recordings + events.recording[own])
        onsets.append(events.onset[own])
        offsets.append(events.offset[own])
    first, onset, offset = Intervals(*map(np.concatenate, (moments, onsets, offsets))).merged()
    stages = np.append(np.arange(len(points)), np.inf)
    return Sweep(
        Intervals(first % recordings, onset, offset),
        first,
        first + recordings,
        np.tile(np.arange(recordings), len(stages)),
        np.repeat(stages, recordings),
    )


def _last_below(values: Floats, places: Indices, limits: Floats) -> Indices:
    """Moves each place back to the nearest value under its limit. The first value must be under them all.

    Searches that go on are repeated on the minima of pairs, so each takes logarithmic time.
    """
    far = np.flatnonzero(values[places] >= limits)
    if len(far):
        minima, limits = np.minimum(values[:-1:2], values[1::2]), limits[far]
        later = 2 * _last_below(minima, (places[far] - 1) // 2, limits) + 1
        places[far] = later - (values[later] >= limits)
    return places


def every_threshold(frames: Intervals, scores: Floats) -> Sweep:
    """From one score a frame. Each recording's frames follow one another without gaps.

    When the threshold passes a frame's score, a detection appears that reaches to the nearest lower frame on
    either side. It gives way to a longer one when the threshold passes the higher of those two. Of equal
    scores the earlier counts as lower, which only adds detections that appear and give way at one stage.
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
    return Sweep(detections, own, np.where(values[left] > values[right], left, right), recording, -values)
