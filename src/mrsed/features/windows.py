"""Cuts a recording of any length into the clips that a model hears, and joins their scores again.

Windows start on multiples of `window_step` hops, and so on score frames: their scores line up exactly.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from mrsed.core.audio import Samples
from mrsed.features.settings import FrontEnd


class Window(NamedTuple):
    start: int  # in hops
    samples: Samples


def _hops_within(samples: int, front_end: FrontEnd) -> int:
    """Counts the hops, rounded down to where a window may start."""
    return samples // front_end.step_samples * front_end.window_step


def window_stride(front_end: FrontEnd) -> int:
    """Returns the hops from the start of one window to that of the next."""
    unshared = int(front_end.clip_samples * (1 - front_end.window_overlap))
    return max(front_end.window_step, _hops_within(unshared, front_end))


def last_start(sample_count: Any, front_end: FrontEnd) -> Any:
    """Returns the hop at which the last window starts. It is moved back to end with the audio, not padded.

    The count is a tensor while the ONNX export traces this, so nothing may branch on it.
    """
    excess = sample_count - front_end.clip_samples
    return _hops_within(excess * (excess > 0), front_end)


def window_starts(sample_count: int, front_end: FrontEnd) -> list[int]:
    """Returns the hop at which each window starts."""
    last = last_start(sample_count, front_end)
    return [*range(0, last, window_stride(front_end)), last]


def window_taper(frames: int) -> npt.NDArray[np.float32]:
    """The weight of each of a window's frames, as a column. A window is trusted most in its middle."""
    return np.minimum(np.arange(1, frames + 1), np.arange(frames, 0, -1)).astype(np.float32)[:, None]


class WindowCutter:
    """Takes a recording block by block, and gives the windows of `window_starts` as they fill."""

    def __init__(self, front_end: FrontEnd) -> None:
        self.front_end = front_end
        self.sample_count = 0
        self._windows_cut = 0
        self._held = np.empty(0, np.float32)  # the latest samples

    def _cut(self, start: int) -> Window:
        length = self.front_end.clip_samples
        first = start * self.front_end.hop - (self.sample_count - len(self._held))
        samples = self._held[first : first + length]
        self._windows_cut += 1
        if missing := length - len(samples):
            # A step from the offset down to zero would be heard as a click.
            rest = samples.mean() if self.front_end.remove_offset and len(samples) else 0
            samples = np.pad(samples, (0, missing), constant_values=rest)
        return Window(start, samples)

    def push(self, block: Samples) -> list[Window]:
        length, stride = self.front_end.clip_samples, window_stride(self.front_end)
        if len(block):
            self._held = np.concatenate([self._held[-(length + self.front_end.step_samples) :], block])
        self.sample_count += len(block)
        last_full = _hops_within(self.sample_count - length, self.front_end)
        return [self._cut(start) for start in range(self._windows_cut * stride, last_full + 1, stride)]

    def finish(self) -> list[Window]:
        remaining = window_starts(self.sample_count, self.front_end)[self._windows_cut :]
        return [self._cut(start) for start in remaining]


def join_windows(
    scores: Sequence[npt.NDArray[np.float32]], starts: Sequence[int], frame_count: int
) -> npt.NDArray[np.float32]:
    """Makes (frame_count, classes) from each window's (frames, classes), as a mean weighted by the taper.

    The `starts` are counted in score frames.
    """
    length, classes = scores[0].shape
    if len(scores) == 1:
        joined = scores[0]
    else:
        taper = window_taper(length)
        joined = np.zeros((starts[-1] + length, classes), np.float32)
        weights = np.zeros((len(joined), 1), np.float32)
        for window, start in zip(scores, starts, strict=True):
            joined[start : start + length] += taper * window
            weights[start : start + length] += taper
        joined /= weights
    # Pooling drops the frames that do not fill a score frame, so the last score is held.
    return joined[np.minimum(np.arange(frame_count), len(joined) - 1)]
