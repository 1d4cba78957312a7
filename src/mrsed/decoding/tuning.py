"""Fits a decoder to labelled recordings, class by class."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import numpy.typing as npt

from mrsed.core.events import IndexedEvents, Labels
from mrsed.core.scores import Scores
from mrsed.decoding.decode import before_threshold
from mrsed.decoding.settings import THRESHOLDS, Decoder, DecoderSettings, Rule
from mrsed.metrics.matching import match_events

_LONGEST_TYPICAL_SECONDS = 10


def threshold_sweep(
    scores: Scores, reference: Labels, rules: Sequence[Rule], thresholds: Sequence[float] = THRESHOLDS
) -> npt.NDArray[np.float64]:
    """Event F1 as (thresholds, classes), with each class's rule at other thresholds than its own."""
    expected = IndexedEvents.from_table(reference, scores.filenames, scores.classes)
    prepared, sizes = before_threshold(scores, rules), (len(scores.filenames), len(scores.classes))
    return np.array([match_events(expected, prepared.events(each), *sizes).f1() for each in thresholds])


def _candidate_rules(settings: DecoderSettings, typical_seconds: float) -> list[Rule]:
    """For a class whose events typically last that long; the preferred first."""
    shortening = min(1, typical_seconds / 0.64)
    choices: dict[str, list[dict[str, float]]] = {
        # A median filter erases events shorter than half its window.
        "median_seconds": [
            {"median_seconds": round(share * typical_seconds, 3)} for share in (0.4, 0.2, 0.1, 0.8)
        ],
        "edge_seconds": [{"edge_seconds": round(each * shortening, 4)} for each in (0.48, 0.32, 0.64)],
        "merging": [
            *({"merge_difference": each, "merge_ratio": 1.0} for each in (0.2, 0.15, 0.3)),
            *({"merge_difference": 0.0, "merge_ratio": each} for each in (2.0, 1.5, 3.0)),
        ],
    }
    tuned = (options for name, options in choices.items() if name in settings.tune)
    updates = ({key: value for part in parts for key, value in part.items()} for parts in product(*tuned))
    return [settings.untuned().model_copy(update=update) for update in updates]


def fit_decoder(settings: DecoderSettings, scores: Scores, reference: Labels) -> Decoder:
    """Each class takes its best event F1. A tie goes to the threshold nearest the untuned one.

    A class that the reference lacks keeps the untuned rule.
    """
    thresholds = [settings.threshold]
    if "threshold" in settings.tune:
        thresholds = sorted(THRESHOLDS, key=lambda each: round(abs(each - settings.threshold), 6))
    durations = reference["offset"] - reference["onset"]
    typical = durations.groupby(reference["event_label"]).median().reindex(scores.classes)
    seconds = typical.fillna(1).clip(0.001, _LONGEST_TYPICAL_SECONDS)
    candidates = [_candidate_rules(settings, each) for each in seconds]  # by class
    sweeps = [
        threshold_sweep(scores, reference, rules, thresholds) for rules in zip(*candidates, strict=True)
    ]
    f1, present = np.stack(sweeps, axis=1), np.flatnonzero(typical.notna())
    shared = settings.sharing * f1[..., present].sum(axis=2, keepdims=True) / max(1, len(present))
    f1 = (f1 + shared).round(12)
    rules = dict.fromkeys(scores.classes, settings.untuned())
    for label in present.tolist():
        name = scores.classes[label]
        threshold, candidate = np.unravel_index(f1[..., label].argmax(), f1.shape[:2])
        rules[name] = candidates[label][candidate].model_copy(update={"threshold": thresholds[threshold]})
    return Decoder(rules=rules)
