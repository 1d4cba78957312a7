"""One file of a user's folder, or a part of one, and what it is taken as."""

from enum import StrEnum
from typing import NamedTuple

from mrsed.corpora.settings import Split
from mrsed.errors import InputError


class Kind(StrEnum):
    SOUND = "isolated sounds"
    BACKGROUND = "backgrounds"
    TIMED = "recordings with timed labels"
    TAGGED = "clips with tags"
    UNLABELLED = "unlabelled recordings"


class Event(NamedTuple):
    onset: float
    offset: float
    label: str


class Recording(NamedTuple):
    file: str  # its path within the folder
    kind: Kind
    classes: frozenset[str] = frozenset()
    events: tuple[Event, ...] = ()
    part: tuple[float, float] | None = None  # the seconds at which it starts and ends within the file
    source: str = ""  # recordings with one source are held out together
    held_out: bool = False

    @property
    def name(self) -> str:
        return f"{self.file}#t={self.part[0]:g}" if self.part else self.file

    @property
    def split(self) -> Split | None:
        """Tags cannot tune a decoder, so those held out stay apart from validation."""
        splits: dict[Kind, tuple[Split, Split | None]] = {
            Kind.TIMED: ("strong", "validation"),
            Kind.TAGGED: ("weak", "evaluation"),
            Kind.UNLABELLED: ("unlabelled", None),
        }
        return splits.get(self.kind, (None, None))[self.held_out]

    def events_within(self, seconds: float) -> list[Event]:
        """Cut at the end of the audio, which no event may begin after."""
        for event in self.events:
            if event.onset >= seconds:
                raise InputError(
                    f"{self.name}: lasts {seconds:.2f} s, but has {event.label!r} labelled at "
                    f"{event.onset:g} s; times must be seconds from the start of the recording"
                )
        return [event._replace(offset=min(event.offset, seconds)) for event in self.events]
