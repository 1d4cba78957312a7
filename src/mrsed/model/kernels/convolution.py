"""A convolution with the mean and variance of each channel, which batch norm needs."""

from typing import Any

import torch
from torch import Tensor

from mrsed.model.kernels import winograd
from mrsed.model.kernels.algebra import lanes_for
from mrsed.native.compiler import Thread, kernel
from mrsed.native.vectors import Array, Sum, Value, loop, zeros


@kernel
def _moments(
    thread: Thread,
    y: Array,
    sums: Array,
    clips: Value,
    frames: Value,
    row: Value,
    channels: Value,
    *,
    lanes: int,
) -> None:
    """Summing by frame, and then by clip, keeps the rounding small."""
    for clip in thread.share(clips):
        for frame in loop(frames):
            for channel in loop(channels, lanes):
                first, second = Sum(zeros(lanes)), Sum(zeros(lanes))
                for band in loop(row):
                    value = y[((clip * frames + frame) * row + band) * channels + channel, lanes]
                    first.add(value)
                    second.add(value * value)
                sums.add(2 * clip * channels + channel, first.value)
                sums.add((2 * clip + 1) * channels + channel, second.value)


@kernel
def _add_line(
    thread: Thread,
    dy: Array,
    y: Array,
    slope: Array,
    offset: Array,
    pixels: Value,
    channels: Value,
    *,
    lanes: int,
) -> None:
    for pixel in thread.share(pixels):
        for channel in loop(channels, lanes):
            place = pixel * channels + channel
            dy.add(place, y[place, lanes] * slope[channel, lanes] + offset[channel, lanes])


class MeasuredConvolution(torch.autograd.Function):
    """(x, weight) to (y, mean, variance). It overwrites the gradient of y, so y must have one consumer."""

    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        y = winograd.convolve(x, weight)
        clips, frames, bands, channels = y.shape
        sums = y.new_zeros(clips, 2, channels)
        _moments(y, sums, *y.shape, lanes=lanes_for(channels))
        mean, square = sums.sum(dim=0, dtype=torch.float64) / (clips * frames * bands)
        mean, variance = mean.float(), (square - mean.square()).clamp(min=0).float()
        context.save_for_backward(x, weight, y, mean)
        return y, mean, variance

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, dy: Tensor, d_mean: Tensor, d_variance: Tensor) -> tuple[Tensor, Tensor]:
        x, weight, y, mean = context.saved_tensors
        channels = y.shape[3]
        pixels = y.numel() // channels
        slope = d_variance * (2 / pixels)
        _add_line(dy, y, slope, d_mean / pixels - slope * mean, pixels, channels, lanes=lanes_for(channels))
        return winograd.input_gradient(dy, weight), winograd.weight_gradient(x, dy)
