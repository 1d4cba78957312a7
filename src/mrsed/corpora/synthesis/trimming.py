"""Finds where an isolated sound lies in its file. What surrounds it must not be labelled as the sound."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mrsed.core.audio import Samples

_SILENCE_DB = -50  # under the peak
_FRAME, _HOP, _BANDS = 128, 64, 8  # in samples, so that frames suit the bandwidth
_QUIET_SHARE = 0.2  # of the frames, which give each frequency's floor
_CLEAR_DB, _EDGE_DB = 10, 6  # above the floor
_STEADY_DB, _LEAST_NOISE_SECONDS, _LEAST_NOISE_SHARE = 2, 0.1, 0.3


def without_silence(samples: Samples, peak: float) -> slice:
    [loud] = np.nonzero(np.abs(samples) >= peak * 10 ** (_SILENCE_DB / 20))
    return slice(loud[0], loud[-1] + 1) if len(loud) else slice(0, 0)


def _is_noise(rise: Samples, sample_rate: int) -> bool:
    """Whether these frames stay level for a while, as noise does and a sound that dies away does not."""
    if len(rise) * _HOP < max(_LEAST_NOISE_SECONDS * sample_rate, 3 * _FRAME):
        return False
    thirds = [np.median(each.mean(axis=1)) for each in np.array_split(rise, 3)]
    return bool(10 * np.log10(max(thirds) / min(thirds)) < _STEADY_DB)


def _above_the_floor(samples: Samples, sample_rate: int) -> slice:
    """Where the sound rises above the noise around it, or all of it if there is little such noise."""
    if len(samples) < _FRAME:
        return slice(0, len(samples))
    # Whole frames are repeated at the ends. Padding the samples would make a click in a steady tone.
    frames = np.pad(sliding_window_view(samples, _FRAME)[::_HOP], ((1, 1), (0, 0)), "edge")
    power = np.abs(np.fft.rfft(frames * np.hanning(_FRAME).astype(np.float32))[:, 1:]) ** 2
    power += power.max() * 1e-9 + np.float32(1e-30)
    # Noise's power at one frequency is exponentially distributed, so a low quantile gives its mean.
    floor = np.quantile(power, _QUIET_SHARE, axis=0) / -np.log(1 - _QUIET_SHARE)
    rise = (power / floor).reshape(len(power), _BANDS, -1).mean(axis=2)
    decibels = 10 * np.log10(rise.max(axis=1))
    [clear] = np.nonzero(decibels > _CLEAR_DB)
    if not len(clear):
        return slice(0, len(samples))
    [quiet] = np.nonzero(decibels < _EDGE_DB)
    first = quiet[quiet < clear[0]].max(initial=-1) + 1
    last = quiet[quiet > clear[-1]].min(initial=len(rise)) - 1
    start = first * _HOP if _is_noise(rise[:first], sample_rate) else 0
    end = max(last, first + 1) * _HOP if _is_noise(rise[last + 1 :], sample_rate) else len(samples)
    is_padded = end - start <= (1 - _LEAST_NOISE_SHARE) * len(samples)
    return slice(start, end) if is_padded else slice(0, len(samples))


def sounding_span(samples: Samples, sample_rate: int) -> slice:
    """Where the sound lies, without the silence and steady noise at its ends. A steady sound stays whole."""
    outer = without_silence(samples, float(np.abs(samples).max()))
    inner = _above_the_floor(samples[outer], sample_rate)
    return slice(int(outer.start + inner.start), int(outer.start + inner.stop))


def silent_seconds(samples: Samples, sample_rate: int) -> float:
    """The length of the silence at the two ends together."""
    return (len(samples) - len(samples[without_silence(samples, float(np.abs(samples).max()))])) / sample_rate


def pieces(samples: Samples, longest: int) -> Iterator[Samples]:
    """Drops the silence at each end and cuts up a long sound, since a scene plays one from its start."""
    if not samples.any():
        return
    peak = float(np.abs(samples).max())
    whole = samples[without_silence(samples, peak)]
    for piece in np.array_split(whole, max(1, math.ceil(len(whole) / longest))):
        if len(sounding := piece[without_silence(piece, peak)]):
            yield sounding / peak * 0.9
