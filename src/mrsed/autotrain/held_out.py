"""Each class's F1 on the recordings that were held out."""

from collections.abc import Sequence
from typing import NamedTuple

from mrsed.core.events import Events, Labels, timed_events
from mrsed.corpora.folder.recording import Recording
from mrsed.metrics.f1 import event_scores
from mrsed.metrics.unannotated import annotated_only


class ClassScore(NamedTuple):
    unit: str  # what is counted
    reference: int
    detected: int
    matched: int

    @property
    def f1(self) -> float:
        return 2 * self.matched / (self.reference + self.detected)


def score_events(reference: Labels, events: Events) -> dict[str, ClassScore]:
    """Of the classes that the reference has events of."""
    reference, events = annotated_only(reference, events)
    classes = sorted(set(timed_events(reference)["event_label"]))
    counts = event_scores(reference, events, classes).counts if classes else {}
    return {name: ClassScore("events", n["Nref"], n["Nsys"], n["Ntp"]) for name, n in counts.items()}


def score_tags(clips: Sequence[Recording], events: Events) -> dict[str, ClassScore]:
    """A clip is detected as a class if it has any event of it."""
    scores = {}
    for name in sorted({tag for clip in clips for tag in clip.tags}):
        tagged = {clip.name for clip in clips if name in clip.classes}
        found = {clip.name for clip in clips if not clip.may_hold(name)}
        found &= set(events["filename"][events["event_label"] == name])
        scores[name] = ClassScore("clips", len(tagged), len(found), len(tagged & found))
    return scores
