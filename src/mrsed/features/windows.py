"""Cuts a recording of any length into the clips that a model hears, and joins their scores again.

Windows start on score frames, so their scores line up with no interpolation.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from mrsed.core.audio import Samples
from mrsed.features.settings import FrontEnd


class Window(NamedTuple):
    first_frame: int  # of the recording's score frames
    samples: Samples


def _stride(front_end: FrontEnd) -> int:
    return max(1, int(front_end.clip_samples * (1 - front_end.window_overlap)) // front_end.samples_per_score)


def first_frames(sample_count: int, front_end: FrontEnd) -> list[int]:
    """Where each window starts. The last is moved back to end with the audio, rather than padded."""
    last = max(0, sample_count - front_end.clip_samples) // front_end.samples_per_score
    return [*range(0, last, _stride(front_end)), last]


class WindowCutter:
    """Takes a recording block by block, and gives the windows of `first_frames` as they fill."""

    def __init__(self, front_end: FrontEnd) -> None:
        self.front_end = front_end
        self.sample_count = 0
        self._windows_cut = 0
        self._held = np.empty(0, np.float32)  # the latest samples

    def _cut(self, first_frame: int) -> Window:
        length = self.front_end.clip_samples
        start = first_frame * self.front_end.samples_per_score - (self.sample_count - len(self._held))
        samples = self._held[start : start + length]
        self._windows_cut += 1
        return Window(
            first_frame, samples if len(samples) == length else np.pad(samples, (0, length - len(samples)))
        )

    def push(self, block: Samples) -> list[Window]:
        length, step = self.front_end.clip_samples, self.front_end.samples_per_score
        self._held = np.concatenate([self._held[-(length + step) :], block])
        self.sample_count += len(block)
        stride = _stride(self.front_end)
        last_full = (self.sample_count - length) // step
        return [self._cut(frame) for frame in range(self._windows_cut * stride, last_full + 1, stride)]

    def finish(self) -> list[Window]:
        remaining = first_frames(self.sample_count, self.front_end)[self._windows_cut :]
        return [self._cut(frame) for frame in remaining]


def join_windows(
    scores: Sequence[npt.NDArray[np.float32]], starts: Sequence[int], frame_count: int
) -> npt.NDArray[np.float32]:
    """(frame_count, classes) from each window's (frames, classes), trusting a window most in its middle."""
    length, classes = scores[0].shape
    if len(scores) == 1:
        joined = scores[0]
    else:
        taper = np.minimum(np.arange(1, length + 1), np.arange(length, 0, -1)).astype(np.float32)[:, None]
        joined = np.zeros((starts[-1] + length, classes), np.float32)
        weights = np.zeros((len(joined), 1), np.float32)
        for window, start in zip(scores, starts, strict=True):
            joined[start : start + length] += taper * window
            weights[start : start + length] += taper
        joined /= weights
    # Pooling drops the frames that do not fill a score frame, so the last score is held.
    return joined[np.minimum(np.arange(frame_count), len(joined) - 1)]
