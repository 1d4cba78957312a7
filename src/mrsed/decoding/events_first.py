"""Events first, threshold after: the change-detection method of Ebbers et al. (2024, arXiv 2406.04212).

A threshold on frames decides both whether there is an event and how long it is. Here the bounds come
from where the score rises and falls, so a weak event keeps its whole length.
"""

from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
import numpy.typing as npt
from pydantic import Field

from mrsed.core.settings import Fraction
from mrsed.decoding.settings import PARTING_FRAMES, Choices, Finder, Rule

if TYPE_CHECKING:
    from mrsed.core.scores import Scores

Indices = npt.NDArray[np.int64]
Floats = npt.NDArray[np.float64]

_WIDEST_PARTING = 1.3 * PARTING_FRAMES  # as a network draws it
_REACH = 2  # frames by which an edge may move


def _rises_and_falls(total: npt.NDArray[np.float64], bounds: Indices, half: int) -> Indices:
    """Return the first row and the end of each candidate, given the cumulative `total` of the scores."""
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


def _between_frames(spans: Indices, means: Floats, track: npt.NDArray[np.float32], bounds: Indices) -> Floats:
    """Moves each edge to where the score nearest to it passes half of the candidate's mean, if it does."""
    recording = np.searchsorted(bounds, spans[:, 0], side="right") - 1
    first, last = bounds[recording, None, None], bounds[recording + 1, None, None] - 1
    steps = np.arange(-_REACH - 1, _REACH + 1)
    # (candidates, 2, steps), turned so that it rises through zero at both edges.
    above = (track[(spans[..., None] + steps).clip(first, last)] - means[:, None, None] / 2) * [[1], [-1]]
    before, after = above[..., :-1], above[..., 1:]
    passes = (before <= 0) & (after > 0)
    moves = np.where(passes, steps[:-1] + 0.5 - before / np.where(passes, after - before, 1), np.inf)
    nearest = np.take_along_axis(moves, abs(moves).argmin(axis=2, keepdims=True), axis=2)[..., 0]
    return spans + np.nan_to_num(nearest, posinf=0)


def _rejoined(edges: Floats, bounds: Indices) -> Floats:
    """Events that are no further apart than training parted them meet in the middle of the gap."""
    is_together = np.diff(np.searchsorted(bounds, edges[:, 0], side="right")) == 0
    earlier = np.flatnonzero(is_together & (edges[1:, 0] - edges[:-1, 1] < _WIDEST_PARTING))
    edges[earlier, 1] = edges[earlier + 1, 0] = (edges[earlier, 1] + edges[earlier + 1, 0]) / 2
    # The edges of very short candidates may have passed each other.
    return np.maximum.accumulate(edges.ravel()).reshape(-1, 2)


class EventsFirstRule(Rule):
    """The score's rises and falls bound candidate events; the threshold accepts or rejects each whole."""

    method: Literal["events_first"] = "events_first"
    edge_seconds: Annotated[float, Field(gt=0, le=60)] = 0.48  # over which a rise or fall is measured
    # A gap is closed when its lowest score is this close to the peaks on both sides, by either measure.
    merge_difference: Fraction = 0.2
    merge_ratio: Annotated[float, Field(ge=1)] = 1.0
    # For the label encoding `parted`: edges lie between frames, and events that it parted touch again.
    exact_edges: bool = False

    def choices(self, typical_seconds: float) -> Choices:
        shortening = min(1, typical_seconds / 0.64)
        return {
            "edge_seconds": [{"edge_seconds": round(each * shortening, 4)} for each in (0.48, 0.32, 0.64)],
            "merging": [
                *({"merge_difference": each, "merge_ratio": 1.0} for each in (0.2, 0.15, 0.3)),
                *({"merge_difference": 0.0, "merge_ratio": each} for each in (2.0, 1.5, 3.0)),
            ],
        }

    def _merged(self, spans: Indices, track: npt.NDArray[np.float32], bounds: Indices) -> Indices:
        padded = np.append(track, 0)
        peaks = np.maximum.reduceat(padded, spans.ravel())[::2]
        dips = np.minimum.reduceat(padded, spans.ravel())[1:-1:2]
        higher = np.maximum(peaks[:-1], peaks[1:])
        shallow = (higher - dips < self.merge_difference) | (higher < dips * self.merge_ratio)
        apart = ~shallow | (np.diff(np.searchsorted(bounds, spans[:, 0], side="right")) > 0)
        return np.stack([spans[np.append(True, apart), 0], spans[np.append(apart, True), 1]], axis=1)

    def _candidates(self, scores: "Scores", label: int) -> tuple[Indices, npt.NDArray[np.float64]]:
        """Return the rows that each candidate spans, and its mean score."""
        track = scores.values[:, label]
        total = np.concatenate([[0], np.cumsum(track, dtype=np.float64)])
        half = max(1, round(self.edge_seconds / 2 / scores.frame_seconds))
        spans = _rises_and_falls(total, scores.bounds, half)
        if len(spans) > 1:
            spans = self._merged(spans, track, scores.bounds)
        return spans, np.diff(total[spans])[:, 0] / np.diff(spans)[:, 0]

    def frame_scores(self, scores: "Scores", label: int) -> npt.NDArray[np.float32]:
        spans, means = self._candidates(scores, label)
        stretches = np.zeros(2 * len(means) + 1, np.float32)  # gaps and candidates in turn
        stretches[1::2] = means
        return np.repeat(stretches, np.diff(spans.ravel(), prepend=0, append=len(scores.values)))

    def finder(self, scores: "Scores", label: int) -> Finder:
        spans, means = self._candidates(scores, label)
        if not self.exact_edges:
            return lambda threshold: spans[means > threshold]

        def find(threshold: float) -> Floats:
            kept = means > threshold
            edges = _between_frames(spans[kept], means[kept], scores.values[:, label], scores.bounds)
            return _rejoined(edges, scores.bounds)

        return find
