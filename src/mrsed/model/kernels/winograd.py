"""3x3 convolutions by Winograd's method, which takes 36 products for 16 outputs in place of 144.

Tiles of the input and the filters are transformed, multiplied point by point, and transformed back
(Lavin and Gray, "Fast algorithms for convolutional neural networks", 2016).
Images are (clips, frames, bands, channels).
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor

from mrsed.model.kernels.algebra import Matrix, lanes_for, multiply, pack, spaced
from mrsed.model.kernels.patches import TAPS
from mrsed.native.compiler import Thread, kernel, thread_count
from mrsed.native.vectors import LINE, Array, Value, loop, total

Table = Sequence[Sequence[float]]


class _Transforms(NamedTuple):
    inputs: Table
    filters: Table
    outputs: Table


# By the outputs that a tile has along one axis. The two narrow ones span a whole image, so they skip
# the border, which is zero.
_TRANSFORMS = {
    1: _Transforms([[0, 1, 0]], [[0, 1, 0]], [[1]]),
    2: _Transforms(
        [[0, 1, 1, 0], [0, 0, 1, 0], [0, 1, 0, 0]],
        [[0, 1, 0], [0, -1, 1], [1, -1, 0]],
        [[1, 1, 0], [1, 0, 1]],
    ),
    4: _Transforms(
        [
            [4, 0, -5, 0, 1, 0],
            [0, -4, -4, 1, 1, 0],
            [0, 4, -4, -1, 1, 0],
            [0, -2, -1, 2, 1, 0],
            [0, 2, -1, -2, 1, 0],
            [0, 4, 0, -5, 0, 1],
        ],
        [
            [1 / 4, 0, 0],
            [-1 / 6, -1 / 6, -1 / 6],
            [-1 / 6, 1 / 6, -1 / 6],
            [1 / 24, 1 / 12, 1 / 6],
            [1 / 24, -1 / 12, 1 / 6],
            [0, 0, 1],
        ],
        [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]],
    ),
}
_HEIGHT = 4  # of a tile, in frames
_TILES_AT_ONCE = 48


class _Form(NamedTuple):
    inputs: int  # channels
    outputs: int
    width: int  # of a tile, in bands
    ragged: bool  # the last tile of a row is not full

    @classmethod
    def of(cls, x: Tensor, outputs: int) -> Self:
        bands = x.shape[2]
        width = bands if bands <= 2 else 4
        return cls(x.shape[3], outputs, width, bands % width > 0)

    @property
    def points(self) -> int:
        return len(_TRANSFORMS[_HEIGHT].inputs) * len(_TRANSFORMS[self.width].inputs)

    def tables(self, name: str, transposed: bool = False) -> list[Table]:
        """The transforms of that name down and across a tile."""
        tables = [getattr(_TRANSFORMS[each], name) for each in (_HEIGHT, self.width)]
        return [list(zip(*table, strict=True)) for table in tables] if transposed else tables


def _combined(weights: Sequence[float], values: Sequence[Value]) -> Value:
    # Starting from a weight of one spares a multiplication.
    terms = sorted(zip(weights, values, strict=True), key=lambda term: term[0] != 1)
    return total(
        [value if weight == 1 else value * weight for weight, value in terms if weight] or [values[0] * 0]
    )


def _transform(tables: list[Table], sources: list[Array], targets: list[Array], channels: int) -> None:
    """targets = down @ sources @ across.T for each channel, where both are grids listed row by row."""
    down, across = tables
    lanes, width = lanes_for(channels), len(across[0])
    for channel in loop(channels, lanes):
        rows = []
        for first in range(0, len(sources), width):
            values = [source[channel, lanes] for source in sources[first : first + width]]
            rows.append([_combined(weights, values) for weights in across])
        for column, values in enumerate(map(list, zip(*rows, strict=True))):
            for row, weights in enumerate(down):
                targets[row * len(across) + column][channel] = _combined(weights, values)


def _parts(array: Array, count: int, step: int) -> list[Array]:
    return [array + part * step for part in range(count)]


class _Tiling:
    """Numbers the tiles of a batch, and moves a run of them between an image and a matrix for each point."""

    def __init__(self, thread: Thread, size: Sequence[Value], form: _Form) -> None:
        self._size, self._form = size, form
        clips, frames, bands = size
        self._rows, self._columns = (frames + _HEIGHT - 1) // _HEIGHT, (bands + form.width - 1) // form.width
        self.runs = (clips * self._rows * self._columns + _TILES_AT_ONCE - 1) // _TILES_AT_ONCE
        # Row p of each is point p's matrix of tiles by channels.
        steps = [_TILES_AT_ONCE * spaced(channels) + LINE for channels in (form.inputs, form.outputs)]
        self._before, self._after = (Matrix(thread.scratch(form.points * step), step) for step in steps)
        # What lies outside the image is read from the first of these, and written to the second.
        row = (form.width + 2) * max(form.inputs, form.outputs)
        self._zeros, self._discarded = thread.zeros(row), thread.zeros(row)

    def matrices(self) -> Iterator[tuple[Value, Matrix, Matrix]]:
        """Loops over each point, with its matrices of inputs and of outputs."""
        for point in loop(self._form.points):
            before = Matrix(self._before.at(point), spaced(self._form.inputs))
            yield point, before, Matrix(self._after.at(point), spaced(self._form.outputs))

    def _corner(self, tile: Value) -> tuple[Value, Value, Value]:
        """Its clip, frame and band."""
        row = tile // self._columns
        return row // self._rows, row % self._rows * _HEIGHT, tile % self._columns * self._form.width

    def upcoming(self, run: Value, point: Value, image: Array, channels: int) -> tuple[Array, int]:
        """A point's share of the pixels that the next run will need."""
        (clip, top, left), (_, frames, bands) = self._corner((run + 1) * _TILES_AT_ONCE), self._size
        share = -(-_TILES_AT_ONCE * _HEIGHT * self._form.width // self._form.points)
        first = (clip * frames + top + _HEIGHT) * bands + left * _HEIGHT + point * share
        return image + first * channels, share * channels

    def pixels(
        self, tile: Value, image: Array, channels: int, margin: int = 0, written: bool = False
    ) -> list[Array]:
        """Row by row. Those outside the image lead to spare memory."""
        (clips, frames, bands), (clip, top, left) = self._size, self._corner(tile)
        spare, width = self._discarded if written else self._zeros, self._form.width
        always_inside, pixels = range(1 if self._form.ragged else width), []
        for frame in (top + offset for offset in range(-margin, _HEIGHT + margin)):
            start = image + ((clip * frames + frame) * bands + left) * channels
            start = start.only_if((clip < clips) & (frame >= 0) & (frame < frames), spare + channels)
            for offset in range(-margin, width + margin):
                pixel, inside = start + offset * channels, (left + offset >= 0) & (left + offset < bands)
                pixels.append(pixel if offset in always_inside else pixel.only_if(inside, spare))
        return pixels

    def _tiles(self, run: Value, matrices: Matrix, channels: int) -> Iterator[tuple[Value, list[Array]]]:
        """Loops over the number of each tile of a run, and its row in each point's matrix."""
        for row in loop(_TILES_AT_ONCE):
            points = _parts(matrices.at(0, row * spaced(channels)), self._form.points, matrices.row_step)
            yield run * _TILES_AT_ONCE + row, points

    def read_inputs(self, run: Value, x: Array) -> None:
        channels = self._form.inputs
        for tile, points in self._tiles(run, self._before, channels):
            _transform(
                self._form.tables("inputs"), self.pixels(tile, x, channels, margin=1), points, channels
            )

    def outputs(self, run: Value) -> Iterator[tuple[Value, list[Array]]]:
        return self._tiles(run, self._after, self._form.outputs)


@kernel
def _filters(thread: Thread, weight: Array, filters: Array, *, form: _Form, reverse: bool) -> None:
    """Transforms weights that are (outputs, 3, 3, inputs), or those of the convolution that is reversed."""
    inputs, outputs, size = form.inputs, form.outputs, form.inputs * form.outputs
    taps = thread.scratch(TAPS * size)
    for _ in thread.share(1):
        for tap in loop(TAPS):
            if reverse:
                matrix = Matrix(weight + (TAPS - 1 - tap) * outputs, TAPS * outputs)
            else:
                matrix = Matrix(weight + tap * inputs, TAPS * inputs).transposed()
            pack(matrix, inputs, outputs, taps + tap * size)
        _transform(
            form.tables("filters"), _parts(taps, TAPS, size), _parts(filters, form.points, size + LINE), size
        )


@kernel
def _convolve(
    thread: Thread,
    x: Array,
    filters: Array,
    y: Array,
    moments: Array,
    *size: Value,
    form: _Form,
    measures: bool,
) -> None:
    """Each run has its own `moments`: the sum of each channel, and that of its square."""
    tiling, inputs, outputs = _Tiling(thread, size, form), form.inputs, form.outputs
    for run in thread.share(tiling.runs):
        tiling.read_inputs(run, x)
        for point, before, after in tiling.matrices():
            right = filters + point * (inputs * outputs + LINE)
            upcoming = [tiling.upcoming(run, point, x, inputs), tiling.upcoming(run - 1, point, y, outputs)]
            multiply(before, right, (_TILES_AT_ONCE, inputs, outputs), after, upcoming=upcoming)
        for tile, points in tiling.outputs(run):
            _transform(form.tables("outputs"), points, tiling.pixels(tile, y, outputs, written=True), outputs)
            if measures:
                pixels, lanes = tiling.pixels(tile, y, outputs), lanes_for(outputs)
                for channel in loop(outputs, lanes):
                    values = [pixel[channel, lanes] for pixel in pixels]
                    moments.add(2 * run * outputs + channel, total(values))
                    moments.add((2 * run + 1) * outputs + channel, total([each * each for each in values]))


@kernel
def _correlate(
    thread: Thread,
    x: Array,
    y: Array,
    dy: Array,
    slope: Array,
    offset: Array,
    d_weight: Array,
    *size: Value,
    form: _Form,
) -> None:
    """Adds `slope * y + offset` to `dy`, and then gives each thread's share of the weights' gradient."""
    tiling, inputs, outputs = _Tiling(thread, size, form), form.inputs, form.outputs
    lanes, step = lanes_for(outputs), inputs * outputs + LINE
    sums = thread.zeros(form.points * step)
    for run in thread.share(tiling.runs):
        tiling.read_inputs(run, x)
        for tile, points in tiling.outputs(run):
            values, gradients = (
                tiling.pixels(tile, y, outputs),
                tiling.pixels(tile, dy, outputs, written=True),
            )
            for channel in loop(outputs, lanes):
                factor, term = slope[channel, lanes], offset[channel, lanes]
                for value, gradient in zip(values, gradients, strict=True):
                    gradient.add(channel, value[channel, lanes] * factor + term)
            _transform(
                form.tables("outputs", transposed=True), tiling.pixels(tile, dy, outputs), points, outputs
            )
        for point, before, after in tiling.matrices():
            out, images = Matrix(sums + point * step, outputs), [(x, inputs), (y, outputs), (dy, outputs)]
            upcoming = [tiling.upcoming(run, point, *image) for image in images]
            multiply(before.transposed(), after, (inputs, _TILES_AT_ONCE, outputs), out, out, upcoming)
    taps = _parts(d_weight + thread.number * TAPS * inputs * outputs, TAPS, inputs * outputs)
    _transform(
        form.tables("filters", transposed=True), _parts(sums, form.points, step), taps, inputs * outputs
    )


def convolve(
    x: Tensor, weight: Tensor, measures: bool = False, reverse: bool = False
) -> tuple[Tensor, Tensor]:
    """As `conv2d` with a padding of one and no bias, or in `reverse` as `conv_transpose2d`.

    If it `measures`, the second result holds sums of each channel and of its square, as (parts, 2, channels).
    """
    form, (clips, frames, bands, _) = _Form.of(x, weight.shape[reverse]), x.shape
    filters = x.new_empty(form.points, form.inputs * form.outputs + LINE)
    _filters(weight.permute(0, 2, 3, 1).contiguous(), filters, form=form, reverse=reverse)
    runs = -(-clips * -(-frames // _HEIGHT) * -(-bands // form.width) // _TILES_AT_ONCE)
    y, moments = (
        x.new_empty(clips, frames, bands, form.outputs),
        x.new_zeros(runs * measures, 2, form.outputs),
    )
    _convolve(x, filters, y, moments, clips, frames, bands, form=form, measures=measures)
    return y, moments


class MeasuredConvolution(torch.autograd.Function):
    """(x, weight) to (y, mean, variance). It overwrites the gradient of y, so y must have one consumer."""

    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        y, sums = convolve(x, weight, measures=True)
        mean, square = sums.numpy().sum(axis=0, dtype=float) / y.shape[:3].numel()
        mean, variance = (
            torch.from_numpy(each.astype("f")) for each in (mean, (square - mean**2).clip(min=0))
        )
        context.save_for_backward(x, weight, y, mean)
        return y, mean, variance

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, dy: Tensor, d_mean: Tensor, d_variance: Tensor) -> tuple[Tensor, Tensor]:
        x, weight, y, mean = context.saved_tensors
        form, pixels = _Form.of(x, len(weight)), y.shape[:3].numel()
        slope = d_variance * (2 / pixels)
        offset = (d_mean / pixels).addcmul_(slope, mean, value=-1)
        shares = x.new_empty(thread_count(), 3, 3, form.inputs, form.outputs)
        _correlate(x, y, dy, slope, offset, shares, *x.shape[:3], form=form)
        return convolve(dy, weight, reverse=True)[0], shares.sum(dim=0).permute(3, 2, 0, 1)
