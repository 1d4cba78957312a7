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
from mrsed.corpora.folder.recording import Kind, Recording, Side
from mrsed.corpora.folder.survey import Survey
from mrsed.corpora.settings import Split
from mrsed.corpora.synthesis.others import long_files_notes
from mrsed.decoding.settings import Tuning
from mrsed.errors import some
from mrsed.training.recipe import Training
from mrsed.workflow.follow import News

_MOST_NOTES = 30
_STAGES = {
    "folder_soundbank": "Preparing the sounds",
    "folder_synthesise": "Mixing scenes",
    "features": "Computing spectrograms",
    "embeddings": "Running the encoder",
    "train": "Training",
    "fit_decoder": "Fitting the decoder",
}
_NOT_PROGRESS = ("Note: ", "Training code: ")  # the notes were shown before the start


def _role(recording: Recording) -> Kind:
    return Kind.OTHER if recording.is_other else recording.kind


def _kinds(findings: Findings) -> list[str]:
    rows, places = [["taken as", "for", "files", "length", "annotated"]], ["such as"]
    for side, kind in product(Side, Kind):
        if recordings := [
            each for each in findings.survey.recordings if (each.side, _role(each)) == (side, kind)
        ]:
            files = {recording.file for recording in recordings}
            seconds = sum(findings.durations[file] for file in files), findings.annotated_seconds(recordings)
            rows.append([kind, side, str(len(files)), *(str(clock(each)) for each in seconds)])
            places.append(recordings[0].file)
    return [f"{line}  {place}" for line, place in zip(aligned(rows), places, strict=True)]


def _classes(findings: Findings) -> list[str]:
    """A table of what each class has, leaving out the test set."""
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
    mixed = (each.file for each in findings.survey.of_kind(Kind.OTHER))
    notes += long_files_notes({file: findings.durations[file] for file in mixed})
    if unheard := classes_above(findings, sample_rate, training.recipe):
        notes.append(
            f"a sample rate of {sample_rate} Hz discards much of {some(unheard)}; raise --sample-rate"
        )
    return "\n".join([*_kinds(findings), "", *_classes(findings), "", *(f"Note: {note}." for note in notes)])


def planned(trainings: Sequence[Training], device: str, seconds: float) -> str:
    front_end = trainings[0].network.front_end
    groups = Counter((each.recipe.stated_steps, bool(each.recipe.encoder)) for each in trainings)
    models = " and ".join(
        f"{count} models of {steps} steps{' with the encoder' * has_encoder}"
        for (steps, has_encoder), count in groups.items()
    )
    return (
        f"The detector will hear {front_end.clip_seconds:g} s at a time at {front_end.sample_rate} Hz, "
        f"in frames of {1000 * trainings[0].network.score_seconds:.3g} ms.\n"
        f"Expect about {math.ceil(seconds / 60)} min: {models} on {device}.\n"
    )


class Progress:
    """Names each stage once, with the lines that its jobs log. Models are numbered as they start."""

    def __init__(self, trainings: Mapping[str, Training], tuning: Tuning) -> None:
        self._trainings, self._stages = trainings, dict(_STAGES)
        if not tuning.tune:  # the job then only writes the defaults, and may run before all the others
            del self._stages["fit_decoder"]
        self._numbers: dict[str, int] = {}

    def show(self, news: News) -> None:
        if news.what == "started" and news.rule in self._stages:
            typer.echo(self._stages.pop(news.rule), err=True)
        elif news.what == "said" and not news.text.startswith(_NOT_PROGRESS):
            whose = ""
            if model := news.wildcards.get("model"):
                number = self._numbers.setdefault(model, len(self._numbers) + 1)
                encoder = ", with the encoder" if self._trainings[model].recipe.encoder else ""
                whose = f"Model {number} of {len(self._trainings)}{encoder}: "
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
        f"Held-out audio: each of the {audio} is scored only by models that did not hear it."
        if survey.folds
        else f"Validation: the detector's scores on the validation set's {audio}."
    )
    is_tuned = any(score.unit == "events" for score in scores.values())
    return where + "\nThe same audio tuned the decoder, which flatters the scores." * is_tuned


