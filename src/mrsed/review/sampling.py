"""The order in which one class's detections are shown, and the precision that their verdicts imply.

The detections are cut into bands by score. The bands take turns, each in a random order. Doubtful detections
lie in small bands, so they come up most often, and yet each band's verdicts are a fair sample of it.
"""

from typing import NamedTuple

import numpy as np
import numpy.typing as npt

Floats = npt.NDArray[np.float64]
Flags = npt.NDArray[np.bool_]

_BAND_EDGES = (0.05, 0.15, 0.3, 0.55)  # shares of the detections, from the lowest score
_THRESHOLDS = np.array([*(percent / 100 for percent in range(1, 100)), 0.995, 0.999])
_DEVIATIONS = 1.645  # for an interval of 90 %


class Estimate(NamedTuple):
    threshold: float
    precision: float
    low: float
    high: float
    kept: int  # detections above the threshold


def _wilson(share: Floats, inverse_size: Floats) -> tuple[Floats, Floats]:
    spread = _DEVIATIONS**2 * inverse_size
    centre, half = share + spread / 2, np.sqrt(np.maximum(0, spread * share * (1 - share)) + spread**2 / 4)
    return (centre - half) / (1 + spread), (centre + half) / (1 + spread)


class Sample:
    """Holds one class's detections, each with a random number in `lots`. All arrays share their order."""

    def __init__(self, scores: Floats, lots: npt.NDArray[np.uint64], threshold: float) -> None:
        rising = np.argsort(scores, kind="stable")
        cuts = np.ceil(np.multiply(_BAND_EDGES, len(scores))).astype(int)
        self._bands = [band[np.argsort(lots[band])] for band in np.split(rising, cuts) if len(band)]
        self._scores = scores
        self._thresholds = np.append(threshold, _THRESHOLDS[threshold < _THRESHOLDS])
        self._kept = len(scores) - np.searchsorted(scores[rising], self._thresholds, "right")
        self._kept[0] = len(scores)
        # Showing them by turn, and by score within a turn, starts with the most doubtful.
        self.turns = np.empty(len(scores), np.int64)
        for band in self._bands:
            self.turns[band] = np.arange(len(band))

    def _weights(self, judged: Flags, waiting: Flags) -> Floats | None:
        """Return how many detections each verdict stands for, or None while some band has no verdict.

        Only a band's unbroken first stretch is a random sample. Verdicts beyond it, as from an earlier
        detector, count once the review reaches them.
        """
        weights = np.zeros(len(judged))
        for band in self._bands:
            seen = band[: np.append(waiting[band], True).argmax()]
            if len(seen) < len(band) and not judged[seen].any():
                return None
            weights[seen] = judged[seen] * len(band) / len(seen)
        return weights if weights.any() else None

    def estimates(self, right: Flags, judged: Flags, waiting: Flags) -> list[Estimate]:
        """Estimate at the detector's threshold, and at each higher one that would drop a judged detection."""
        if (weights := self._weights(judged, waiting)) is None:
            return []
        sample = np.flatnonzero(weights)
        sample = sample[np.argsort(-self._scores[sample])]
        weights = weights[sample]
        total = np.cumsum(weights)
        share = np.cumsum(weights * right[sample]) / total
        # Kish's effective size of a weighted sample, which is infinite once every detection is judged.
        low, high = _wilson(share, np.cumsum(weights * (weights - 1)) / total**2)
        above = np.searchsorted(-self._scores[sample], -self._thresholds)
        above[0] = len(sample)
        # Of the thresholds that keep the same verdicts, the highest lets in least that nobody has heard.
        is_offered = (above > np.append(above[1:], 0)) & (above < len(sample))
        is_offered[0] = True
        last = above[is_offered] - 1
        columns = self._thresholds[is_offered], share[last], low[last], high[last], self._kept[is_offered]
        return [Estimate(*row) for row in zip(*(each.tolist() for each in columns), strict=True)]


def threshold_for(wanted: float, estimates: list[Estimate]) -> tuple[Estimate | None, bool]:
    """Return the lowest threshold that surely gives that precision, and True.

    If there is none, return the lowest that seems to give it, and False.
    """
    for estimate in estimates:
        if estimate.low >= wanted - 1e-9:
            return estimate, True
    return next((each for each in estimates if each.precision >= wanted - 1e-9), None), False
