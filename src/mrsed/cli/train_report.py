"""What `mrsed train` says before, during and after the work."""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from itertools import product
from statistics import mean

import typer

from mrsed.autotrain.choices import classes_above
from mrsed.autotrain.findings import Findings
from mrsed.autotrain.held_out import Band, ClassScore, Report, interval
from mrsed.cli.columns import aligned
from mrsed.core.progress import clock
from mrsed.corpora.folder.recording import Kind, Side
from mrsed.corpora.folder.survey import Survey
from mrsed.corpora.settings import Split
from mrsed.decoding.settings import Tuning
from mrsed.errors import some
from mrsed.training.recipe import Training
from mrsed.workflow.follow import News

_MOST_NOTES = 30
_STAGES = {
    "folder_soundbank": "Preparing the sounds",
    "folder_synthesise": "Mixing scenes",
    "features": "Computing spectrograms",
    "train": "Training",
    "fit_decoder": "Fitting the decoder",
}
_NOT_PROGRESS = ("Note: ", "Training code: ")  # the notes were shown before the start


def _kinds(findings: Findings) -> list[str]:
    rows, places = [["taken as", "for", "files", "length", "annotated"]], ["such as"]
    for side, kind in product(Side, Kind):
        if recordings := [each for each in findings.survey.of_kind(kind) if each.side == side]:
            files = {recording.file for recording in recordings}
            seconds = sum(findings.durations[file] for file in files), findings.annotated_seconds(recordings)
            rows.append([kind, side, str(len(files)), *(str(clock(each)) for each in seconds)])
            places.append(recordings[0].file)
    return [f"{line}  {place}" for line, place in zip(aligned(rows), places, strict=True)]


def _classes(findings: Findings) -> list[str]:
    """Without the test."""
    counts: Counter[tuple[str, str]] = Counter()
    for each in findings.survey.without_test().recordings:
        tag = Kind.SOUND if each.kind == Kind.SOUND else Kind.TAGGED
        for name, kind in [
            *((e.label, Kind.TIMED) for e in each.events),
            *((name, tag) for name in each.tags),
        ]:
            counts.update([(name, kind), *[(name, "held out")] * each.is_held_out])
    rows = [["class", "sounds", "events", "tags", "held out", "typical s", "needs kHz"]]
    for name in findings.survey.classes:
        numbers = (counts[name, column] for column in (Kind.SOUND, Kind.TIMED, Kind.TAGGED, "held out"))
        typical = f"{findings.typical_seconds[name]:.3g}" if name in findings.typical_seconds else "-"
        rows.append([name, *map(str, numbers), typical, f"{findings.spectra[name].top_hertz / 1000:.1f}"])
    return aligned(rows)


def found(findings: Findings, training: Training) -> str:
    sample_rate = training.network.front_end.sample_rate
    notes = findings.survey.notes[:_MOST_NOTES]
    if more := len(findings.survey.notes) - len(notes):
        notes.append(f"there are {more} more notes; with --work-dir, folder_classes.log has them all")
    notes += findings.survey.caveats()
    if unheard := classes_above(findings, sample_rate, training.recipe):
        notes.append(
            f"a sample rate of {sample_rate} Hz discards much of {some(unheard)}; raise --sample-rate"
        )
    return "\n".join([*_kinds(findings), "", *_classes(findings), "", *(f"Note: {note}." for note in notes)])


def planned(trainings: Sequence[Training], device: str, seconds: float) -> str:
    front_end, steps = trainings[0].network.front_end, trainings[0].recipe.stated_steps
    return (
        f"The detector will hear {front_end.clip_seconds:g} s at a time at {front_end.sample_rate} Hz, "
        f"in frames of {1000 * trainings[0].network.score_seconds:.3g} ms.\n"
        f"Expect about {math.ceil(seconds / 60)} min: {len(trainings)} models of {steps} steps on {device}.\n"
    )


class Progress:
    """Names each stage once, with the lines that its jobs log. Models are numbered as they start."""

    def __init__(self, models: int) -> None:
        self._models, self._stages = models, dict(_STAGES)
        self._numbers: dict[str, int] = {}

    def show(self, news: News) -> None:
        if news.what == "started" and news.rule in self._stages:
            typer.echo(self._stages.pop(news.rule), err=True)
        elif news.what == "said" and not news.text.startswith(_NOT_PROGRESS):
            whose = ""
            if model := news.wildcards.get("model"):
                whose = f"Model {self._numbers.setdefault(model, len(self._numbers) + 1)} of {self._models}: "
            typer.echo(f"  {whose}{news.text}", err=True)


def _where(survey: Survey, split: Split, scores: Mapping[str, ClassScore]) -> str:
    """Which audio a table's scores come from, and how far they can be trusted."""
    kinds = ["recordings"] * bool(survey.of_split(split)) + ["scenes mixed from sounds"] * survey.has_scenes(
        split
    )
    audio = " and ".join(kinds)
    if split == "evaluation":
        return f"Test: the detector's scores on the test's {audio}, which played no part in making it."
    where = (
        f"Out of fold: each of the held-out {audio} is scored by the one model that did not hear it."
        if survey.folds
        else f"Validation: the detector's scores on the validation set's {audio}."
    )
    is_tuned = any(score.unit == "events" for score in scores.values())
    return where + "\nThe same audio tuned the decoder, which flatters the scores." * is_tuned


def _f1_cells(scores: Collection[ClassScore]) -> list[str]:
    low, high = interval(scores)
    return [f"{100 * mean(each.f1 for each in scores):.1f}", f"{int(100 * low)}-{math.ceil(100 * high)}"]


def _f1_table(scores: Mapping[str, ClassScore]) -> list[str]:
    rows = [["class", "counting", "labelled", "detected", "matched", "F1 %", "95 % interval"]]
    for name, score in sorted(scores.items()):
        rows.append([name, score.unit, *map(str, score.counts.sum(axis=1)), *_f1_cells([score])])
    return aligned([*rows, ["macro", "", "", "", "", *_f1_cells(scores.values())]])


def _reliability_table(bands: Sequence[Band]) -> list[str]:
    rows = [[f"{each.confidence:.3f}", str(each.events), f"{each.right:.3f}"] for each in bands]
    return ["", *aligned([["mean confidence", "detections", "share that is right"], *rows])] if rows else []


def scored(survey: Survey, reports: Mapping[Split, Report], tuning: Tuning) -> str:
    lines, scores = [], {split: report.scores for split, report in reports.items()}
    for split, (each, bands) in reports.items():
        if each:
            lines += ["", _where(survey, split, each), *_f1_table(each), *_reliability_table(bands)]
    if any(score.unit == "events" for each in scores.values() for score in each.values()):
        lines.append(
            f"\nThe collar is {tuning.collar:g} s: an event is right if it starts that near to its label, "
            f"and ends that near or within {100 * tuning.offset_fraction:g} % of its length."
        )
    if any(score.unit == "clips" for each in scores.values() for score in each.values()):
        lines.append("Tags can show only whether a class was found in the right clips, not when.")
    if unscored := [name for name in survey.classes if not any(name in each for each in scores.values())]:
        lines += ["", f"Trained but not scored, for want of a recording to hold out: {some(unscored, 10)}."]
    return "\n".join(lines)


def example(survey: Survey) -> str:
    """A file to try the detector on, at best a whole recording."""
    labelled = [recording for recording in survey.recordings if recording.classes]
    return max(labelled, key=lambda recording: recording.kind != Kind.SOUND).file
