"""From frame scores to events."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import numpy.typing as npt

from mrsed.core.events import TIME_DECIMALS, Events, IndexedEvents
from mrsed.core.scores import Scores
from mrsed.decoding.calibration import calibrated
from mrsed.decoding.settings import Decoder, Rule


class BeforeThreshold:
    """Applies each class's rule up to its threshold, so that trying many thresholds costs little."""

    def __init__(self, scores: Scores, rules: Sequence[Rule]) -> None:
        self._scores = scores
        self._finders = [rule.finder(scores, label) for label, rule in enumerate(rules) if len(scores.values)]

    def events(self, thresholds: npt.ArrayLike) -> IndexedEvents:
        """Find the events at one threshold, or at one for each class."""
        scores = self._scores
        levels = np.broadcast_to(thresholds, len(scores.classes)).tolist()
        found = [find(level) for find, level in zip(self._finders, levels, strict=False)]
        rows = np.concatenate([np.empty((0, 2), np.int64), *found])
        label = np.repeat(np.arange(len(found)), [len(each) for each in found])
        recording = np.searchsorted(scores.bounds, rows[:, 0], side="right") - 1
        seconds = (rows - scores.bounds[recording, None]) * scores.frame_seconds
        onset, offset = np.minimum(seconds, scores.durations[recording, None]).round(TIME_DECIMALS).T
        kept = onset < offset
        return IndexedEvents(recording[kept], label[kept], onset[kept], offset[kept])


def mean_scores(scores: Scores, events: IndexedEvents) -> list[float]:
    first = np.round(events.onset / scores.frame_seconds).astype(np.int64)
    first = np.minimum(first, np.diff(scores.bounds)[events.recording] - 1)
    count = np.maximum(1, np.round(events.offset / scores.frame_seconds).astype(np.int64) - first)
    return [
        float(scores.values[row : row + frames, label].mean())
        for row, frames, label in zip(
            scores.bounds[events.recording] + first, count, events.label, strict=True
        )
    ]


def decoded_scores(scores: Scores, decoder: Decoder) -> Scores:
    """Return the scores as the decoder's thresholds see them, for metrics that try every threshold."""
    values = np.empty_like(scores.values)
    for label, name in enumerate(scores.classes if len(values) else ()):
        values[:, label] = decoder.rules[name].frame_scores(scores, label)
    return replace(scores, values=values)


def decode(scores: Scores, decoder: Decoder) -> Events:
    """List events by recording and onset. An event's `confidence` is its mean score, after calibration."""
    rules = [decoder.rules[name] for name in scores.classes]
    events = BeforeThreshold(scores, rules).events([rule.threshold for rule in rules])
    table = events.to_table(scores.filenames, scores.classes)
    confidence = np.array(mean_scores(scores, events), float)
    if decoder.calibration:
        lines = np.array([decoder.calibration[name] for name in scores.classes])
        confidence = calibrated(confidence, lines[events.label])
    table["confidence"] = confidence
    return table.iloc[np.lexsort((events.label, events.onset, events.recording))].reset_index(drop=True)
