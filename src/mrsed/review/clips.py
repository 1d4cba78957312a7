"""A stretch of a recording, as a picture and as a sound."""

import io
import math
from contextlib import suppress
from pathlib import Path

import numpy as np
import soundfile
import soxr
from PIL import Image

from mrsed.core.audio import Samples, stream_excerpt
from mrsed.errors import InputError

_COLUMNS = 1200
_COLOURS = [(8, 10, 24), (52, 22, 98), (142, 38, 118), (226, 78, 84), (252, 166, 92), (253, 250, 200)]
_PALETTE = np.transpose(
    [np.interp(np.linspace(0, 1, 256), np.linspace(0, 1, len(each)), each) for each in np.transpose(_COLOURS)]
)
_RANGE_DB = 35, 80  # at least, so that plain noise stays dark, and at most
_PLAYED_RATE = 48_000
_MAX_PLAYED_SECONDS = 120
_PEAK, _MAX_GAIN = 0.5, 100


def _read(path: Path, start: float, seconds: float, rate: int) -> Samples:
    """Read a stretch without its constant offset. Damage is passed over, as the search reported it."""
    blocks: list[Samples] = []
    with suppress(InputError):
        blocks.extend(stream_excerpt(path, start, seconds, rate))
    if not any(map(len, blocks)):
        raise InputError(f"{path}: cannot be read at {start:.1f} s")
    samples = np.concatenate(blocks)
    return samples - samples.mean()


def picture(path: Path, start: float, seconds: float, top: int) -> bytes:
    """Draw a PNG of the spectrogram from 0 to `top` hertz. Its edges are exactly those of the stretch."""
    count = max(2, round(seconds * 2 * top))
    samples = _read(path, start, seconds, 2 * top)[:count]
    # This length blurs time and frequency by about as many pixels.
    length = 1 << max(5, round(math.log2(2 * count) / 2))
    padded = np.zeros(count + length, np.float32)
    padded[length // 2 :][: len(samples)] = samples
    columns = max(_COLUMNS, 2 * count // length)  # no click may fall between two windows
    centres = ((np.arange(columns) + 0.5) * count / columns).astype(int)
    frames = np.lib.stride_tricks.sliding_window_view(padded, length)[centres]
    spectra = np.fft.rfft(frames * np.hanning(length).astype(np.float32), max(length, 512))
    decibels = 20 * np.log10(np.abs(spectra) + 1e-9)
    peak = decibels[:, decibels.shape[1] // 50 :].max()  # above the rumble of wind, which would dim the rest
    floor = max(np.quantile(decibels[::8], 0.3), peak - _RANGE_DB[1])
    levels = ((decibels - floor) / max(peak - floor, _RANGE_DB[0])).clip(0, 1)
    image = Image.fromarray((255 * levels.T[::-1]).astype(np.uint8))
    image.putpalette(_PALETTE.astype(np.uint8).tobytes())
    image.save(content := io.BytesIO(), "png", compress_level=0)
    return content.getvalue()


def sound(path: Path, start: float, seconds: float, rate: int, slowing: int) -> bytes:
    """Make a WAV file that is `slowing` times as slow and loud enough to hear. `rate` is the recording's."""
    samples = _read(path, start, min(seconds, _MAX_PLAYED_SECONDS / slowing), rate)
    samples = soxr.resample(samples, rate / slowing, _PLAYED_RATE)
    gain = _PEAK / np.abs(samples).max(initial=_PEAK / _MAX_GAIN)
    soundfile.write(content := io.BytesIO(), gain * samples, _PLAYED_RATE, "PCM_16", format="wav")
    return content.getvalue()
