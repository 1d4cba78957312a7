"""Scores one run of a system on one split, on the clips at hand and where they are annotated."""

from dataclasses import asdict
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from mrsed.core.events import read_labels
from mrsed.core.files import read_json, write_json
from mrsed.core.scores import Scores, read_scores
from mrsed.decoding.decode import decoded_scores
from mrsed.decoding.settings import Decoder
from mrsed.decoding.sweep import operating_points
from mrsed.errors import InputError
from mrsed.metrics.auc import partial_aucs
from mrsed.metrics.f1 import event_scores
from mrsed.metrics.intersections import Truth
from mrsed.metrics.psds import PsdsCounts, exact_psds
from mrsed.metrics.score_files import TimedScores, score_file, write_score_file
from mrsed.metrics.scored_labels import read_reference
from mrsed.metrics.unannotated import annotated_only
from mrsed.results.overlap import overlap_subsets


def score_f1(classes: Path, clips: Path, labels: Path, events: Path, output: Path) -> None:
    """Scores a system's events with sed_eval."""
    reference, estimate = annotated_only(read_reference(labels, clips), read_labels(events))
    write_json(output, asdict(event_scores(reference, estimate, read_json(classes))))


def score_recall(classes: Path, clips: Path, labels: Path, events: Path, output: Path) -> None:
    """Matches all of a system's events against each overlap subset with sed_eval.

    Writes each subset's mean recall over the classes that it has, or null if it has none.
    """
    reference, macro_recalls = read_reference(labels, clips), {}
    _, estimate = annotated_only(reference, read_labels(events))
    for name, subset in overlap_subsets(reference).items():
        scores = event_scores(subset, estimate, read_json(classes))
        recalls = [recall for label, recall in scores.recall.items() if scores.counts[label]["Nref"]]
        macro_recalls[name] = fmean(recalls) if recalls else None
    write_json(output, macro_recalls)


def _decoded(scores: Scores, decoder: Path) -> Scores:
    return decoded_scores(scores, Decoder.model_validate(read_json(decoder)))


def score_psds(clips: Path, labels: Path, scores: Path, decoder: Path, output: Path, exact: Path) -> None:
    """Writes thresholded PSDS with its curves, and exact PSDS with mpAUC."""
    frames, reference = read_scores(scores), read_reference(labels, clips)
    durations = dict(zip(frames.filenames, frames.durations.tolist(), strict=True))
    counts = PsdsCounts.of_points(
        Truth(reference, durations), operating_points(frames, decoder), frames.classes, weighted=False
    )
    write_json(output, {name: asdict(psds) for name, psds in counts.scores().items()})

    timed = TimedScores.of(_decoded(frames, decoder))
    aucs = partial_aucs(reference, timed, durations)
    values = {name: psds.value for name, psds in exact_psds(reference, timed, durations).items()}
    write_json(exact, values | {"mpauc": aucs.mean, "pauc": aucs.by_class})


def write_score_tables(scores: Path, decoder: Path, folder: Path) -> None:
    """Writes the scores that the decoder's thresholds see, as a table for each recording."""
    frames = _decoded(read_scores(scores), decoder)
    with TemporaryDirectory(prefix=".partial-", dir=folder.parent) as scratch:
        (partial := Path(scratch, folder.name)).mkdir()
        for index, name in enumerate(frames.filenames):
            if (path := score_file(partial, name)).exists():
                raise InputError(f"{name}: another recording differs from it only in case or extension")
            write_score_file(path, frames, index)
        partial.replace(folder)
