"""The first convolution is linear in the 3x3 patch around a pixel, so its output need never be stored."""

import torch
from torch import Tensor

from mrsed.model.kernels.algebra import lanes_for
from mrsed.native.compiler import Thread, kernel
from mrsed.native.vectors import Array, Index, Sum, Value, loop, minimum, real, zeros

TAPS = 9
BORDER_FRAMES, BORDER_BANDS = 2, 3  # one band more than the patches need, as they are copied by fours
_FRAMES_AT_ONCE = 16  # short sums keep the rounding small, and their frames stay in the cache


def bordered(spectrograms: Tensor) -> Tensor:
    return torch.nn.functional.pad(spectrograms, (1, BORDER_BANDS - 1, 1, BORDER_FRAMES - 1)).contiguous()


def copy_patch(corner: Array, bands: Index, row: Array) -> None:
    """Copies a patch of a `bordered` spectrogram, and puts a one after it."""
    for down in range(3):
        row[3 * down] = corner[down * (bands + BORDER_BANDS), 4]
    row[TAPS] = real(1)


@kernel
def _products(thread: Thread, x: Array, sums: Array, clips: Value, frames: Value, *, bands: int) -> None:
    """For each clip, sums the products of each tap with itself, with the later taps and with one."""
    lanes, step = lanes_for(bands), bands + BORDER_BANDS
    for clip in thread.share(clips):
        for first in loop(frames, _FRAMES_AT_ONCE):
            for tap in range(TAPS):
                totals = [Sum(zeros(lanes)) for _ in range(tap, TAPS + 1)]
                for frame in loop(minimum(first + _FRAMES_AT_ONCE, frames), start=first):
                    for band in loop(bands, lanes):
                        corner = x + (clip * (frames + BORDER_FRAMES) + frame) * step + band
                        taps = [corner[each // 3 * step + each % 3, lanes] for each in range(tap, TAPS)]
                        for total, other in zip(totals, taps, strict=False):
                            total.add(taps[0] * other)
                        totals[-1].add(taps[0])
                for column, total in enumerate(totals, tap):
                    sums.add(((clip * TAPS + tap) * (TAPS + 1) + column) * lanes, total.value)


def patch_moments(x: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the mean and covariance of the patches of `bordered` spectrograms."""
    clips, frames, bands = len(x), x.shape[1] - BORDER_FRAMES, x.shape[2] - BORDER_BANDS
    sums = x.new_zeros(clips, TAPS, TAPS + 1, lanes_for(bands))
    _products(x, sums, clips, frames, bands=bands)
    means = sums.sum(dim=(0, 3), dtype=torch.float64) / (clips * frames * bands)
    mean, upper = means[:, TAPS], means[:, :TAPS]
    return mean.float(), (upper + upper.triu(1).T - mean.outer(mean)).float()
