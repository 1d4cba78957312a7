"""A convolution with the mean and variance of each channel, which batch norm needs, and its gradients."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from mrsed.model.kernels.algebra import Matrix, lanes_for, multiply, pack
from mrsed.model.kernels.patches import TAPS
from mrsed.model.kernels.winograd import TILES_AT_ONCE, Form, Tiling, parts, transform
from mrsed.native.compiler import Thread, kernel, thread_count
from mrsed.native.vectors import Array, loop, total


@kernel
def _filters(thread: Thread, weight: Array, filters: Array, *, form: Form, reverse: bool) -> None:
    """Transforms weights that are (outputs, 3, 3, inputs), or in `reverse` (inputs, 3, 3, outputs)."""
    inputs, outputs, size = form.inputs, form.outputs, form.inputs * form.outputs
    taps = thread.scratch(TAPS * size)
    for _ in thread.share(1):
        for tap in loop(TAPS):
            if reverse:
                matrix = Matrix(weight + (TAPS - 1 - tap) * outputs, TAPS * outputs)
            else:
                matrix = Matrix(weight + tap * inputs, TAPS * inputs).transposed()
            pack(matrix, inputs, outputs, taps + tap * size)
        points = parts(filters, form.points, form.filter_step)
        transform(form.tables("filters"), parts(taps, TAPS, size), points, size)


@kernel
def _convolve(thread: Thread, *arguments: Any, form: Form, measures: bool) -> None:
    """Each run has its own `moments`: the sum of each channel, and that of its square."""
    x, filters, y, moments, *size = arguments
    tiling, inputs, outputs = Tiling(thread, size, form), form.inputs, form.outputs
    for run in thread.share(form.runs(size)):
        tiling.read_inputs(run, x)
        for point, before, after in tiling.matrices():
            right = filters + point * form.filter_step
            upcoming = [tiling.upcoming(run, point, x, inputs), tiling.upcoming(run - 1, point, y, outputs)]
            multiply(before, right, (TILES_AT_ONCE, inputs, outputs), after, upcoming=upcoming)
        for tile, points in tiling.outputs(run):
            transform(form.tables("outputs"), points, tiling.pixels(tile, y, outputs, written=True), outputs)
            if measures:
                pixels, lanes = tiling.pixels(tile, y, outputs), lanes_for(outputs)
                for channel in loop(outputs, lanes):
                    values = [pixel[channel, lanes] for pixel in pixels]
                    moments.add(2 * run * outputs + channel, total(values))
                    moments.add((2 * run + 1) * outputs + channel, total([each * each for each in values]))


@kernel
def _correlate(thread: Thread, *arguments: Any, form: Form) -> None:
    """Adds `slope * y + offset` to `dy`, and then gives each thread's share of the weights' gradient."""
    x, y, dy, slope, offset, d_weight, *size = arguments
    tiling, inputs, outputs = Tiling(thread, size, form), form.inputs, form.outputs
    lanes, step = lanes_for(outputs), form.filter_step
    sums = thread.zeros(form.points * step)
    for run in thread.share(form.runs(size)):
        tiling.read_inputs(run, x)
        for tile, points in tiling.outputs(run):
            values = tiling.pixels(tile, y, outputs)
            gradients = tiling.pixels(tile, dy, outputs, written=True)
            for channel in loop(outputs, lanes):
                factor, term = slope[channel, lanes], offset[channel, lanes]
                for value, gradient in zip(values, gradients, strict=True):
                    gradient.add(channel, value[channel, lanes] * factor + term)
            transform(
                form.tables("outputs", transposed=True), tiling.pixels(tile, dy, outputs), points, outputs
            )
        for point, before, after in tiling.matrices():
            out, images = Matrix(sums + point * step, outputs), [(x, inputs), (y, outputs), (dy, outputs)]
            upcoming = [tiling.upcoming(run, point, *image) for image in images]
            multiply(before.transposed(), after, (inputs, TILES_AT_ONCE, outputs), out, out, upcoming)
    taps = parts(d_weight + thread.number * TAPS * inputs * outputs, TAPS, inputs * outputs)
    transform(form.tables("filters", transposed=True), parts(sums, form.points, step), taps, inputs * outputs)


def convolve(
    x: Tensor, weight: Tensor, measures: bool = False, reverse: bool = False
) -> tuple[Tensor, Tensor]:
    """Computes `conv2d` with a padding of one and no bias, or in `reverse` `conv_transpose2d`.

    If it `measures`, the second result holds sums of each channel and of its square, as (parts, 2, channels).
    """
    form, size = Form.of(x, weight.shape[1 if reverse else 0]), x.shape[:3]
    filters = x.new_empty(form.points, form.filter_step)
    _filters(weight.permute(0, 2, 3, 1).contiguous(), filters, form=form, reverse=reverse)
    y = x.new_empty(*size, form.outputs)
    moments = x.new_zeros(form.runs(size) if measures else 0, 2, form.outputs)
    _convolve(x, filters, y, moments, *size, form=form, measures=measures)
    return y, moments


class MeasuredConvolution(torch.autograd.Function):
    """Gives y, its mean and its variance. The gradient of y is overwritten, so y must have one consumer."""

    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        y, sums = convolve(x, weight, measures=True)
        mean, square = sums.numpy().sum(axis=0, dtype=float) / y.shape[:3].numel()
        moments = np.array([mean, (square - mean**2).clip(min=0)], np.float32)
        mean, variance = map(torch.from_numpy, moments)
        context.save_for_backward(x, weight, y, mean)
        return y, mean, variance

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, dy: Tensor, d_mean: Tensor, d_variance: Tensor) -> tuple[Tensor, Tensor]:
        x, weight, y, mean = context.saved_tensors
        form, pixels = Form.of(x, len(weight)), y.shape[:3].numel()
        slope = d_variance * (2 / pixels)
        offset = (d_mean / pixels).addcmul_(slope, mean, value=-1)
        shares = x.new_empty(thread_count(), 3, 3, form.inputs, form.outputs)
        _correlate(x, y, dy, slope, offset, shares, *x.shape[:3], form=form)
        return convolve(dy, weight, reverse=True)[0], shares.sum(dim=0).permute(3, 2, 0, 1)
