"""The F1 and false alarms on the audio that was held out, and how far F1 and confidence can be trusted."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
import pandas as pd

from mrsed.core.events import (
    BARE_SCENE,
    STRANGER_SCENE,
    Events,
    IndexedEvents,
    Labels,
    are_scenes,
    label_table,
    unsure,
)
from mrsed.core.manifest import Clips
from mrsed.corpora.folder.recording import Kind, Recording
from mrsed.decoding.settings import Tuning
from mrsed.metrics.judge import Judge
from mrsed.metrics.unannotated import Unannotated

_DRAWS = 1000
_CONFIDENCE_BANDS = (0, 0.5, 0.7, 0.9, 0.99, np.inf)


class ClassScore(NamedTuple):
    unit: str  # what is counted
    counts: npt.NDArray[np.int64]  # labelled, detected and matched, as (3, recordings)

    @property
    def f1(self) -> float:
        labelled, detected, matched = self.counts.sum(axis=1)
        return float(2 * matched / (labelled + detected))


class Band(NamedTuple):
    """Detections of about the same confidence."""

    events: int
    confidence: float  # their mean
    right: float  # the share of them that match a label


class EventScores(NamedTuple):
    scores: dict[str, ClassScore]
    reliability: list[Band]


class Report(NamedTuple):
    scores: dict[str, ClassScore]
    reliability: list[Band]
    false_alarms: dict[str, float]  # an hour, on the same audio as the scores
    strangers: list[bool]  # whether anything was detected in each scene or recording of an other sound
    bare_false_alarms: float | None  # an hour, if there are scenes of backgrounds alone


def interval(scores: Iterable[ClassScore]) -> tuple[float, float]:
    """An interval that holds the mean F1 of those classes with a chance of 95 %.

    Recordings are weighted at random, since errors come together. The counts are then drawn with Jeffreys'
    prior, so that a few events with no error among them do not pass for a certain 100 %.
    """
    random, draws = np.random.default_rng(0), []
    for score in scores:
        labelled, detected, matched = score.counts[:, score.counts.any(axis=0)]
        weights = len(matched) * random.dirichlet(np.ones(len(matched)), _DRAWS)
        right, wrong = (random.gamma(weights @ n + 0.5) for n in (matched, labelled + detected - 2 * matched))
        draws.append(2 * right / (2 * right + wrong))
    low, high = np.quantile(np.mean(draws, axis=0), [0.025, 0.975])
    return low, high


def score_events(reference: Labels, events: Events, classes: Sequence[str], tuning: Tuning) -> EventScores:
    """Scores the classes that the reference has events of, and groups the detections by confidence."""
    filenames = list(reference["filename"].unique())
    events = events[events["filename"].isin(filenames)]
    judge = Judge(reference, filenames, classes, tuning.collar, tuning.offset_fraction)
    counts = judge.counts(found := IndexedEvents.from_table(events, filenames, classes))
    by_class = np.stack([counts.reference, counts.estimated, counts.matched]).transpose(2, 0, 1)
    scores = {name: ClassScore("events", n) for name, n in zip(classes, by_class, strict=True) if n[0].any()}
    judged, is_right = judge.verdicts(found)
    confidence = events["confidence"].to_numpy(float)[judged]
    bands = ((low <= confidence) & (confidence < high) for low, high in pairwise(_CONFIDENCE_BANDS))
    return EventScores(
        scores, [Band(b.sum(), confidence[b].mean(), is_right[b].mean()) for b in bands if b.any()]
    )


def score_tags(clips: Sequence[Recording], events: Events) -> dict[str, ClassScore]:
    """A clip is detected as a class if it has any event of it."""
    scores = {}
    for name in sorted({tag for clip in clips for tag in clip.tags}):
        heard = set(events["filename"][events["event_label"] == name])
        tagged = np.array([name in clip.classes for clip in clips])
        found = np.array([clip.name in heard and not clip.may_hold(name) for clip in clips])
        scores[name] = ClassScore("clips", np.array([tagged, found, tagged & found], np.int64))
    return scores


def false_alarms(
    reference: Labels, events: Events, clips: Clips, classes: Sequence[str], collar: float
) -> dict[str, float]:
    """Count each class's false alarms for each hour in which the class is annotated."""
    filenames, count = list(clips["filename"]), len(classes)
    found = IndexedEvents.from_table(events, filenames, classes)
    alarms = Judge(reference, filenames, classes, collar).false_alarms(found)
    clip, label = np.divmod(np.arange(len(filenames) * count), count)
    annotated = Unannotated(reference, filenames, classes).cut(
        IndexedEvents(clip, label, np.zeros(len(clip)), clips["duration"].to_numpy()[clip])
    )
    hours = np.bincount(annotated.label, annotated.offset - annotated.onset, count) / 3600
    return {name: alarms[n] / hours[n] for n, name in enumerate(classes) if hours[n]}


def _with_absences(labels: Labels, recordings: Sequence[Recording], classes: Sequence[str]) -> Labels:
    """A tagged clip has no times, but any detection in it of a class that it lacks is a false alarm."""
    tagged = {each.name: each for each in recordings if each.kind == Kind.TAGGED}
    unknown = label_table(
        (filename, None, None, unsure(name))
        for filename, each in tagged.items()
        for name in classes
        if name in each.classes or each.may_hold(name)
    )
    return pd.concat([labels[~labels["filename"].isin(tagged)], unknown])


def report_on(
    recordings: Sequence[Recording],
    clips: Clips,
    labels: Labels,
    events: Events,
    classes: Sequence[str],
    tuning: Tuning,
) -> Report:
    """Scores one split, whose `clips` are the folder's own `recordings` and any scenes.

    A class is scored by its events, or by clip if it has only tags.
    """
    names, detected = clips["filename"], events["filename"]
    is_stranger, is_bare = are_scenes(names, STRANGER_SCENE), are_scenes(names, BARE_SCENE)
    ordinary = clips[~is_stranger & ~is_bare]
    labels = labels[labels["filename"].isin(ordinary["filename"])]
    scores, reliability = score_events(labels, events, classes, tuning)
    others = names[is_stranger | names.isin([each.name for each in recordings if each.is_other])]
    bare_hours = clips["duration"][is_bare].sum() / 3600
    return Report(
        score_tags(recordings, events) | scores,
        reliability,
        false_alarms(_with_absences(labels, recordings, classes), events, ordinary, classes, tuning.collar),
        others.isin(detected).tolist(),
        detected.isin(names[is_bare]).sum() / bare_hours if bare_hours else None,
    )
