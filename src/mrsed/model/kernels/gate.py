"""Batch norm, gate, dropout and pooling in one pass, a few pooling cells at a time.

Each pixel becomes a row of a small matrix, which is multiplied by the weights. The row holds the normalised
channels, and the product is the gate's linear map. In the first block the row holds a patch, and the
product is the normalised channels followed by their linear map. A one ends each row, for the bias's gradient.
The backward pass computes all this again, which is quicker than fetching it from memory.
"""

import math
from collections.abc import Iterator
from functools import reduce
from typing import Any, NamedTuple

import torch
from torch import Tensor

from mrsed.model.kernels.algebra import Matrix, lanes_for, multiply, pack, sigmoid
from mrsed.model.kernels.patches import BORDER_BANDS, BORDER_FRAMES, TAPS, copy_patch
from mrsed.native.compiler import Thread, kernel, thread_count
from mrsed.native.vectors import (
    INTEGER,
    LINE,
    Array,
    Sum,
    Value,
    loop,
    maximum,
    minimum,
    real,
    total,
    where,
    zeros,
)

_PIXELS_AT_ONCE = 96


class Form(NamedTuple):
    """What a block's kernels are compiled for."""

    channels: int
    pool: tuple[int, int]
    max_pooling: bool
    kept: float  # the share of units that dropout leaves
    patches: bool  # the input is `bordered` spectrograms, and not a convolution's output


