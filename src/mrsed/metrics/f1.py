"""Event and segment F1 from sed_eval, which is fed in pieces that keep it quick and change no count."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from mrsed.core.events import Events, IndexedEvents, Labels
from mrsed.errors import InputError
from mrsed.metrics.intervals import Floats, Indices, overlapping_runs
from mrsed.metrics.matching import ROUNDING_SECONDS, match_partners
from mrsed.metrics.settings import (
    COLLAR_SECONDS,
    EVENT_PARAMETERS,
    OFFSET_FRACTION,
    SEGMENT_PARAMETERS,
    SEGMENT_SECONDS,
)

# sed_eval compares every pair in a piece, in Python.
_LARGEST_PIECE = 40
_PIECES_A_CALL = 4
_COUNTS = ("Nref", "Nsys", "Ntp")
MAX_ACTIVE_SEGMENTS = 20_000_000

_Sides: TypeAlias = tuple[list[dict[str, Any]], list[dict[str, Any]]]  # reference and estimated events


@dataclass(frozen=True)
class ClassScores:
    """Scores from 0 to 1, and 0 where undefined. The macro mean is over the reference's classes."""

    f1: dict[str, float]
    recall: dict[str, float]
    counts: dict[str, dict[str, int]]  # Nref, Nsys and Ntp
    macro_f1: float
    micro_f1: float


def event_scores(
    reference: Labels,
    estimate: Events,
    classes: Sequence[str],
    collar: float = COLLAR_SECONDS,
    offset_fraction: float = OFFSET_FRACTION,
) -> ClassScores:
    """Score the events of these classes. A detection in a recording with no reference events is false."""
    truth, found = _indexed(reference, estimate, classes)
    both, is_estimate = _joined(truth, found)
    # Events can match only within a run of close onsets.
    group = both.recording * len(classes) + both.label
    piece, _, _ = overlapping_runs(group, both.onset, both.onset + collar + ROUNDING_SECONDS)

    # A rapid series of events makes one long run, which is cut between the pairs of a largest matching.
    crowded = np.bincount(piece)[piece] > _LARGEST_PIECE
    if crowded.any():
        partners = match_partners(truth, found, len(classes), collar, offset_fraction)
        pair = np.arange(len(piece))
        pair[np.flatnonzero(partners >= 0)] = len(partners) + partners[partners >= 0]
        piece = np.where(crowded, len(piece) + pair, piece)

    # A call has a high fixed cost, so each takes a few pieces. Pieces with one side empty have no pairs to
    # compare, so each side's go in together.
    piece = np.unique(piece, return_inverse=True)[1]
    estimates = np.bincount(piece, is_estimate)[piece]
    one_sided = (estimates == 0) | (estimates == np.bincount(piece)[piece])
    call = np.where(one_sided, -1 - is_estimate, piece // _PIECES_A_CALL)

    # Each piece poses as a class, which keeps its events apart from the others'.
    calls = _calls(both.label, call, piece, both.onset, both.offset, is_estimate)
    parameters = EVENT_PARAMETERS | {
        "t_collar": float(collar),
        "percentage_of_length": float(offset_fraction),
    }
    return _scores(partial(_sed_eval().EventBasedMetrics, [], **parameters), calls, classes)


def segment_scores(reference: Labels, estimate: Events, classes: Sequence[str]) -> ClassScores:
    """Score as `event_scores` does, but count the segments of each recording in place of events."""
    both, is_estimate = _joined(*_indexed(reference, estimate, classes))
    first, stop = np.floor(both.onset / SEGMENT_SECONDS), np.ceil(both.offset / SEGMENT_SECONDS)
    # F1 ignores segments where both sides are silent, so each class's active ones are laid end to end.
    group = both.label * (both.recording.max(initial=0) + 1) + both.recording
    run, run_first, run_stop = overlapping_runs(group, first, stop)
    lengths = run_stop - run_first
    if lengths.sum() > MAX_ACTIVE_SEGMENTS:
        raise InputError(
            f"the events cover over {MAX_ACTIVE_SEGMENTS:,} segments; are their times in seconds?"
        )
    shift = (np.cumsum(lengths) - run_stop)[run]
    shift -= pd.Series(first + shift).groupby(both.label).transform("min").to_numpy()

    onset, offset = (first + shift) * SEGMENT_SECONDS, (stop + shift) * SEGMENT_SECONDS
    alike = np.zeros_like(run)
    calls = _calls(both.label, alike, alike, onset, offset, is_estimate)
    return _scores(partial(_sed_eval().SegmentBasedMetrics, ["0"], **SEGMENT_PARAMETERS), calls, classes)


def _sed_eval() -> ModuleType:
    """Import sed_eval only when needed, since that is slow, and hide its warning about pkg_resources."""
    with warnings.catch_warnings(action="ignore"):
        return import_module("sed_eval.sound_event")


def _indexed(reference: Labels, estimate: Events, classes: Sequence[str]) -> list[IndexedEvents]:
    filenames = list(pd.concat([reference["filename"], estimate["filename"]]).unique())
    return [IndexedEvents.from_table(table, filenames, classes) for table in (reference, estimate)]


def _joined(truth: IndexedEvents, found: IndexedEvents) -> tuple[IndexedEvents, Indices]:
    """Return both sides' events in turn, and an array that is 1 for each estimate and 0 for the others."""
    columns = {name: np.concatenate([values, vars(found)[name]]) for name, values in vars(truth).items()}
    return IndexedEvents(**columns), np.repeat([0, 1], [len(truth.onset), len(found.onset)])


def _calls(
    label: Indices, call: Indices, piece: Indices, onset: Floats, offset: Floats, is_estimate: Indices
) -> Iterator[tuple[int, _Sides]]:
    """Group the events into calls of sed_eval. Each call comes with the number of its class."""
    calls: dict[tuple[int, int], _Sides] = {}
    columns = (label, call, piece.astype(str), onset, offset, is_estimate)
    for number, turn, name, start, end, side in zip(*(column.tolist() for column in columns), strict=True):
        event = {"event_label": name, "onset": start, "offset": end}
        calls.setdefault((number, turn), ([], []))[side].append(event)
    return ((number, sides) for (number, _), sides in calls.items())


def _scores(
    evaluator: Callable[[], Any], calls: Iterable[tuple[int, _Sides]], classes: Sequence[str]
) -> ClassScores:
    """Each class has an evaluator of its own, whose overall scores are thus the class's."""
    by_class, micro = {name: evaluator() for name in classes}, evaluator()
    for number, sides in calls:
        by_class[classes[number]].evaluate(*sides)
    counts = {name: {key: int(each.overall[key]) for key in _COUNTS} for name, each in by_class.items()}
    micro.overall |= {key: sum(each[key] for each in counts.values()) for key in _COUNTS}

    def measure(metrics: Any, name: str) -> float:
        return float(np.nan_to_num(metrics.overall_f_measure()[name]))

    f1 = {name: measure(each, "f_measure") for name, each in by_class.items()}
    present = [f1[name] for name in classes if counts[name]["Nref"]]
    return ClassScores(
        f1=f1,
        recall={name: measure(each, "recall") for name, each in by_class.items()},
        counts=counts,
        macro_f1=float(np.mean(present)) if present else 0.0,
        micro_f1=measure(micro, "f_measure"),
    )
