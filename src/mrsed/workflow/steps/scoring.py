"""Scores one run of a system on one split."""

from dataclasses import asdict
from pathlib import Path
from statistics import fmean

from mrsed.core.events import read_labels
from mrsed.core.files import read_json, write_json
from mrsed.core.scores import read_scores
from mrsed.decoding.sweep import operating_points
from mrsed.metrics.f1 import event_scores
from mrsed.results.overlap import overlap_subsets
from mrsed.results.reference import read_reference


def score_f1(classes: Path, clips: Path, labels: Path, events: Path, output: Path) -> None:
    """Scores a system's events with sed_eval, on the clips at hand."""
    reference = read_reference(labels, clips)
    write_json(output, asdict(event_scores(reference, read_labels(events), read_json(classes))))


def score_recall(classes: Path, clips: Path, labels: Path, events: Path, output: Path) -> None:
    """Matches all of a system's events against each overlap subset with sed_eval, on the clips at hand.

    Writes each subset's mean recall over the classes that it has, or null if it has none.
    """
    estimate, macro_recalls = read_labels(events), {}
    for subset, reference in overlap_subsets(read_reference(labels, clips)).items():
        scores = event_scores(reference, estimate, read_json(classes))
        recalls = [recall for name, recall in scores.recall.items() if scores.counts[name]["Nref"]]
        macro_recalls[subset] = fmean(recalls) if recalls else None
    write_json(output, macro_recalls)


def score_psds(clips: Path, labels: Path, scores: Path, decoder: Path, output: Path) -> None:
    """Scores a system over all thresholds with psds_eval, on the clips at hand."""
    from mrsed.metrics.psds import psds_scores  # slow to import

    frames = read_scores(scores)
    points = [
        events.to_table(frames.filenames, frames.classes) for events in operating_points(frames, decoder)
    ]
    durations = dict(zip(frames.filenames, frames.durations.tolist(), strict=True))
    results = psds_scores(read_reference(labels, clips), points, durations)
    write_json(output, {name: asdict(result) for name, result in results.items()})
