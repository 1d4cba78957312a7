"""Every score of a user's detections against their reference, from the files as they are."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mrsed.core.events import Events, IndexedEvents, Labels
from mrsed.core.folders import is_visible
from mrsed.errors import InputError
from mrsed.labels.reader import is_label_file
from mrsed.metrics.auc import partial_aucs
from mrsed.metrics.f1 import ClassScores, event_scores, segment_scores
from mrsed.metrics.intervals import Intervals
from mrsed.metrics.psds import IntersectionF1, exact_psds, intersection_f1, psds_scores
from mrsed.metrics.reference import Reference
from mrsed.metrics.score_files import read_score_folder
from mrsed.metrics.timing import MAX_SEQUENCE, EdgeErrors, edge_errors, edit_distance, frame_error
from mrsed.metrics.unannotated import Unannotated, annotated_only


class Shares(NamedTuple):
    """A precision or a recall, which is 0 where it is undefined."""

    by_class: dict[str, float]
    macro: float
    micro: float


@dataclass(frozen=True)
class EventEvaluation:
    collar: float
    offset_fraction: float
    event: ClassScores
    segment: ClassScores
    intersection: IntersectionF1
    edges: EdgeErrors
    frame_error: float | None
    edit_distance: int | None

    def total(self, count: str) -> int:
        return sum(counts[count] for counts in self.event.counts.values())

    def _matched_share(self, count: str) -> Shares:
        counts = self.event.counts
        shares = {name: each["Ntp"] / max(each[count], 1) for name, each in counts.items()}
        macro = float(np.mean([shares[name] for name in counts if counts[name]["Nref"]]))
        return Shares(shares, macro, self.total("Ntp") / max(self.total(count), 1))

    @property
    def precision(self) -> Shares:
        return self._matched_share("Nsys")

    @property
    def recall(self) -> Shares:
        return self._matched_share("Nref")

    @property
    def edit_rate(self) -> float | None:
        return None if self.edit_distance is None else self.edit_distance / self.total("Nref")

    def summary(self) -> dict[str, Any]:
        return {
            "event_f1_macro": self.event.macro_f1,
            "event_f1_micro": self.event.micro_f1,
            "segment_f1_macro": self.segment.macro_f1,
            "segment_f1_micro": self.segment.micro_f1,
            "event_counts": self.event.counts,
            "intersection_f1_macro": self.intersection.macro_f1,
            "event_precision_macro": self.precision.macro,
            "event_precision_micro": self.precision.micro,
            "event_recall_macro": self.recall.macro,
            "event_recall_micro": self.recall.micro,
            "collar": self.collar,
            "offset_fraction": self.offset_fraction,
            **asdict(self.edges),
            "frame_error": self.frame_error,
            "edit_distance": self.edit_distance,
            "edit_rate": self.edit_rate,
        }


def evaluate_events(
    reference: Reference, estimate: Events, collar: float, offset_fraction: float
) -> EventEvaluation:
    """Score an estimate that `reference` has read, and add what was left out to the reference's notes."""
    truth, found = annotated_only(reference.labels, estimate)
    pieces = annotated_only(reference.labels, estimate, cut=True)
    if not (known := set(truth["event_label"][truth["onset"].notna()].unique())):
        raise InputError(f"{reference.path}: all its events lie in spans that are not annotated")
    if any(left := (len(reference.events) - truth["onset"].count(), len(estimate) - len(found))):
        reference.notes.append(
            f"events in spans that are not annotated are not scored: "
            f"{left[0]} of the reference, {left[1]} detected"
        )
    names, classes = reference.recordings, sorted({*known, *found["event_label"].unique()})
    if unknown := ", ".join(repr(name) for name in classes if name not in known):
        reference.notes.append(f"classes that the reference lacks count in the micro scores only: {unknown}")

    last = pd.concat([reference.events, estimate]).groupby("filename")["offset"].max()
    seconds = reference.durations or last.reindex(names, fill_value=0.0).to_dict()
    whole = Intervals(
        np.arange(len(names)), np.zeros(len(names)), np.array([seconds[name] for name in names])
    )
    rows, start, end = whole.without(Unannotated(reference.labels, names, classes).of_all_classes)

    def indexed(tables: Sequence[Labels]) -> tuple[IndexedEvents, IndexedEvents]:
        first, second = (IndexedEvents.from_table(table, names, classes) for table in tables)
        return first, second

    events = indexed((truth, found))
    if (edits := edit_distance(*events, len(names))) is None:
        reference.notes.append(
            f"no edit distance is given, since a recording has over {MAX_SEQUENCE:,} events"
        )
    has_lengths = (truth["offset"] > truth["onset"]).any()
    return EventEvaluation(
        collar,
        offset_fraction,
        event_scores(truth, found, classes, collar, offset_fraction),
        segment_scores(_lasting(pieces[0]), _lasting(pieces[1]), classes),
        intersection_f1(reference.labels, estimate, seconds),
        edge_errors(*events, len(classes), collar),
        frame_error(*indexed(pieces), len(classes), Intervals(rows, start, end)) if has_lengths else None,
        edits,
    )


def _lasting(events: Events) -> Events:
    """Give each instant a tiny length, or sed_eval would put one on a segment's border in no segment."""
    return events.assign(offset=np.maximum(events["offset"], events["onset"] + 1e-9))


def evaluate_points(reference: Reference, points: Sequence[Events]) -> dict[str, float]:
    """Return the thresholded PSDS of operating points that `reference` has read."""
    return {
        name: psds.value for name, psds in psds_scores(reference.labels, points, reference.durations).items()
    }


def evaluate_scores(reference: Reference, folder: Path) -> tuple[dict[str, float], float | None]:
    """Return the exact PSDS and the mpAUC of a folder of frame scores."""
    scores, notes = read_score_folder(folder, reference.labels, str(reference.path))
    reference.notes += notes
    psds = exact_psds(reference.labels, scores, reference.durations)
    mpauc = partial_aucs(reference.labels, scores, reference.durations).mean
    return {name: each.value for name, each in psds.items()}, mpauc


def operating_points(folder: Path) -> list[Path]:
    """List the label file, or the folder of label files, of each operating point.

    A lone folder, such as an archive leaves round them all, is looked into.
    """
    if not folder.is_dir():
        raise InputError(f"{folder}: is not a folder; --operating-points takes one, with a file a threshold")
    entries = sorted(path for path in folder.iterdir() if is_visible(path.name))
    points = [path for path in entries if path.is_dir() or is_label_file(path)]
    if not points:
        raise InputError(f"{folder}: holds no label files")
    return operating_points(points[0]) if len(points) == 1 and points[0].is_dir() else points
