"""Where in frequency a class lives, from a few of its examples."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mrsed.core.audio import read_excerpt, read_header

_EXAMPLES = 12
_LONGEST_SECONDS, _CONTEXT_SECONDS = 10.0, 1.0
_FRAME_SECONDS = 0.04
_BINS_A_BAND = 20  # 500 Hz
_FLOOR = 1e-6  # of the strongest band: codecs switch weaker ones on and off
_AUDIBLE_DB = 8
_TONE_WIDTH = 2 ** (2 / 12)


class Example(NamedTuple):
    path: Path
    onset: float
    offset: float
    is_timed: bool  # an event within a recording, and not a whole file


class Spectrum(NamedTuple):
    top_hertz: float  # a detector that stops below this misses the sound
    is_tone: bool
    bottom_hertz: float  # there is next to nothing of it below this


def _spectrum(example: Example) -> Spectrum:
    rate = read_header(example.path).sample_rate
    start = max(0, example.onset - _CONTEXT_SECONDS)
    end = min(example.offset, example.onset + _LONGEST_SECONDS)
    samples = read_excerpt(example.path, start, end + _CONTEXT_SECONDS - start, rate)
    length = round(_FRAME_SECONDS * rate)
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(samples, length // 2 + 1), length)[
        :: length // 2
    ]
    power = np.abs(np.fft.rfft(frames * np.hanning(length))) ** 2 + 1e-30
    first, last = (round(2 * (seconds - start) / _FRAME_SECONDS) for seconds in (example.onset, end))
    during = slice(min(first, len(power) - 1), last + 1)

    energy = power[during].sum(axis=0).cumsum()
    low, most, high = energy.searchsorted(np.multiply([0.1, 0.75, 0.9], energy[-1])) / _FRAME_SECONDS

    # A faint call holds little of the energy, but rises above its surroundings in its own bands.
    bands = np.add.reduceat(power, range(0, power.shape[1] - _BINS_A_BAND + 1, _BINS_A_BAND), axis=1)
    bands += _FLOOR * bands.max()
    level = bands[during].mean(axis=0) if example.is_timed else bands.max(axis=0)
    rise = 10 * np.log10(level / np.median(bands, axis=0))
    lowest_rising = np.argmax(rise >= rise.max() / 2) + 1 if rise.max() > _AUDIBLE_DB else 0
    rising_hertz = float(lowest_rising) * _BINS_A_BAND / _FRAME_SECONDS
    return Spectrum(max(most, rising_hertz), high <= low * _TONE_WIDTH, max(low, rising_hertz))


def class_spectrum(examples: Sequence[Example]) -> Spectrum:
    """The top covers three examples in four, the bottom is their median, and it is a tone if most are."""
    tops, tones, bottoms = zip(*map(_spectrum, examples[:: -(-len(examples) // _EXAMPLES)]), strict=True)
    return Spectrum(float(np.quantile(tops, 0.75)), 2 * sum(tones) > len(tones), float(np.median(bottoms)))
