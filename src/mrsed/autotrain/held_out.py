"""Each class's F1 on the recordings that were held out."""

from typing import NamedTuple

from mrsed.core.events import Events, Labels
from mrsed.metrics.f1 import event_scores


class ClassScore(NamedTuple):
    unit: str  # what is counted
    reference: int
    detected: int
    matched: int

    @property
    def f1(self) -> float:
        return 2 * self.matched / (self.reference + self.detected)


def _classes(labels: Labels) -> list[str]:
    return sorted(set(labels["event_label"]) - {""})


def score_events(reference: Labels, events: Events) -> dict[str, ClassScore]:
    """Of the classes that the reference has."""
    counts = event_scores(reference, events, classes).counts if (classes := _classes(reference)) else {}
    return {name: ClassScore("events", n["Nref"], n["Nsys"], n["Ntp"]) for name, n in counts.items()}


def score_tags(reference: Labels, events: Events) -> dict[str, ClassScore]:
    """A clip is detected as a class if it has any event of it."""
    scores = {}
    for name in _classes(reference):
        tagged, found = (set(each["filename"][each["event_label"] == name]) for each in (reference, events))
        scores[name] = ClassScore("clips", len(tagged), len(found), len(tagged & found))
    return scores
