"""One file of a user's folder, or a part of one, and what it is taken as."""

import math
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from mrsed.core.events import UNSURE, Row, unsure
from mrsed.corpora.settings import Split


class Kind(StrEnum):
    SOUND = "isolated sounds"
    BACKGROUND = "backgrounds"
    OTHER = "other sounds, to ignore"
    TIMED = "recordings with timed labels"
    TAGGED = "clips with tags"
    UNLABELLED = "unlabelled recordings"


class Side(StrEnum):
    TRAINING = "training"
    VALIDATION = "validation"
    TEST = "test"


class Event(NamedTuple):
    onset: float
    offset: float
    label: str


class Recording(NamedTuple):
    file: str  # its path within the folder
    kind: Kind
    classes: frozenset[str] = frozenset()
    events: tuple[Event, ...] = ()
    unsure: tuple[Event, ...] = ()  # what is not annotated, labelled `[unsure]` or `[unsure] Class`
    part: tuple[float, float] | None = None  # the seconds at which it starts and ends within the file
    source: str = ""  # recordings with one source are held out together
    side: Side = Side.TRAINING
    fold: int = 0  # of the training side; 0 is never held out
    is_reviewed: bool = False  # its labels say where they are complete, by `[reviewed]` or verdicts
    # In other/, the subfolder that it lies in, or "" for none. Elsewhere it is None.
    other_folder: str | None = None

    @property
    def is_other(self) -> bool:
        """Whether it is a sound of other/, be it mixed into scenes or used whole."""
        return self.other_folder is not None

    @property
    def other_kind(self) -> str:
        """For a sound of other/, its subfolder. A file that is in none is of the kind of its source."""
        return self.other_folder or self.source or self.file

    @property
    def name(self) -> str:
        return f"{self.file}#t={self.part[0]:g}" if self.part else self.file

    @property
    def start(self) -> float:
        """The second of the file at which it starts."""
        return self.part[0] if self.part else 0

    @property
    def is_held_out(self) -> bool:
        """Whether it is scored for validation, by a model that has not heard it."""
        return self.side == Side.VALIDATION or self.fold > 0

    @property
    def tags(self) -> frozenset[str]:
        """The classes that it is known to hold, but not when."""
        return self.classes - {event.label for event in self.events}

    def is_in(self, split: Split) -> bool:
        """Whether a split lists it. None lists an isolated sound or a background, which are only mixed."""
        trained, labelled = self.side == Side.TRAINING, self.kind in (Kind.TIMED, Kind.TAGGED)
        match split:
            case "strong":
                return trained and self.kind == Kind.TIMED
            case "weak":
                return trained and labelled and (self.kind == Kind.TAGGED or bool(self.tags))
            case "unlabelled":
                return trained and self.kind == Kind.UNLABELLED
            case "validation":
                return labelled and self.is_held_out
            case "evaluation":
                return labelled and self.side == Side.TEST

    def annotated_seconds(self, seconds: float) -> float:
        """How much of a recording that lasts `seconds` is annotated for at least one class."""
        annotated = reach = 0.0
        for onset, offset, _ in sorted(span for span in self.unsure if span.label == UNSURE):
            annotated += max(0, min(onset, seconds) - reach)
            reach = max(reach, offset)
        return annotated + max(0, seconds - reach)

    def may_hold(self, name: str) -> bool:
        """Whether the labels leave it open that this class occurs."""
        return name not in self.classes and any(e.label in (UNSURE, unsure(name)) for e in self.unsure)

    def label_rows(self, split: Split, classes: Sequence[str]) -> list[Row]:
        """Its rows in the labels of a split. They are not yet cut at the end of the audio."""
        if split == "weak":
            tags = [*(sorted(self.classes) or [""]), *map(unsure, filter(self.may_hold, classes))]
            return [(self.name, None, None, tag) for tag in tags]
        if self.kind == Kind.TAGGED:  # with no times, it must stay out of the scores of events
            tags = sorted(self.tags) or [""]
            return [*((self.name, None, None, tag) for tag in tags), (self.name, 0, math.inf, UNSURE)]
        rows: list[Row] = [(self.name, *event) for event in self.events]
        return (rows or [(self.name, None, None, "")]) + [(self.name, *span) for span in self.unsure]
