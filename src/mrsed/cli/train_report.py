"""What `mrsed train` says before and after the work."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import mean

from mrsed.autotrain.choices import classes_above
from mrsed.autotrain.findings import Findings
from mrsed.autotrain.held_out import ClassScore
from mrsed.cli.columns import aligned
from mrsed.core.progress import clock
from mrsed.corpora.folder.recording import Kind
from mrsed.corpora.folder.survey import Survey
from mrsed.errors import some
from mrsed.model.device import Device
from mrsed.training.recipe import Training


def _kinds(findings: Findings) -> list[str]:
    rows, places = [["taken as", "files", "length", "held out"]], ["such as"]
    for kind in Kind:
        if recordings := findings.survey.of_kind(kind):
            held = [recording for recording in recordings if recording.held_out]
            lengths = (str(clock(sum(findings.lengths(each)))) for each in (recordings, held))
            rows.append([kind, str(len({recording.file for recording in recordings})), *lengths])
            places.append(recordings[0].file)
    return [f"{line}  {place}" for line, place in zip(aligned(rows), places, strict=True)]


def _classes(findings: Findings) -> list[str]:
    counts: Counter[tuple[str, str]] = Counter()
    for each in findings.survey.recordings:
        for name in [event.label for event in each.events] or each.classes:
            counts.update([(name, each.kind), *[(name, "held out")] * each.held_out])
    rows = [["class", "sounds", "events", "tags", "held out", "typical s", "needs kHz"]]
    for name in findings.survey.classes:
        numbers = (counts[name, column] for column in (Kind.SOUND, Kind.TIMED, Kind.TAGGED, "held out"))
        typical = f"{findings.typical_seconds[name]:.2f}" if name in findings.typical_seconds else "-"
        rows.append([name, *map(str, numbers), typical, f"{findings.spectra[name].top_hertz / 1000:.1f}"])
    return aligned(rows)


def found(findings: Findings, training: Training) -> str:
    sample_rate = training.network.front_end.sample_rate
    notes = [*findings.survey.notes, *findings.survey.caveats()]
    if unheard := classes_above(findings, sample_rate, training.recipe):
        notes.append(
            f"a sample rate of {sample_rate} Hz discards much of {some(unheard)}; raise --sample-rate"
        )
    return "\n".join([*_kinds(findings), "", *_classes(findings), "", *(f"Note: {note}." for note in notes)])


def planned(trainings: Sequence[Training], device: Device, seconds: float) -> str:
    """The detector's training comes first, and then any trial's."""
    front_end = trainings[0].network.front_end
    steps, *trial = (each.recipe.stated_steps for each in trainings)
    more = "".join(f", and {each} for a trial model that is scored on the held-out part" for each in trial)
    return (
        f"The detector will hear {front_end.clip_seconds:g} s at a time at {front_end.sample_rate} Hz, "
        f"in frames of {1000 * front_end.score_seconds:.0f} ms.\n"
        f"Expect about {math.ceil(seconds / 60)} min: {steps} steps on {device}{more}.\n"
    )


def scored(survey: Survey, scores: Mapping[str, ClassScore]) -> str:
    rows = [["class", "counting", "held out", "detected", "matched", "F1 %"]]
    for name, score in sorted(scores.items()):
        rows.append([name, *map(str, score), f"{100 * score.f1:.1f}"])
    lines = []
    if scores:
        rows.append(["macro", "", "", "", "", f"{100 * mean(score.f1 for score in scores.values()):.1f}"])
        lines += [
            *aligned(rows),
            "",
            "These are the trial model's scores. The detector learnt from all files.",
        ]
    units = {score.unit for score in scores.values()}
    if "events" in units:
        where = (
            "recordings and in scenes mixed from held-out sounds"
            if survey.of_split("validation")
            else "sounds"
        )
        lines.append(
            f"Events are counted in held-out {where if survey.has_scenes('validation') else 'recordings'}. "
            "The same audio tuned the decoder, which flatters them."
        )
    if "clips" in units:
        lines.append("Tags can show only whether a class was found in the right clips, not when.")
    if unscored := [name for name in survey.classes if name not in scores]:
        lines.append(f"Trained but not scored, for want of a recording to hold out: {some(unscored, 10)}.")
    return "\n".join(lines)
