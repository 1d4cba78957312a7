"""The paper's decoding: a threshold on each frame, then a median filter."""

from collections.abc import Sequence

import numpy as np
import numpy.typing as npt
from scipy.ndimage import median_filter

from mrsed.core.events import IndexedEvents
from mrsed.core.scores import Scores
from mrsed.decoding.spans import timed


def median_frames(seconds: float, frame_seconds: float) -> int:
    """The nearest odd number: an even window would shift events."""
    return 2 * int(seconds / frame_seconds / 2) + 1


def _smooth(scores: Scores, label: int, frames: int) -> npt.NDArray[np.float32]:
    """The running median of one class, reflected at each recording's ends, in one call for them all."""
    lengths = np.diff(scores.bounds)
    padded_lengths = lengths + frames - 1
    recording = np.repeat(np.arange(len(lengths)), padded_lengths)
    frame = np.arange(len(recording)) - (np.cumsum(padded_lengths) - padded_lengths)[recording] - frames // 2
    length = lengths[recording]
    inside = (frame >= 0) & (frame < length)
    folded = frame[~inside] % (2 * length[~inside])
    frame[~inside] = np.minimum(folded, 2 * length[~inside] - 1 - folded)
    return median_filter(scores.values[scores.bounds[recording] + frame, label], frames)[inside]


class SmoothedScores:
    """Gives the events at any thresholds. A median and a threshold commute, so the median is taken once."""

    def __init__(self, scores: Scores, median_seconds: Sequence[float]) -> None:
        self._scores = scores
        # A silent frame before and after each recording ends every event within it.
        self._starts = scores.bounds + np.arange(1, len(scores.bounds) + 1)
        self._smoothed = np.zeros((len(scores.classes), self._starts[-1]), np.float32)
        for label, seconds in enumerate(median_seconds if len(scores.values) else ()):
            smoothed = _smooth(scores, label, median_frames(seconds, scores.frame_seconds))
            self._smoothed[label] = np.insert(smoothed, scores.bounds, 0)

    def events(self, thresholds: npt.ArrayLike) -> IndexedEvents:
        """With one threshold, or one for each class."""
        active = (self._smoothed > np.asarray(thresholds, np.float32).reshape(-1, 1)).ravel()
        edges = np.flatnonzero(active[1:] != active[:-1]).reshape(-1, 2) + 1
        label, position = np.divmod(edges, self._starts[-1])
        recording = np.searchsorted(self._starts, position[:, 0], side="right") - 1
        return timed(self._scores, recording, label[:, 0], position - self._starts[recording, None])
