"""From frame scores to events."""

from collections.abc import Sequence

import numpy as np

from mrsed.core.events import Events, IndexedEvents
from mrsed.core.scores import Scores
from mrsed.decoding.events_first import CandidateEvents
from mrsed.decoding.median import SmoothedScores
from mrsed.decoding.settings import Decoder, EventsFirstRule, MedianRule, Rule


def before_threshold(scores: Scores, rules: Sequence[Rule]) -> SmoothedScores | CandidateEvents:
    """All the work of each class's rule but its threshold, which `.events(thresholds)` then applies."""
    if medians := [rule.median_seconds for rule in rules if isinstance(rule, MedianRule)]:
        return SmoothedScores(scores, medians)
    return CandidateEvents(scores, [rule for rule in rules if isinstance(rule, EventsFirstRule)])


def _mean_scores(scores: Scores, events: IndexedEvents) -> list[float]:
    first = np.round(events.onset / scores.frame_seconds).astype(np.int64)
    count = np.maximum(1, np.round(events.offset / scores.frame_seconds).astype(np.int64) - first)
    return [
        float(scores.values[row : row + frames, label].mean())
        for row, frames, label in zip(
            scores.bounds[events.recording] + first, count, events.label, strict=True
        )
    ]


def decode(scores: Scores, decoder: Decoder) -> Events:
    """By recording and onset, with each event's mean score as its `confidence`."""
    rules = [decoder.rules[name] for name in scores.classes]
    events = before_threshold(scores, rules).events([rule.threshold for rule in rules])
    table = events.to_table(scores.filenames, scores.classes)
    table["confidence"] = np.array(_mean_scores(scores, events), float)
    return table.iloc[np.lexsort((events.label, events.onset, events.recording))].reset_index(drop=True)