class _Cells:
    """What both passes compute, from the tensors of `GateAndPool` and the clips, frames and bands."""

    def __init__(self, thread: Thread, form: Form, *arguments: Any) -> None:
        self.x, self.scale, self._shift, self.weights, self._bias, self._dropped, *self._size = arguments
        self._thread, self._form, self.lanes = thread, form, lanes_for(form.channels)
        self.area = math.prod(form.pool)
        self._most = max(1, _PIXELS_AT_ONCE // self.area)
        self.rows, self.depth = self._most * self.area, TAPS if form.patches else form.channels
        self.columns = 2 * form.channels if form.patches else form.channels
        self.inputs, self._products = self.matrix(self.depth), self.matrix(self.columns)
        self._packed = thread.scratch(self.depth * self.columns)
        pack(Matrix(self.weights, self.depth).transposed(), self.depth, self.columns, self._packed)
        self.factor = 1 / form.kept / (1 if form.max_pooling else self.area)
        corners = thread.scratch(2 * self._most)
        self._corners = Array(corners.start, INTEGER, corners.bounds)

    def matrix(self, columns: int) -> Matrix:
        step = columns // LINE * LINE + LINE  # whole cache lines, with room for the one
        return Matrix(self._thread.zeros(self.rows * step), step)

    def pixels(self, cell: Value) -> Iterator[tuple[Value, Value]]:
        """Yields the row in the matrices and the place in the image of each of the cell's pixels."""
        corner, width = self._corners[cell], self._form.pool[1]
        for number in range(self.area):
            place = corner + number // width * self._size[2] + number % width
            yield cell * self.area + number, place * self._form.channels

    def upcoming(self, image: Array) -> tuple[Array, int]:
        """Returns a run's worth of pixels, from so far ahead that the next run finds all of its own."""
        lead = self.rows + self._form.pool[0] * self._size[2]
        return image + (self._corners[0] + lead) * self._form.channels, self.rows * self._form.channels

    def runs(self, pooled: Array) -> Iterator[tuple[Value, Value]]:
        """Loops over the first cell and the length of each run, with its matrices filled."""
        (clips, frames, bands), (height, width) = self._size, self._form.pool
        down, across = frames // height, bands // width
        cells = clips * down * across
        for run in self._thread.share((cells + self._most - 1) // self._most):
            first = run * self._most
            count, row = minimum(cells - first, self._most), first // across
            clip, frame, band = Sum(row // down), Sum(row % down * height), Sum(first % across * width)
            for cell in loop(count):
                self._gather(cell, clip.value, frame.value, band.value)
                clip.add(frame.count(band.count(width, across * width) * height, down * height))
            length = self._most * self._form.channels
            upcoming = [(pooled + (run + 1) * length, length)]
            if not self._form.patches:
                upcoming.append(self.upcoming(self.x))
            shape, bias = (self.rows, self.depth, self.columns), Matrix(self._bias, 0)
            multiply(self.inputs, self._packed, shape, self._products, bias, upcoming)
            yield first, count

    def _gather(self, cell: Value, clip: Value, frame: Value, band: Value) -> None:
        (_, frames, bands), channels, width = self._size, self._form.channels, self._form.pool[1]
        self._corners[cell] = (clip * frames + frame) * bands + band
        for number, (row, place) in enumerate(self.pixels(cell)):
            target = self.inputs.at(row)
            if self._form.patches:
                line = clip * (frames + BORDER_FRAMES) + frame + number // width
                copy_patch(self.x + line * (bands + BORDER_BANDS) + band + number % width, bands, target)
                continue
            for channel in loop(channels, self.lanes):
                scale, shift = self.scale[channel, self.lanes], self._shift[channel, self.lanes]
                target[channel] = self.x[place + channel, self.lanes] * scale + shift
            target[channels] = real(1)

    def units(self, cell: Value, channel: Value) -> Iterator[tuple[Value, Value]]:
        """Yields the linear map and the opening of the gate, at each of a cell's pixels."""
        normalised = self._products if self._form.patches else self.inputs
        for row, place in self.pixels(cell):
            opening = sigmoid(normalised.at(row)[channel, self.lanes])
            if self._form.kept < 1:
                opening = where(self._dropped.bits(place + channel, self.lanes), 0, opening)
            yield self._products.at(row, self.columns - self._form.channels)[channel, self.lanes], opening


@kernel
def _forward(thread: Thread, out: Array, *arguments: Any, form: Form) -> None:
    cells = _Cells(thread, form, *arguments)
    for first, count in cells.runs(out):
        for cell in loop(count):
            for channel in loop(form.channels, cells.lanes):
                gated = [linear * opening for linear, opening in cells.units(cell, channel)]
                pooled = reduce(maximum, gated) if form.max_pooling else total(gated)
                out[(first + cell) * form.channels + channel] = pooled * cells.factor


def _to_the_first_largest(gradient: Value, values: list[Value]) -> Iterator[Value]:
    largest = reduce(maximum, values)
    for value in values:
        yield where(value >= largest, gradient, 0)
        gradient = where(value >= largest, 0, gradient)


@kernel
def _backward(thread: Thread, d_out: Array, dx: Array, sums: Array, *rest: Any, form: Form) -> None:
    """Each thread adds to its own `sums`: the rows of the weights' transpose, then bias, scale and shift."""
    cells, channels = _Cells(thread, form, *rest), form.channels
    lanes, d_normalised = cells.lanes, cells.matrix(2 * channels)
    d_linear = d_normalised.corner(0, channels)
    own = Matrix(sums + thread.number * (cells.depth + 3) * cells.columns, cells.columns)
    if not form.patches:
        back = pack(Matrix(cells.weights, channels), channels, channels, thread.scratch(channels * channels))
    for first, count in cells.runs(d_out):
        for cell in loop(count):
            for channel in loop(channels, lanes):
                units = list(cells.units(cell, channel))
                shares = [d_out[(first + cell) * channels + channel, lanes] * cells.factor] * cells.area
                if form.max_pooling:
                    shares = list(_to_the_first_largest(shares[0], [a * b for a, b in units]))
                for (row, _), (linear, opening), share in zip(cells.pixels(cell), units, shares, strict=True):
                    d_linear.at(row)[channel] = opened = share * opening
                    d_normalised.at(row)[channel] = opened * (linear - linear * opening)
        shape = cells.depth + 1, count * cells.area, cells.columns
        multiply(cells.inputs.transposed(), d_normalised if form.patches else d_linear, shape, own, plus=own)
        if form.patches:
            continue
        multiply(
            d_linear, back, (cells.rows, channels, channels), d_normalised, d_normalised, [cells.upcoming(dx)]
        )
        for channel in loop(channels, lanes):
            scale, d_scale, d_shift = cells.scale[channel, lanes], Sum(zeros(lanes)), Sum(zeros(lanes))
            for cell in loop(count):
                for row, place in cells.pixels(cell):
                    gradient = d_normalised.at(row)[channel, lanes]
                    dx[place + channel] = gradient * scale
                    d_scale.add(gradient * cells.x[place + channel, lanes])
                    d_shift.add(gradient)
            own.at(channels + 1).add(channel, d_scale.value)
            own.at(channels + 2).add(channel, d_shift.value)


class GateAndPool(torch.autograd.Function):
    """Takes the form; `x`; batch norm's scale and shift; the weights and bias; and the bits to drop."""

    @staticmethod
    def forward(context: Any, form: Form, x: Tensor, *others: Tensor) -> Tensor:
        clips, frames, bands = x.shape[:3]
        if form.patches:
            frames, bands = frames - BORDER_FRAMES, bands - BORDER_BANDS
        context.save_for_backward(x, *others)
        context.form, context.size = form, (clips, frames, bands)
        out = x.new_empty(clips, frames // form.pool[0], bands // form.pool[1], form.channels)
        _forward(out, x, *others, *context.size, form=form)
        return out

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        inputs, form = context.saved_tensors, context.form
        x, (columns, depth) = inputs[0], inputs[3].shape
        dx = x.new_empty(0 if form.patches else x.shape)
        sums = x.new_zeros(thread_count(), depth + 3, columns)
        _backward(d_out.contiguous(), dx, sums, *inputs, *context.size, form=form)
        sums = sums.sum(dim=0)
        d_weights, (d_bias, d_scale, d_shift) = sums[:depth].T, sums[depth:]
        if form.patches:
            return None, None, None, None, d_weights, d_bias, None
        for axis, cell in enumerate(form.pool, 1):
            if spare := x.shape[axis] % cell:  # pooling leaves out what does not fill a cell
                dx.narrow(axis, -spare, spare).zero_()
        return None, dx, d_scale, d_shift, d_weights, d_bias, None
