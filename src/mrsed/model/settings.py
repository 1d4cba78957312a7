"""All that decides what a network computes, apart from its weights and classes."""

import math
from typing import Annotated, Self

from pydantic import PositiveInt, model_validator

from mrsed.core.settings import Settings
from mrsed.features.settings import PAPER_TIME_POOLING, FrontEnd
from mrsed.model.architecture import AnyArchitecture, Kind, of_the_kind_in


class NetworkSettings(Settings):
    """An architecture at one resolution."""

    kind: Kind = "crnn"
    architecture: Annotated[AnyArchitecture, of_the_kind_in("kind")]
    front_end: FrontEnd
    time_pooling: tuple[PositiveInt, ...] = PAPER_TIME_POOLING
    mel_pooling: tuple[PositiveInt, ...] = ()

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.front_end.window_step % self.frames_per_score:
            raise ValueError("windows must start on score frames: window_step does not suit time_pooling")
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
