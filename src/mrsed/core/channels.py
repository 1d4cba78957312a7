"""From several channels to one, in which they do not cancel."""

import numpy as np
import numpy.typing as npt
from numpy.fft import rfft

from mrsed.core.tracks.track import Block, Samples

_STRETCH_SECONDS = 0.25
_LONGEST_STRETCH = 1 << 16  # frames; decoders' blocks are multiples, so all cut a sound in the same places
_CANCELLED = 0.25  # of the power that unrelated channels would add up to
_CANCELLED_BAND = 0.01  # of the power that the channels would add up to in phase
_GLIMPSES, _GLIMPSED_SHARE = 4, 1 / 16  # the spectra of each stretch, and how much of it they cover
_FADE_SECONDS = 0.005
_MEAN = -1


def stretch_frames(rate: float) -> int:
    return min(1 << round(np.log2(max(1, rate * _STRETCH_SECONDS))), _LONGEST_STRETCH)


def _hides_a_sound(stretches: Samples) -> npt.NDArray[np.bool_]:
    """Tell whether most of what the mean loses is at frequencies where it keeps next to nothing.

    A louder sound in phase loses nothing, so it does not count. A few short spectra keep this quick.
    """
    count, frames, channels = stretches.shape
    if (size := int(frames * _GLIMPSED_SHARE / _GLIMPSES)) < 16:
        return np.zeros(count, bool)
    parts = stretches[:, : frames - frames % _GLIMPSES].reshape(count, _GLIMPSES, -1, channels)[:, :, :size]
    tapered = np.multiply(parts.transpose(3, 1, 0, 2), np.hanning(size).astype(np.float32), order="C")
    spectra = rfft(tapered)[..., 2:]  # the lowest hold offsets and rumble
    in_phase = channels * (abs(spectra) ** 2).sum(axis=(0, 1))
    kept = (abs(spectra.sum(axis=0)) ** 2).sum(axis=0)
    lost = abs(in_phase - kept)
    return np.asarray(np.vecdot(lost, kept < _CANCELLED_BAND * in_phase) > lost.sum(axis=1) / 2)


def _choices(stretches: Samples, means: Samples) -> list[int]:
    """Choose `_MEAN` for each stretch, or a strong channel if the mean has lost most of the sound."""
    count, frames, channels = stretches.shape
    offsets = np.ones(frames, np.float32) @ stretches / frames  # which are no sound, and may be opposed
    flat = stretches.reshape(count, -1)
    total = np.vecdot(flat, flat) / frames
    apart = total - np.vecdot(offsets, offsets)
    together = channels**2 * (np.vecdot(means, means) / frames - offsets.mean(axis=1) ** 2)
    choices = [_MEAN] * count
    cancels = together + 1e-4 * total < _CANCELLED * apart  # allowing for rounding
    for index in np.flatnonzero(cancels | _hides_a_sound(stretches)):
        powers = stretches[index].var(axis=0)
        choices[index] = int(np.argmax(powers >= powers.max() / 2))  # the same one while they are alike
    return choices


class Mixer:
    """Averages the channels, but takes one of them alone wherever they cancel each other."""

    def __init__(self) -> None:
        self._choice: int | None = None

    def mix(self, block: Block) -> Samples:
        samples, rate = block
        frames, channels = samples.shape
        if channels == 1:
            return samples[:, 0]
        mono = samples @ np.full(channels, 1 / channels, np.float32)
        length = min(stretch_frames(rate), frames)
        whole = frames - frames % length
        choices = _choices(samples[:whole].reshape(-1, length, channels), mono[:whole].reshape(-1, length))
        if frames < rate * _FADE_SECONDS and self._choice is not None:
            choices = [self._choice]  # too few samples to judge by
        elif whole < frames:
            choices += _choices(samples[None, -length:], mono[None, -length:])
        for first, choice in zip(range(0, frames, length), choices, strict=True):
            previous, self._choice = choice if self._choice is None else self._choice, choice
            if (previous, choice) != (_MEAN, _MEAN):
                part = mono[first : first + length]
                old, new = (
                    samples[first : first + length, each] if _MEAN < each < channels else part
                    for each in (previous, choice)
                )
                part[:] = new + (old - new) * np.maximum(0, 1 - np.arange(len(part)) / (rate * _FADE_SECONDS))
        return mono
