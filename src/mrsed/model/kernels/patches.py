"""The first convolution is linear in the 3x3 patch around a pixel, so its output need never be stored."""

import torch
from torch import Tensor

from mrsed.model.kernels.algebra import Matrix, multiply
from mrsed.native.compiler import Thread, kernel
from mrsed.native.vectors import Array, Index, Value, loop, real

TAPS = 9
BORDER_FRAMES, BORDER_BANDS = 2, 3  # one band more than the patches need, as they are copied by fours
_ROW = 16  # a patch, a one, and zeros to fill a vector


def bordered(spectrograms: Tensor) -> Tensor:
    return torch.nn.functional.pad(spectrograms, (1, BORDER_BANDS - 1, 1, BORDER_FRAMES - 1)).contiguous()


def copy_patch(corner: Array, bands: Index, row: Array) -> None:
    """From a `bordered` spectrogram. A one follows the patch, for the bias."""
    for down in range(3):
        row[3 * down] = corner[down * (bands + BORDER_BANDS), 4]
    row[TAPS] = real(1)


@kernel
def _products(thread: Thread, x: Array, sums: Array, clips: Value, frames: Value, *, bands: int) -> None:
    rows = Matrix(thread.zeros(bands * _ROW), _ROW)
    for clip in thread.share(clips):
        out = Matrix(sums + clip * (TAPS + 1) * _ROW, _ROW)
        for frame in loop(frames):
            start = x + (clip * (frames + BORDER_FRAMES) + frame) * (bands + BORDER_BANDS)
            for band in loop(bands):
                copy_patch(start + band, bands, rows.at(band))
            multiply(rows.transposed(), rows, (TAPS + 1, bands, _ROW), out, plus=out)


def patch_moments(x: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and covariance of the patches of `bordered` spectrograms."""
    clips, frames, bands = len(x), x.shape[1] - BORDER_FRAMES, x.shape[2] - BORDER_BANDS
    sums = x.new_zeros(clips, TAPS + 1, _ROW)
    _products(x, sums, clips, frames, bands=bands)
    means = sums.sum(dim=0, dtype=torch.float64)[:, :TAPS] / (clips * frames * bands)
    return means[TAPS].float(), (means[:TAPS] - means[TAPS].outer(means[TAPS])).float()
