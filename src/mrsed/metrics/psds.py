"""The polyphonic sound detection score, from given operating points or exactly, and intersection F1.

PSDS is that of Bilen et al. (arXiv 1910.08440); its exact form, over every threshold, is that of Ebbers
et al. (arXiv 2201.13148). It is undefined on overlapping events of one class, so those are merged.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from mrsed.core.events import Events, IndexedEvents, Labels
from mrsed.metrics.intersections import CROSS, FALSE, TRUE, Truth
from mrsed.metrics.intervals import Floats
from mrsed.metrics.score_files import TimedScores
from mrsed.metrics.settings import (
    INTERSECTION_CRITERIA,
    MAX_FALSE_POSITIVES_PER_HOUR,
    PSDS_SETTINGS,
    PsdsSetting,
)
from mrsed.metrics.sweeps import Sweep, every_threshold, given_points


@dataclass(frozen=True)
class Psds:
    """The score, and the PSD-ROC that it is the mean of: steps that hold each ratio until the next rate."""

    value: float
    false_positives_per_hour: list[float]
    true_positive_ratio: list[float]


@dataclass(frozen=True)
class IntersectionF1:
    """Scores from 0 to 1 for the classes that the reference has."""

    f1: dict[str, float]
    macro_f1: float


def _per(amounts: Floats) -> Floats:
    """Return the reciprocals, with 0 where there is nothing to count against."""
    return np.divide(1, amounts, np.zeros(amounts.shape), where=amounts > 0)


def _psd_roc(rates: Sequence[Floats], ratios: Sequence[Floats], alpha_st: float) -> Psds:
    """Build the PSD-ROC from each class's effective false positive rates and true positive ratios."""
    steps = []
    for rate, ratio in zip(rates, ratios, strict=True):
        counted = np.flatnonzero(rate < MAX_FALSE_POSITIVES_PER_HOUR)
        order = counted[rate[counted].argsort()]
        best = np.maximum.accumulate(np.append(0, ratio[order]))
        rises = np.flatnonzero(best[1:] > best[:-1])
        steps.append((rate[order[rises]], np.append(0, best[rises + 1])))
    edges = np.unique(np.concatenate([[0, MAX_FALSE_POSITIVES_PER_HOUR], *(rate for rate, _ in steps)]))
    curves = np.array([best[rate.searchsorted(edges, "right")] for rate, best in steps] or [0 * edges])
    heights = np.maximum(curves.mean(0) - alpha_st * curves.std(0), 0)
    area = np.diff(edges) @ heights[:-1]
    return Psds(float(area / MAX_FALSE_POSITIVES_PER_HOUR), edges.tolist(), heights.tolist())


class PsdsCounts:
    """A system's counts by recording, so that a bootstrap can weight the recordings."""

    def __init__(self, truth: Truth, sweep: Callable[[int], Sweep], *, weighted: bool) -> None:
        """`sweep` takes the position of one of the truth's classes.

        Only `weighted` counts can be resampled. Others drop the operating points past the PSD-ROC's end.
        """
        labels, recordings = range(len(truth.classes)), len(truth.durations)
        totals = [
            (cover.counts, cover.seconds, np.bincount(spans.group, spans.end - spans.start, recordings))
            for cover, spans in zip(truth.covers, map(truth.annotated, labels), strict=True)
        ]
        self._totals = np.reshape(totals, (len(labels), 3, recordings)).swapaxes(0, 1)
        all_criteria = {setting.criteria for setting in PSDS_SETTINGS.values()}
        crossed = {setting.criteria for setting in PSDS_SETTINGS.values() if setting.alpha_ct}
        self._tallies = []
        for label, own in enumerate(map(sweep, labels)):
            most = np.inf if weighted else MAX_FALSE_POSITIVES_PER_HOUR * self._totals[2, label].sum() / 3600
            self._tallies.append(
                {
                    each: truth.tally(label, own, each, crosses=each in crossed, most_false=most)
                    for each in all_criteria
                }
            )

    @classmethod
    def of_points(
        cls, truth: Truth, points: Sequence[IndexedEvents], classes: Sequence[str], *, weighted: bool
    ) -> Self:
        """The operating points are indexed by the truth's recordings and by `classes`."""
        labels, recordings = list(map(classes.index, truth.classes)), len(truth.durations)
        return cls(truth, lambda label: given_points(points, labels[label], recordings), weighted=weighted)

    def _scores(self, weights: Floats, setting: PsdsSetting) -> list[Psds]:
        events, event_seconds, seconds = self._totals @ weights.T  # each (classes, resamples)
        present = events > 0
        cross_costs = setting.alpha_ct * 3600 * _per(event_seconds) * _per(present.sum(0) - 1.0)
        rates, ratios = [], []
        for label, tallies in enumerate(self._tallies):
            changes, kind, points = tallies[setting.criteria]
            counts = changes @ weights.T
            costs = np.zeros((CROSS + len(events), len(weights)))
            costs[FALSE], costs[CROSS:] = 3600 * _per(seconds[label]), cross_costs
            rates.append((counts * costs[kind]).cumsum(0)[points].clip(0).T)
            ratios.append(((counts * (kind == TRUE)[:, None]).cumsum(0)[points] * _per(events[label])).T)
        return [
            _psd_roc([rates[c][row] for c in classes], [ratios[c][row] for c in classes], setting.alpha_st)
            for row, classes in enumerate(map(np.flatnonzero, present.T))
        ]

    def scores(self) -> dict[str, Psds]:
        """Return the PSDS in each of `PSDS_SETTINGS`."""
        once = np.ones((1, self._totals.shape[2]))
        return {name: self._scores(once, setting)[0] for name, setting in PSDS_SETTINGS.items()}

    def resampled(self, weights: Floats) -> dict[str, Floats]:
        """Return the PSDS for each row of `weights`, which says how many times each recording counts."""
        return {
            name: np.array([each.value for each in self._scores(weights, setting)])
            for name, setting in PSDS_SETTINGS.items()
        }


def psds_scores(
    reference: Labels, operating_points: Sequence[Events], durations: Mapping[str, float]
) -> dict[str, Psds]:
    """Return thresholded PSDS. `durations` holds the seconds of every recording that was scored."""
    truth = Truth(reference, durations)
    points = [truth.indexed(events, truth.classes) for events in operating_points or [reference[:0]]]
    return PsdsCounts.of_points(truth, points, truth.classes, weighted=False).scores()


def exact_psds(reference: Labels, scores: TimedScores, durations: Mapping[str, float]) -> dict[str, Psds]:
    """Return PSDS over every threshold."""
    truth = Truth(reference, {name: durations[name] for name in scores.filenames}, exact=True)
    return PsdsCounts(
        truth,
        lambda label: every_threshold(scores.frames, scores.of_class(truth.classes[label])),
        weighted=False,
    ).scores()


def intersection_f1(reference: Labels, estimate: Events, durations: Mapping[str, float]) -> IntersectionF1:
    """A class with no true positive scores 0 and stays in the mean, where psds_eval would leave it out."""
    truth = Truth(reference, durations)
    found, f1 = truth.indexed(estimate, truth.classes), {}
    for label, name in enumerate(truth.classes):
        sweep = given_points([found], label, len(durations))
        tally = truth.tally(label, sweep, INTERSECTION_CRITERIA, crosses=False)
        counts = np.bincount(tally.kind, tally.changes.sum(1), CROSS)
        f1[name] = float(2 * counts[TRUE] / (counts[TRUE] + counts[FALSE] + truth.covers[label].counts.sum()))
    return IntersectionF1(f1, float(np.mean([*f1.values()] or 0)))
