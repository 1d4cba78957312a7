"""PSDS and intersection F1 from psds_eval. Neither is defined on same-class overlaps, so those are merged."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mrsed.core.events import Events, IndexedEvents, Labels, timed_events
from mrsed.errors import InputError
from mrsed.metrics.intervals import overlapping_runs
from mrsed.metrics.settings import (
    INTERSECTION_CRITERIA,
    MAX_FALSE_POSITIVES_PER_HOUR,
    PSDS_SETTINGS,
    evaluator_settings,
)

__all__ = ["PSDS_SETTINGS", "IntersectionF1", "Psds", "evaluator_settings", "intersection_f1", "psds_scores"]


@dataclass(frozen=True)
class Psds:
    """The score, and the PSD-ROC that it is the mean of: steps that hold each ratio until the next rate."""

    value: float
    false_positives_per_hour: list[float]
    true_positive_ratio: list[float]


@dataclass(frozen=True)
class IntersectionF1:
    """From 0 to 1, for the classes that the reference has."""

    f1: dict[str, float]
    macro_f1: float


def psds_scores(
    reference: Labels, operating_points: Sequence[Events], durations: Mapping[str, float]
) -> dict[str, Psds]:
    """In each of `PSDS_SETTINGS`. `durations` holds the seconds of every recording that was scored."""
    from mrsed.metrics.psds_evaluator import Evaluator, add_operating_point

    classes = _classes(reference)
    if not classes or not operating_points:
        return {name: Psds(0.0, [0.0, MAX_FALSE_POSITIVES_PER_HOUR], [0.0, 0.0]) for name in PSDS_SETTINGS}
    first = Evaluator(INTERSECTION_CRITERIA, _table(reference, durations, classes), _seconds(durations))
    evaluators = {
        setting.criteria: first.with_criteria(setting.criteria) for setting in PSDS_SETTINGS.values()
    }
    for events in operating_points:
        add_operating_point(list(evaluators.values()), _table(events, durations, classes))

    scores = {}
    for name, setting in PSDS_SETTINGS.items():
        psds = evaluators[setting.criteria].psds(
            setting.alpha_ct, setting.alpha_st, MAX_FALSE_POSITIVES_PER_HOUR
        )
        counted = psds.plt.xp < MAX_FALSE_POSITIVES_PER_HOUR
        rates, ratios = psds.plt.xp[counted].tolist(), psds.plt.yp[counted].tolist()
        scores[name] = Psds(float(psds.value), [*rates, MAX_FALSE_POSITIVES_PER_HOUR], [*ratios, ratios[-1]])
    return scores


def intersection_f1(reference: Labels, estimate: Events, durations: Mapping[str, float]) -> IntersectionF1:
    """A class with no true positive scores 0 and stays in the mean, where psds_eval would leave it out."""
    from mrsed.metrics.psds_evaluator import Evaluator

    classes = _classes(reference)
    if not classes:
        return IntersectionF1({}, 0.0)
    evaluator = Evaluator(INTERSECTION_CRITERIA, _table(reference, durations, classes), _seconds(durations))
    with np.errstate(invalid="ignore"):
        scores = np.nan_to_num(evaluator.class_f_scores(_table(estimate, durations, classes)))
    return IntersectionF1(dict(zip(classes, scores.tolist(), strict=True)), float(scores.mean()))


def _classes(reference: Labels) -> list[str]:
    """psds_eval ignores events of no length."""
    return sorted(reference["event_label"][reference["offset"] > reference["onset"]].unique())


def _seconds(durations: Mapping[str, float]) -> list[float]:
    """In psds_eval's order, on which the last digit of its sums depends."""
    return [durations[name] for name in sorted(durations)]


def _table(labels: Labels, durations: Mapping[str, float], classes: Sequence[str]) -> Events:
    """Events of those classes, with overlaps merged. Recordings go by their place in sorted order."""
    events = timed_events(labels)
    if missing := set(events["filename"].unique()) - durations.keys():
        raise InputError(f"{min(missing)}: has events but no duration")
    indexed = IndexedEvents.from_table(events[events["offset"] > events["onset"]], sorted(durations), classes)
    group = indexed.recording * len(classes) + indexed.label
    run, onset, offset = overlapping_runs(group, indexed.onset, indexed.offset)
    recording, label = np.divmod(group[np.unique(run, return_index=True)[1]], len(classes))
    names = pd.Series(np.array(classes, object)[label], dtype=object)
    return pd.DataFrame({"filename": recording, "onset": onset, "offset": offset, "event_label": names})
