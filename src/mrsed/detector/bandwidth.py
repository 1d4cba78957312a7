"""Whether a recording lacks frequencies that a detector's classes need."""

from collections.abc import Mapping

import numpy as np

from mrsed.core.audio import Samples
from mrsed.errors import some

_FFT, _FRAMES = 256, 32
_CLIFF_DB, _CLIFF_WIDTH = 25, 1.2  # no natural spectrum falls so far within that ratio of frequencies
_LOWEST_BIN = 16
_TRUSTED_BINS = int(0.92 * _FFT / 2)  # above these lies the cliff of our own resampling


def upper_limit(samples: Samples, sample_rate: int) -> float:
    """Find the frequency at which the spectrum falls off for good, as it does after a lower sample rate."""
    if len(samples) < _FFT:
        return sample_rate / 2
    frames = samples[np.linspace(0, len(samples) - _FFT, _FRAMES, dtype=int)[:, None] + np.arange(_FFT)]
    power = np.median(np.abs(np.fft.rfft(frames * np.blackman(_FFT))) ** 2, axis=0)
    levels = 10 * np.log10(power[:_TRUSTED_BINS] + 1e-30)
    loudest_above = np.maximum.accumulate(levels[::-1])[::-1]
    bins = np.arange(_LOWEST_BIN, int(len(levels) / _CLIFF_WIDTH))
    floor = levels[np.stack([bins, bins * 3 // 4, bins // 2])].min(axis=0)  # a steady tone is no cliff
    cliffs = bins[floor - loudest_above[(bins * _CLIFF_WIDTH).astype(int)] > _CLIFF_DB]
    return float(cliffs[-1] if len(cliffs) else _FFT / 2) * sample_rate / _FFT


def lacking_band(samples: Samples, sample_rate: int, needs_hertz: Mapping[str, float]) -> str:
    """Describe what a recording that starts with those samples lacks, or return an empty text."""
    if not needs_hertz or (limit := upper_limit(samples, sample_rate)) >= sample_rate / 2:
        return ""
    if not (names := [name for name, hertz in needs_hertz.items() if hertz > limit]):
        return ""
    return f"has no sound above about {limit / 1000:.0f} kHz, where much of {some(names)} lies"
