"""Fits a decoder to labelled recordings, class by class."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
import numpy.typing as npt

from mrsed.core.events import IndexedEvents, Labels, split_unsure
from mrsed.core.scores import Scores
from mrsed.decoding.calibration import fit_lines
from mrsed.decoding.decode import BeforeThreshold, mean_scores
from mrsed.decoding.settings import THRESHOLDS, Decoder, Rule, Tuning
from mrsed.metrics.judge import Judge

_LONGEST_TYPICAL_SECONDS = 10


def threshold_sweep(
    scores: Scores,
    reference: Labels,
    rules: Sequence[Rule],
    thresholds: Sequence[float] = THRESHOLDS,
    false_alarm_weight: float = 1,
    **tolerance: Any,
) -> npt.NDArray[np.float64]:
    """Return event F1 as (thresholds, classes), with each class's rule at other thresholds than its own.

    The `tolerance` is that of a `Judge`.
    """
    judge = Judge(reference, scores.filenames, scores.classes, **tolerance)
    prepared = BeforeThreshold(scores, rules)

    def f1(found: IndexedEvents) -> npt.NDArray[np.float64]:
        counts = judge.counts(found)
        if false_alarm_weight == 1:
            return counts.f1()
        events = (counts.reference + counts.estimated).sum(axis=0)
        return (
            counts.f1()
            * events
            / np.maximum(1, events + (false_alarm_weight - 1) * judge.false_alarms(found))
        )

    return np.array([f1(prepared.events(each)) for each in thresholds])


def _calibration(scores: Scores, rules: Sequence[Rule], judge: Judge) -> dict[str, tuple[float, float]]:
    found = BeforeThreshold(scores, rules).events([rule.threshold for rule in rules])
    judged, is_right = judge.verdicts(found)
    lines = fit_lines(np.array(mean_scores(scores, found))[judged], is_right, found.label[judged], len(rules))
    return dict(zip(scores.classes, lines.tolist(), strict=True))


def _candidate_rules(rule: Rule, tune: Sequence[str], typical_seconds: float) -> list[Rule]:
    """List the rules to try for a class whose events typically last that long, the preferred first."""
    tuned = (options for name, options in rule.choices(typical_seconds).items() if name in tune)
    updates = ({key: value for part in parts for key, value in part.items()} for parts in product(*tuned))
    return [rule.model_copy(update=update) for update in updates]


def fit_decoder(settings: Tuning, scores: Scores, reference: Labels) -> Decoder:
    """Each class takes its best event F1. A tie goes to the threshold nearest the untuned one.

    Only the recordings that were scored count. A class that they lack keeps the untuned rule.
    """
    untuned = settings.untuned()
    thresholds = [untuned.threshold]
    if "threshold" in settings.tune:
        thresholds = sorted(THRESHOLDS, key=lambda each: round(abs(each - untuned.threshold), 6))
    events, _ = split_unsure(reference[reference["filename"].isin(scores.filenames)])
    durations = events["offset"] - events["onset"]
    typical = durations.groupby(events["event_label"]).median().reindex(scores.classes)
    seconds = typical.fillna(1).clip(0.001, _LONGEST_TYPICAL_SECONDS)
    candidates = [_candidate_rules(untuned, settings.tune, each) for each in seconds]  # by class
    tolerance = {"collar": settings.collar, "offset_fraction": settings.offset_fraction}
    sweeps = [
        threshold_sweep(scores, reference, rules, thresholds, settings.false_alarm_weight, **tolerance)
        for rules in zip(*candidates, strict=True)
    ]
    f1, present = np.stack(sweeps, axis=1), np.flatnonzero(typical.notna())
    shared = settings.sharing * f1[..., present].sum(axis=2, keepdims=True) / max(1, len(present))
    f1 = (f1 + shared).round(12)
    rules = dict.fromkeys(scores.classes, untuned)
    for label in present.tolist():
        name = scores.classes[label]
        threshold, candidate = np.unravel_index(f1[..., label].argmax(), f1.shape[:2])
        rules[name] = candidates[label][candidate].model_copy(update={"threshold": thresholds[threshold]})
    if not settings.calibrate:
        return Decoder(rules=rules)
    judge = Judge(reference, scores.filenames, scores.classes, **tolerance)
    return Decoder(rules=rules, calibration=_calibration(scores, list(rules.values()), judge))