def _f1_cells(scores: Collection[ClassScore]) -> list[str]:
    low, high = interval(scores)
    return [f"{100 * mean(each.f1 for each in scores):.1f}", f"{int(100 * low)}-{math.ceil(100 * high)}"]


def _f1_table(report: Report) -> list[str]:
    """The last row has the mean of the F1s, and the false alarms of all classes together."""
    rates = {name: f"{rate:.1f}" for name, rate in report.false_alarms.items()}
    rows = [
        ["class", "scored by", "labelled", "detected", "matched", "F1 %", "95 % interval", "false alarms/h"]
    ]
    for name, score in sorted(report.scores.items()):
        counts = map(str, score.counts.sum(axis=1))
        rows.append([name, score.unit, *counts, *_f1_cells([score]), rates.get(name, "-")])
    total = f"{sum(report.false_alarms.values()):.1f}" if rates else "-"
    return aligned([*rows, ["all", "", "", "", "", *_f1_cells(report.scores.values()), total]])


def _without_events(report: Report, split: Split) -> list[str]:
    """What was detected where there is nothing to detect."""
    lines, whose = [], "the test's" if split == "evaluation" else "held-out"
    if strangers := report.strangers:
        lines.append(
            f"Other sounds reported: {100 * mean(strangers):.0f} % "
            f"({sum(strangers)} of {len(strangers)} clips of {whose} sounds from other/)."
        )
    if report.bare_false_alarms is not None:
        lines.append(f"False alarms in {whose} backgrounds alone: {report.bare_false_alarms:.1f} an hour.")
    return ["", *lines] if lines else []


def _advice(survey: Survey, reports: Mapping[Split, Report]) -> list[str]:
    """How to get a figure for other sounds, if there is none."""
    if any(report.strangers for report in reports.values()):
        return []
    if not survey.others():
        return ["", "Sounds that it was never taught may be reported too. Put examples of them in other/."]
    if any(each.side == Side.VALIDATION for each in survey.recordings):
        return ["", "No other sound was scored. Put some of new kinds in the validation set's other/."]
    return ["", "No other sound was scored, for want of recordings to hold out."]


def _reliability_table(bands: Sequence[Band]) -> list[str]:
    rows = [[f"{each.confidence:.3f}", str(each.events), f"{each.right:.3f}"] for each in bands]
    return ["", *aligned([["mean confidence", "detections", "share that is right"], *rows])] if rows else []


def scored(survey: Survey, reports: Mapping[Split, Report], tuning: Tuning) -> str:
    lines, scores = [], {split: report.scores for split, report in reports.items()}
    for split, report in reports.items():
        if report.scores:
            lines += ["", _where(survey, split, report.scores), *_f1_table(report)]
        lines += [*_without_events(report, split), *_reliability_table(report.reliability)]
    if any(score.unit == "events" for each in scores.values() for score in each.values()):
        lines.append(
            f"\nThe collar is {tuning.collar:g} s: an event is right if it starts that near to its label, "
            f"and ends that near or within {100 * tuning.offset_fraction:g} % of its length."
        )
    if any(scores.values()):
        lines.append(
            "A false alarm is a detection that overlaps no label of its class.\n"
            "The last row has the mean F1 of the classes, and the sum of their false alarms."
        )
    if any(score.unit == "clips" for each in scores.values() for score in each.values()):
        lines.append("Tags can show only whether a class was found in the right clips, not when.")
    if unscored := [name for name in survey.classes if not any(name in each for each in scores.values())]:
        lines += ["", f"Trained but not scored, for want of a recording to hold out: {some(unscored, 10)}."]
    return "\n".join(lines + _advice(survey, reports))


def example(survey: Survey) -> str:
    """A file to try the detector on. A whole recording is preferred to an isolated sound."""
    labelled = [recording for recording in survey.recordings if recording.classes]
    return max(labelled, key=lambda recording: recording.kind != Kind.SOUND).file
