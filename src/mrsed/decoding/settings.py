"""How scores become events."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from mrsed.core.settings import Fraction, Settings

THRESHOLDS = tuple(percent / 100 for percent in range(1, 100, 2))


class MedianRule(Settings):
    """A frame is active when its score exceeds the threshold; a median filter then smooths the decisions."""

    method: Literal["median"] = "median"
    threshold: Fraction = 0.5
    median_seconds: Annotated[float, Field(ge=0, le=60)] = 0.45


class EventsFirstRule(Settings):
    """The score's rises and falls bound candidate events; the threshold accepts or rejects each whole."""

    method: Literal["events_first"] = "events_first"
    threshold: Fraction = 0.5
    edge_seconds: Annotated[float, Field(gt=0, le=60)] = 0.48  # over which a rise or fall is measured
    # A gap is closed when its lowest score is this close to the peaks on both sides, by either measure.
    merge_difference: Fraction = 0.2
    merge_ratio: Annotated[float, Field(ge=1)] = 1.0


Rule = MedianRule | EventsFirstRule


class _Tuning(Settings):
    # The weight of all classes' mean F1 beside a class's own, which is noisy if it has few recordings.
    sharing: Annotated[float, Field(ge=0, le=1000)] = 0


class MedianSettings(MedianRule, _Tuning):
    tune: tuple[Literal["threshold", "median_seconds"], ...] = ()

    def untuned(self) -> MedianRule:
        return MedianRule(**self.model_dump(exclude={"tune", "sharing"}))


class EventsFirstSettings(EventsFirstRule, _Tuning):
    tune: tuple[Literal["threshold", "edge_seconds", "merging"], ...] = ()

    def untuned(self) -> EventsFirstRule:
        return EventsFirstRule(**self.model_dump(exclude={"tune", "sharing"}))


# The rule of every class, and which of its settings each class tunes on the validation split.
DecoderSettings = Annotated[
    MedianSettings | EventsFirstSettings,
    Field(discriminator="method"),
    BeforeValidator(lambda given: {"method": "median"} | given if isinstance(given, dict) else given),
]


class Decoder(Settings):
    """A fitted decoder: a rule for each class, all of one method."""

    rules: dict[str, MedianRule] | dict[str, EventsFirstRule]
