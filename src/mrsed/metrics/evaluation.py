"""Every score of a user's detections against their reference, from the files as they are."""

import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from mrsed.core.events import Events, Labels, timed_events
from mrsed.errors import InputError
from mrsed.labels.names import match_names
from mrsed.labels.reader import is_label_file, own_recording, read_durations, read_user_labels
from mrsed.metrics.f1 import ClassScores, event_scores, segment_scores
from mrsed.metrics.psds import IntersectionF1, Psds, intersection_f1, psds_scores


@dataclass(frozen=True)
class Evaluation:
    event: ClassScores
    segment: ClassScores
    intersection: IntersectionF1
    psds: dict[str, Psds]  # empty without operating points
    notes: list[str]  # what the user should know about how the files were understood

    def summary(self) -> dict[str, Any]:
        return {
            "event_f1_macro": self.event.macro_f1,
            "event_f1_micro": self.event.micro_f1,
            "segment_f1_macro": self.segment.macro_f1,
            "segment_f1_micro": self.segment.micro_f1,
            "event_counts": self.event.counts,
            **{name: psds.value for name, psds in self.psds.items()},
            "intersection_f1_macro": self.intersection.macro_f1,
        }


def evaluate_files(
    reference_path: Path, estimate_path: Path, durations_path: Path | None, points_folder: Path | None
) -> Evaluation:
    """The recordings that are scored are those of the reference."""
    if points_folder and not durations_path:
        raise InputError(
            "PSDS counts false positives an hour, so it needs the recordings' lengths: add --durations FILE, "
            "a table with the columns filename and duration (in seconds)"
        )
    reference = _Reference(reference_path)
    estimate = reference.read_estimate(estimate_path)
    points = [reference.read_estimate(path) for path in _operating_points(points_folder)]
    if durations_path:
        durations = reference.read_durations(durations_path)
    else:
        # Intersection F1 uses a duration only to leave out detections that begin after it.
        durations = (
            pd.concat([reference.labels, estimate]).groupby("filename")["offset"].max().dropna().to_dict()
        )

    classes = sorted({*reference.classes, *estimate["event_label"]})
    if unknown := [name for name in classes if name not in reference.classes]:
        names = ", ".join(map(repr, unknown))
        reference.notes.append(f"classes that the reference lacks count in the micro scores only: {names}")
    return Evaluation(
        event_scores(reference.labels, estimate, classes),
        segment_scores(reference.labels, estimate, classes),
        intersection_f1(reference.labels, estimate, durations),
        psds_scores(reference.labels, points, durations) if points else {},
        list(dict.fromkeys(reference.notes)),
    )


class _Reference:
    """Reads the other files in its own terms."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.labels = _strong_labels(path)
        self.recordings = list(self.labels["filename"].unique())
        self.classes = set(timed_events(self.labels)["event_label"])
        self.notes: list[str] = []
        if not self.classes:
            raise InputError(f"{path}: holds no events to score against")

    def read_estimate(self, path: Path) -> Events:
        labels = _strong_labels(path)
        if self.recordings == [own_recording(self.path)] and set(labels["filename"]) == {own_recording(path)}:
            if own_recording(path) != self.recordings[0]:
                self.notes.append("the files name no recording, so they are taken to describe the same one")
            labels["filename"] = self.recordings[0]
        names = match_names(labels["filename"].unique(), self.recordings, path, str(self.path))
        events = timed_events(labels.assign(filename=labels["filename"].map(names).astype(str)))
        plain = {_letters(name): name for name in self.classes}
        for name in sorted(set(events["event_label"].unique()) - self.classes):
            if _letters(name) in plain:
                raise InputError(f"{path}: class {name!r} is spelt {plain[_letters(name)]!r} in {self.path}")
        return events

    def read_durations(self, path: Path) -> dict[str, float]:
        durations = read_durations(path)
        names = match_names(self.recordings, durations, self.path, str(path))
        if unused := len(durations) - len(names):
            self.notes.append(
                f"{path}: recordings that the reference lacks are not scored ({unused} of them)"
            )
        return {recording: durations[name] for recording, name in names.items()}


def _strong_labels(path: Path) -> Labels:
    labels = read_user_labels(path)
    tags = labels[labels["onset"].isna() & (labels["event_label"] != "")]
    if len(tags):
        filename, label = tags.iloc[0][["filename", "event_label"]]
        raise InputError(f"{path}: {label!r} in {filename!r} has no onset and offset, so it cannot be scored")
    return labels


def _operating_points(folder: Path | None) -> list[Path]:
    """A label file for each, or a folder of them. An archive may have left one folder round them all."""
    if folder is None:
        return []
    if not folder.is_dir():
        raise InputError(f"{folder}: is not a folder; --operating-points takes one, with a file a threshold")
    entries = sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX")))
    points = [path for path in entries if path.is_dir() or is_label_file(path)]
    if not points:
        raise InputError(f"{folder}: holds no label files")
    return _operating_points(points[0]) if len(points) == 1 and points[0].is_dir() else points


def _letters(name: str) -> str:
    """What is left of a class's name without case, spaces, hyphens and underscores."""
    return re.sub(r"[-_\s]", "", unicodedata.normalize("NFC", name).casefold())
