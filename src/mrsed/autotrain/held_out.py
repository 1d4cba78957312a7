"""Each class's F1 on the recordings that were held out, and how far it and the confidences can be trusted."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from mrsed.core.events import Events, IndexedEvents, Labels
from mrsed.corpora.folder.recording import Recording
from mrsed.decoding.settings import Tuning
from mrsed.metrics.judge import Judge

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


class Report(NamedTuple):
    scores: dict[str, ClassScore]
    reliability: list[Band]


def interval(scores: Iterable[ClassScore]) -> tuple[float, float]:
    """Holds the mean F1 of those classes with a chance of 95 %.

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


def score_events(reference: Labels, events: Events, classes: Sequence[str], tuning: Tuning) -> Report:
    """Of the classes that the reference has events of."""
    filenames = list(reference["filename"].unique())
    events = events[events["filename"].isin(filenames)]
    judge = Judge(reference, filenames, classes, tuning.collar, tuning.offset_fraction)
    counts = judge.counts(found := IndexedEvents.from_table(events, filenames, classes))
    by_class = np.stack([counts.reference, counts.estimated, counts.matched]).transpose(2, 0, 1)
    scores = {name: ClassScore("events", n) for name, n in zip(classes, by_class, strict=True) if n[0].any()}
    judged, is_right = judge.verdicts(found)
    confidence = events["confidence"].to_numpy(float)[judged]
    bands = ((low <= confidence) & (confidence < high) for low, high in pairwise(_CONFIDENCE_BANDS))
    return Report(scores, [Band(b.sum(), confidence[b].mean(), is_right[b].mean()) for b in bands if b.any()])


def score_tags(clips: Sequence[Recording], events: Events) -> dict[str, ClassScore]:
    """A clip is detected as a class if it has any event of it."""
    scores = {}
    for name in sorted({tag for clip in clips for tag in clip.tags}):
        heard = set(events["filename"][events["event_label"] == name])
        tagged = np.array([name in clip.classes for clip in clips])
        found = np.array([clip.name in heard and not clip.may_hold(name) for clip in clips])
        scores[name] = ClassScore("clips", np.array([tagged, found, tagged & found], np.int64))
    return scores
