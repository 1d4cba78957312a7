"""psds_eval's evaluator, made to run on today's numpy and pandas and on long recordings.

The criteria, which decide what is a true positive, a false one or a cross-trigger, are untouched.
"""

import copy
import warnings
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, Self

import numpy as np
import pandas as pd
from psds_eval.psds import PSDROC, WORLD, PSDSEval, Thresholds

from mrsed.core.events import Events
from mrsed.metrics.intervals import Floats, Indices, pairs_in_ranges, timeline
from mrsed.metrics.settings import Criteria


class Evaluator(PSDSEval):
    """Takes tables with no same-class overlaps, whose `filename` is a position in `durations`."""

    def __init__(self, criteria: Criteria, reference: Events, durations: Sequence[float]) -> None:
        metadata = pd.DataFrame({"filename": range(len(durations)), "duration": durations})
        super().__init__(**asdict(criteria), ground_truth=reference, metadata=metadata)
        self._class_counts = self._get_dataset_counts().drop(WORLD)
        self._class_seconds, self._seconds = self._get_dataset_duration()
        self._intersections: pd.DataFrame | None = None

    def with_criteria(self, criteria: Criteria) -> Self:
        other = copy.copy(self)
        other.threshold = Thresholds(
            dtc=criteria.dtc_threshold, gtc=criteria.gtc_threshold, cttc=criteria.cttc_threshold
        )
        return other

    def class_f_scores(self, detections: Events) -> list[float]:
        """In the order of the classes' names; NaN for a class with no true positive."""
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            return list(self.compute_macro_f_score(detections)[1].values())

    def _confusion_matrix_and_rates(self, tp: pd.DataFrame, ct: pd.DataFrame) -> tuple[Floats, ...]:
        """Tallies what the criteria accepted. The original looks up each pair of classes in turn."""
        classes = self._class_counts.index
        names = pd.Index([*classes, WORLD])  # a false positive is a cross-trigger on the whole recording
        counts = np.zeros((len(names), len(names)))
        for pairs in (tp, ct):
            np.add.at(counts, tuple(names.get_indexer(pairs[f"event_label_{s}"]) for s in ("det", "gt")), 1)
        rates = counts[:-1] * self.nseconds / np.append(self._class_seconds[classes], self._seconds)
        np.fill_diagonal(rates, np.nan)
        return counts, counts.diagonal()[:-1] / self._class_counts.to_numpy(), rates[:, -1], rates[:, :-1]

    def _validate_input_table_with_events(self, df: Events, name: str) -> None:
        """Overlaps are merged beforehand, so the search for them is spared."""

    def _ground_truth_intersections(self, detection_t: Events, ground_truth_t: Events) -> pd.DataFrame:
        if self._intersections is not None:
            return self._intersections
        return super()._ground_truth_intersections(detection_t, ground_truth_t)

    @staticmethod
    def _get_table_intersections(table1: Events, table2: Events, suffixes: tuple[str, str]) -> pd.DataFrame:
        """The original joins all events of a recording with one another before it compares their times."""
        early1, late2 = _starting_within(table1, table2, "left")
        early2, late1 = _starting_within(table2, table1, "right")
        rows1, rows2 = np.concatenate([early1, late1]), np.concatenate([late2, early2])
        order = np.lexsort((rows2, rows1))
        sides = [
            table.iloc[rows[order]].reset_index(drop=True).add_suffix(suffix)
            for table, rows, suffix in zip((table1, table2), (rows1, rows2), suffixes, strict=True)
        ]
        pairs = pd.concat(sides, axis=1).rename(columns={f"filename{suffixes[0]}": "filename"})
        pairs["same_cls"] = pairs[f"event_label{suffixes[0]}"] == pairs[f"event_label{suffixes[1]}"]
        return pairs

    def psd_roc_curves(self, alpha_ct: float, linear_interp: bool = False) -> tuple[None, None, PSDROC]:
        """Only the curve that PSDS uses. The original's other two grow with the classes' fourth power."""
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            rates = self._effective_fp_rate(alpha_ct)
        # A single class has no cross-triggers, and their mean would be NaN.
        false_rates = rates.effective_fp_rate if len(rates.fp_rate) > 1 else rates.fp_rate
        x = np.unique(false_rates)
        y = np.array(
            [self.step_curve(x, *points) for points in zip(false_rates, rates.tp_ratio, strict=True)]
        )
        return None, None, PSDROC(yp=y, xp=x, mean=np.nanmean(y, axis=0), std=np.nanstd(y, axis=0))

    @staticmethod
    def step_curve(x: Floats, xp: Floats, yp: Floats) -> Floats:
        """The highest `yp` at or before each `x`. The original fails on pandas 3."""
        order = np.argsort(xp)
        return np.maximum.accumulate(np.append(0.0, yp[order]))[xp[order].searchsorted(x, "right")]

    @staticmethod
    def _auc(x: Floats, y: Floats, max_x: float, decreasing_y: bool = False) -> float:
        """The area under steps, up to `max_x`. The original fails on numpy 2.4."""
        counted = x < max_x
        return float(np.sum(np.diff(x[counted], append=max_x) * y[counted]))


def add_operating_point(evaluators: Sequence[Evaluator], detections: Events) -> None:
    """To evaluators of one reference, which share the intersections since no criterion affects those."""
    first = evaluators[0]
    table = first._init_det_table(detections)
    first._intersections = None
    intersections = first._ground_truth_intersections(table, first.ground_truth)
    for evaluator in evaluators:
        evaluator._intersections = intersections
        evaluator._add_op(str(evaluator.num_operating_points()), *evaluator._evaluate_detections(table))
        evaluator._intersections = None


def _starting_within(outer: Events, inner: Events, side: Any) -> tuple[Indices, Indices]:
    """Rows where an `inner` event starts during an `outer` one; at its very onset only if `side` is left."""

    def times(table: Events, column: str) -> Any:
        return timeline(table["filename"].to_numpy(), table[column].to_numpy())

    starts = times(inner, "onset")  # psds_eval keeps its tables in this order
    return pairs_in_ranges(
        starts.searchsorted(times(outer, "onset"), side), starts.searchsorted(times(outer, "offset"))
    )
