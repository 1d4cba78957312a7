"""Fits a decoder to labelled recordings, class by class."""

from collections.abc import Sequence

import numpy as np
import numpy.typing as npt

from mrsed.detection.decoding import SmoothedScores
from mrsed.detection.settings import THRESHOLDS, Decoder, DecoderSettings, MedianRule
from mrsed.events import IndexedEvents, Labels
from mrsed.metrics.matching import match_events
from mrsed.scores import Scores

# Of a class's typical duration. A median filter erases events shorter than half its window.
_MEDIAN_SHARES = (0.4, 0.2, 0.1, 0.8)


def threshold_sweep(
    scores: Scores,
    reference: Labels,
    median_seconds: Sequence[float],
    thresholds: Sequence[float] = THRESHOLDS,
) -> npt.NDArray[np.float64]:
    """Event F1 as (thresholds, classes)."""
    expected = IndexedEvents.from_table(reference, scores.filenames, scores.classes)
    smoothed = SmoothedScores(scores, median_seconds)
    sizes = len(scores.filenames), len(scores.classes)
    return np.array([match_events(expected, smoothed.events(each), *sizes).f1() for each in thresholds])


def _median_candidates(
    settings: DecoderSettings, scores: Scores, reference: Labels
) -> npt.NDArray[np.float64]:
    """(candidates, classes), the preferred first."""
    if "median_seconds" not in settings.tune:
        return np.full((1, len(scores.classes)), settings.median_seconds)
    typical = (reference["offset"] - reference["onset"]).groupby(reference["event_label"]).median()
    seconds = typical.reindex(scores.classes).fillna(settings.median_seconds).clip(upper=10)
    return np.outer(_MEDIAN_SHARES, seconds).round(3)


def fit_decoder(settings: DecoderSettings, scores: Scores, reference: Labels) -> Decoder:
    """Each class takes its best event F1. A tie goes to the threshold nearest the untuned one."""
    thresholds = [settings.threshold]
    if "threshold" in settings.tune:
        thresholds = sorted(THRESHOLDS, key=lambda each: round(abs(each - settings.threshold), 6))
    medians = _median_candidates(settings, scores, reference)
    f1 = np.stack([threshold_sweep(scores, reference, each.tolist(), thresholds) for each in medians], axis=1)
    rules = {}
    for label, name in enumerate(scores.classes):
        threshold, median = np.unravel_index(f1[..., label].round(12).argmax(), f1.shape[:2])
        rules[name] = MedianRule(threshold=thresholds[threshold], median_seconds=medians[median, label])
    return Decoder(rules=rules)
