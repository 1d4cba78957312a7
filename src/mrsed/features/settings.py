"""Time-frequency resolutions. Lengths are in samples."""

import math
from typing import Annotated, Self

from pydantic import Field, PositiveInt, model_validator

from mrsed.core.settings import Seconds, Settings

PAPER_TIME_POOLING = (2, 2)
_USUAL_WINDOW_STEP = 4  # which lets score frames of 1, 2 and 4 hops share a feature cache


def _slaney(hertz: float) -> float:
    """Convert to the mel scale, in units that equal hertz where it is linear."""
    return hertz if hertz < 1000 else 1000 + 1800 * math.log(hertz / 1000, 6.4)


class MelSettings(Settings):
    fft: Annotated[int, Field(ge=16, le=1 << 16)]
    window: PositiveInt
    hop: PositiveInt
    mel_bands: PositiveInt
    # Between the clips cut from a long recording.
    window_overlap: Annotated[float, Field(ge=0, le=0.9)] = 0.25
    # Takes the running mean from the samples, so that a constant signal is silence.
    remove_offset: bool = False

    @model_validator(mode="after")
    def _lengths_nest(self) -> Self:
        if self.window > self.fft:
            raise ValueError(f"the window ({self.window}) is longer than the FFT ({self.fft})")
        if self.hop > self.window:
            raise ValueError(f"the hop ({self.hop}) is longer than the window ({self.window})")
        return self


class FrontEnd(MelSettings):
    """All that decides the features of a recording."""

    sample_rate: PositiveInt
    clip_seconds: Seconds
    window_step: PositiveInt = _USUAL_WINDOW_STEP  # clips start on multiples of this many hops

    @model_validator(mode="after")
    def _fits_the_audio(self) -> Self:
        if self.clip_samples < max(self.fft, self.step_samples):
            raise ValueError(f"a clip of {self.clip_seconds} s is shorter than the FFT or one score frame")
        narrowest_hertz = 2 * _slaney(self.sample_rate / 2) / (self.mel_bands + 1)
        if narrowest_hertz <= self.sample_rate / self.fft:
            raise ValueError(
                f"{self.mel_bands} mel bands are too many for an FFT of {self.fft}: some are empty"
            )
        return self

    def bands_within(self, bandwidth: float) -> int:
        """Count the mel filters that end within that share of the spectrum."""
        top = self.sample_rate / 2
        return max(1, math.floor(_slaney(bandwidth * top) / _slaney(top) * (self.mel_bands + 1)) - 1)

    @property
    def clip_samples(self) -> int:
        return round(self.clip_seconds * self.sample_rate)

    @property
    def clip_frames(self) -> int:
        return 1 + self.clip_samples // self.hop

    @property
    def clip_values(self) -> int:
        return self.clip_frames * self.mel_bands

    @property
    def step_samples(self) -> int:
        return self.window_step * self.hop


def require_one_band(mel_pooling: tuple[int, ...], mel_bands: int) -> None:
    if (product := math.prod(mel_pooling)) != mel_bands:
        raise ValueError(f"mel_pooling multiplies to {product}, not to the {mel_bands} mel bands")


class Resolution(MelSettings):
    # Of each block of the network. A score frame lasts as many hops as the product of `time_pooling`.
    time_pooling: tuple[PositiveInt, ...] = PAPER_TIME_POOLING
    mel_pooling: tuple[PositiveInt, ...] = ()

    @model_validator(mode="after")
    def _pools_to_one_band(self) -> Self:
        if self.mel_pooling:
            require_one_band(self.mel_pooling, self.mel_bands)
        return self

    def front_end(self, sample_rate: int, clip_seconds: float) -> FrontEnd:
        mel = self.model_dump(exclude={"time_pooling", "mel_pooling"})
        step = math.lcm(_USUAL_WINDOW_STEP, math.prod(self.time_pooling))
        return FrontEnd(**mel, sample_rate=sample_rate, clip_seconds=clip_seconds, window_step=step)
