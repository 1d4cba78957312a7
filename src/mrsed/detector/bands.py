"""The band of frequencies that an event fills: where it is louder than the sound around it."""

from collections.abc import Iterable

import numpy as np
import numpy.typing as npt
from numpy.lib.stride_tricks import sliding_window_view

from mrsed.core.audio import Samples
from mrsed.detector.clips import cut_clips

_MARGIN_SECONDS = 1.0
_LONGEST_SECONDS = 30  # of an event that are measured
_FRAME_SECONDS = 0.024
_QUIET = 0.3  # the quantile that stands for the background, which other calls nearby then hardly raise
_DEVIATIONS = 2  # by which a frequency must rise above the background
_EVIDENCE = 8  # further deviations, summed over a run of such frequencies, which chance seldom gives
_TAIL = 0.005  # of the energy, which is left out at either end
_FEWEST_FRAMES = 8
_TINY = 1e-20  # for digital silence


def _powers(samples: Samples, length: int) -> npt.NDArray[np.float32]:
    """Return a power spectrogram as (frames, frequencies)."""
    if len(samples) < length:
        return np.empty((0, length // 2 + 1), np.float32)
    frames = sliding_window_view(samples, length)[:: length // 2]
    return np.abs(np.fft.rfft(frames * np.hanning(length).astype(np.float32))) ** 2


def _band(before: Samples, event: Samples, after: Samples, rate: int, top: float) -> tuple[float, float]:
    """Return the event's lowest and highest frequency, or 0 and `top` if nothing stands out."""
    length = 1 << max(5, int(np.log2(max(1, min(_FRAME_SECONDS * rate * 2**0.5, len(event) / 2)))))
    bins, step = int(top / rate * length) + 1, rate / length
    during = _powers(event, length)[:, :bins]
    around = np.vstack([_powers(before, length), _powers(after, length)])[:, :bins]
    if not len(during) or len(around) < _FEWEST_FRAMES:
        return 0, top
    # The power of noise is exponentially distributed, which gives its mean and the spread of both estimates.
    scale = -np.log(1 - _QUIET)
    background = np.quantile(around, _QUIET, axis=0) / scale
    spread = np.sqrt(1 / len(during) + _QUIET / (1 - _QUIET) / scale**2 / len(around))
    power = during.mean(axis=0)
    excess = np.maximum(0, np.log((power + _TINY) / (background + _TINY)) / spread - _DEVIATIONS)
    run = np.cumsum(excess == 0)
    stands_out = (excess > 0) & (np.bincount(run, excess)[run] > _EVIDENCE)
    energy = np.cumsum(np.where(stands_out, power - background, 0))
    if not energy[-1]:
        return 0, top
    low, high = np.searchsorted(energy, [_TAIL * energy[-1], (1 - _TAIL) * energy[-1]])
    return max(0, (low - 1) * step), min(top, (high + 1) * step)


def event_bands(
    blocks: Iterable[Samples], rate: int, spans: npt.NDArray[np.float64], top: float
) -> npt.NDArray[np.float64]:
    """Return (events, 2) in hertz. The `spans` are the events' onsets and offsets, in order of onset."""
    bands, top = np.zeros((len(spans), 2)), min(top, rate / 2)
    bands[:, 1] = top
    measured = [(onset, min(offset, onset + _LONGEST_SECONDS)) for onset, offset in spans]
    for index, samples in cut_clips(blocks, rate, measured, _MARGIN_SECONDS):
        onset, offset = measured[index]
        start = max(0, onset - _MARGIN_SECONDS)
        before, event, after = np.split(samples, [round((each - start) * rate) for each in (onset, offset)])
        bands[index] = _band(before, event, after if offset == spans[index, 1] else after[:0], rate, top)
    return bands
