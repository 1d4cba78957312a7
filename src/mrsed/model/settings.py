"""All that decides what a network computes, apart from its weights and classes."""

import math
from typing import Annotated, Self

from pydantic import Field, PositiveInt, model_validator

from mrsed.core.settings import Settings
from mrsed.features.settings import PAPER_TIME_POOLING, FrontEnd
from mrsed.model.architecture import AnyArchitecture, Kind, of_the_kind_in


class Embedded(Settings):
    """The pretrained encoder whose embeddings a network takes beside the spectrogram."""

    encoder: str  # the name under which a detector holds it
    width: Annotated[int, Field(ge=1, le=1 << 16)]


class NetworkSettings(Settings):
    """An architecture at one resolution."""

    kind: Kind = "crnn"
    architecture: Annotated[AnyArchitecture, of_the_kind_in("kind")]
    front_end: FrontEnd
    time_pooling: tuple[PositiveInt, ...] = PAPER_TIME_POOLING
    mel_pooling: tuple[PositiveInt, ...] = ()
    embedded: Embedded | None = None  # set when training starts, because only the encoder knows its width

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.front_end.window_step % self.frames_per_score:
            raise ValueError("windows must start on score frames: window_step does not suit time_pooling")
        if self.embedded and not self.architecture.takes_embeddings:
            raise ValueError(f"the network {self.kind} cannot use an encoder")
        self.architecture.check(self)
        return self

    @property
    def frames_per_score(self) -> int:
        return math.prod(self.time_pooling)

    @property
    def samples_per_score(self) -> int:
        return self.frames_per_score * self.front_end.hop

    @property
    def score_seconds(self) -> float:
        return self.samples_per_score / self.front_end.sample_rate

    @property
    def clip_scores(self) -> int:
        """The score frames of one window."""
        return self.front_end.clip_frames // self.frames_per_score
