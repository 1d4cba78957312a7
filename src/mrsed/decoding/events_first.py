"""Events first, threshold after: the change-detection method of Ebbers et al. (2024, arXiv 2406.04212).

A threshold on frames decides both whether there is an event and how long it is. Here the bounds come
from where the score rises and falls, so a weak event keeps its whole length.
"""

from collections.abc import Sequence

import numpy as np
import numpy.typing as npt

from mrsed.core.events import IndexedEvents
from mrsed.core.scores import Scores
from mrsed.decoding.settings import EventsFirstRule
from mrsed.decoding.spans import Indices, timed


def _rises_and_falls(total: npt.NDArray[np.float64], bounds: Indices, half: int) -> Indices:
    """(candidates, 2) rows of the scores, from their cumulative `total`."""
    # Each recording's frame edges, with one more place at either end.
    sizes = np.diff(bounds) + 3
    recording = np.repeat(np.arange(len(sizes)), sizes)
    row = np.arange(len(recording)) - 3 * recording - 1
    first, last = bounds[recording], bounds[recording + 1]
    before, here, after = (total[(row + shift).clip(first, last)] for shift in (-half, 0, half))
    # Rounding keeps the errors of a long sum from looking like changes.
    change = (after - 2 * here + before).round(5)
    # These let an event start and end with its recording.
    change[row < first], change[row > last] = -np.inf, np.inf

    moves = np.flatnonzero(change[1:] != change[:-1])
    rising = change[moves + 1] > change[moves]
    turns = np.flatnonzero(rising[1:] != rising[:-1])
    # A peak counts at the end of its plateau and a trough at the start, which fits a short event tightly.
    places = np.where(rising[turns], moves[turns + 1], moves[turns] + 1)
    return row[places[np.isfinite(change[places])]].reshape(-1, 2)


def _candidates(scores: Scores, label: int, rule: EventsFirstRule) -> tuple[Indices, npt.NDArray[np.float64]]:
    """The rows that each candidate spans, and its mean score."""
    track = scores.values[:, label]
    total = np.concatenate([[0], np.cumsum(track, dtype=np.float64)])
    spans = _rises_and_falls(
        total, scores.bounds, max(1, round(rule.edge_seconds / 2 / scores.frame_seconds))
    )
    if len(spans) > 1:
        padded = np.append(track, 0)
        peaks = np.maximum.reduceat(padded, spans.ravel())[::2]
        dips = np.minimum.reduceat(padded, spans.ravel())[1:-1:2]
        higher = np.maximum(peaks[:-1], peaks[1:])
        shallow = (higher - dips < rule.merge_difference) | (higher < dips * rule.merge_ratio)
        recording = np.searchsorted(scores.bounds, spans[:, 0], side="right")
        apart = ~shallow | (np.diff(recording) > 0)
        spans = np.stack([spans[np.append(True, apart), 0], spans[np.append(apart, True), 1]], axis=1)
    return spans, np.diff(total[spans])[:, 0] / np.diff(spans)[:, 0]


class CandidateEvents:
    """Gives the events at any thresholds."""

    def __init__(self, scores: Scores, rules: Sequence[EventsFirstRule]) -> None:
        spans, means = zip(
            *(_candidates(scores, label, rule) for label, rule in enumerate(rules)), strict=True
        )
        rows = np.concatenate(spans)
        self._scores, self._means = scores, np.concatenate(means)
        self._label = np.repeat(np.arange(len(rules)), [len(each) for each in spans])
        self._recording = np.searchsorted(scores.bounds, rows[:, 0], side="right") - 1
        self._frames = rows - scores.bounds[self._recording, None]

    def events(self, thresholds: npt.ArrayLike) -> IndexedEvents:
        """With one threshold, or one for each class."""
        accepted = self._means > np.broadcast_to(thresholds, len(self._scores.classes))[self._label]
        return timed(self._scores, self._recording[accepted], self._label[accepted], self._frames[accepted])
