"""How scores become events."""

from typing import Annotated, Literal

from pydantic import Field

from mrsed.settings import Fraction, Settings

THRESHOLDS = tuple(percent / 100 for percent in range(1, 100, 2))


class MedianRule(Settings):
    """A frame is active when its score exceeds the threshold; a median filter then smooths the decisions."""

    method: Literal["median"] = "median"
    threshold: Fraction = 0.5
    median_seconds: Annotated[float, Field(ge=0, le=60)] = 0.45


class DecoderSettings(MedianRule):
    """The rule of every class, and which of its settings each class tunes on the validation split."""

    tune: tuple[Literal["threshold", "median_seconds"], ...] = ()


class Decoder(Settings):
    """A fitted decoder."""

    rules: dict[str, MedianRule]  # by class
