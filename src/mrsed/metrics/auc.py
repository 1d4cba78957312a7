"""mpAUC, as DCASE 2024 Task 4 scores it (Cornell et al., arXiv 2406.08056).

Recordings are cut into segments. For each class, a segment is positive if an event touches it, and has the
highest score of the frames that do. A class's partial AUC is the mean height of its ROC curve, drawn as
steps, up to a false positive ratio of 0.1. mpAUC is the mean over classes.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean

import numpy as np
import numpy.typing as npt

from mrsed.core.events import Labels
from mrsed.metrics.intersections import Truth
from mrsed.metrics.intervals import Floats, Indices, Intervals, pairs_in_ranges
from mrsed.metrics.score_files import TimedScores
from mrsed.metrics.settings import EXACT_DECIMALS, MAX_FALSE_POSITIVE_RATIO, SEGMENT_SECONDS


@dataclass(frozen=True)
class PartialAucs:
    """The partial AUC of each class that has both positive and negative segments, and their mean."""

    by_class: dict[str, float]
    mean: float | None


def _segments(seconds: Floats) -> Floats:
    return (seconds / SEGMENT_SECONDS).round(EXACT_DECIMALS)


def _partial_auc(scores: Floats, is_positive: npt.NDArray[np.bool_]) -> float:
    order = np.argsort(-scores)
    points = np.flatnonzero(np.append(scores[order][1:] != scores[order][:-1], True))
    true, false = (
        np.append(0, each[order].cumsum()[points] / each.sum()) for each in (is_positive, ~is_positive)
    )
    return float(np.diff(false.clip(max=MAX_FALSE_POSITIVE_RATIO)) @ true[:-1]) / MAX_FALSE_POSITIVE_RATIO


def partial_aucs(reference: Labels, scores: TimedScores, durations: Mapping[str, float]) -> PartialAucs:
    """Score the segments that an event or an annotated span touches."""
    truth = Truth(reference, {name: durations[name] for name in scores.filenames})
    counts = np.ceil(_segments(truth.durations)).astype(np.int64)
    before, total = np.cumsum(counts) - counts, counts.sum()

    def touched(spans: Intervals) -> tuple[Indices, Indices]:
        """Return every pair of a span and a segment that it touches."""
        first, stop = (
            before[spans.group] + each.astype(np.int64).clip(0, counts[spans.group])
            for each in (np.floor(_segments(spans.start)), np.ceil(_segments(spans.end)))
        )
        return pairs_in_ranges(first, stop)

    frame, segment = touched(scores.frames)
    by_class = {}
    for label, name in enumerate(truth.classes):
        highest = np.full(total, -np.inf)
        np.maximum.at(highest, segment, scores.of_class(name)[frame])
        is_positive, is_annotated = (
            np.bincount(touched(spans)[1], minlength=total) > 0
            for spans in (truth.covers[label].events, truth.annotated(label))
        )
        counted = is_positive | is_annotated
        if 0 < is_positive.sum() < counted.sum():
            by_class[name] = _partial_auc(highest[counted], is_positive[counted])
    return PartialAucs(by_class, fmean(by_class.values()) if by_class else None)
