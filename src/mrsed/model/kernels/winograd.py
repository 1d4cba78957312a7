"""3x3 convolutions by Winograd's method, which takes 36 products for 16 outputs in place of 144.

Tiles of the input and the filters are transformed, multiplied point by point, and transformed back
(Lavin and Gray, "Fast algorithms for convolutional neural networks", 2016).
Images are (clips, frames, bands, channels).
"""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Literal, NamedTuple

import torch
from torch import Tensor

from mrsed.model.kernels.algebra import Matrix, lanes_for, multiply, packed
from mrsed.native.compiler import Thread, kernel, thread_count
from mrsed.native.vectors import Array, Value, loop, total

Table = Sequence[Sequence[float]]


class _Transforms(NamedTuple):
    inputs: Table
    filters: Table
    outputs: Table


# By the outputs that a tile has along one axis.
_TRANSFORMS = {
    2: _Transforms(
        [[1, 0, -1, 0], [0, 1, 1, 0], [0, -1, 1, 0], [0, 1, 0, -1]],
        [[1, 0, 0], [1 / 2, 1 / 2, 1 / 2], [1 / 2, -1 / 2, 1 / 2], [0, 0, 1]],
        [[1, 1, 1, 0], [0, 1, -1, -1]],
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


def _width(bands: int) -> int:
    return 2 if bands <= 2 else 4


def _spaced(columns: int) -> int:
    """A distance between rows at which they do not compete for the same few lines of the cache."""
    return columns if columns < 64 else columns + 16


def _combined(weights: Sequence[float], values: Sequence[Value]) -> Value:
    # Starting from a weight of one spares a multiplication.
    terms = sorted(zip(weights, values, strict=True), key=lambda term: term[0] != 1)
    return total([value if weight == 1 else value * weight for weight, value in terms if weight])


def _transform(down: Table, across: Table, sources: list[Array], targets: list[Array], channels: int) -> None:
    """targets = down @ sources @ across.T for each channel, where both are grids listed row by row."""
    lanes, width = lanes_for(channels), len(across[0])
    for channel in loop(channels, lanes):
        rows = []
        for first in range(0, len(sources), width):
            values = [source[channel, lanes] for source in sources[first : first + width]]
            rows.append([_combined(weights, values) for weights in across])
        for column, values in enumerate(map(list, zip(*rows, strict=True))):
            for row, weights in enumerate(down):
                targets[row * len(across) + column][channel] = _combined(weights, values)


class _Tiling:
    """Numbers the tiles of a batch, and moves a run of them between an image and a matrix for each point."""

    def __init__(self, thread: Thread, size: Sequence[Value], form: _Form) -> None:
        self._thread, self._size, self._form = thread, size, form
        (clips, frames, bands), self._width = size, form.width
        self._rows, self._columns = (frames + _HEIGHT - 1) // _HEIGHT, (bands + form.width - 1) // form.width
        self.runs = (clips * self._rows * self._columns + _TILES_AT_ONCE - 1) // _TILES_AT_ONCE
        self.points = (_HEIGHT + 2) * (form.width + 2)
        self._tables = _TRANSFORMS[_HEIGHT], _TRANSFORMS[form.width]
        # Row p of each is point p's matrix of tiles by channels.
        steps = [_TILES_AT_ONCE * _spaced(channels) + 16 for channels in (form.inputs, form.outputs)]
        self._before, self._after = (Matrix(thread.scratch(self.points * step), step) for step in steps)

    def matrices(self) -> Iterator[tuple[Value, Matrix, Matrix]]:
        """Loops over each point, with its matrices of inputs and of outputs."""
        for point in loop(self.points):
            before = Matrix(self._before.at(point), _spaced(self._form.inputs))
            yield point, before, Matrix(self._after.at(point), _spaced(self._form.outputs))

    def _pixels(self, image: Array, channels: int, tile: Value, margin: int) -> list[Array]:
        """Those outside the image lead to spare memory: zeros to read, or a place to discard results."""
        clips, frames, bands = self._size
        spare, row = self._thread.scratch(channels), tile // self._columns
        clip, top, left = row // self._rows, row % self._rows * _HEIGHT, tile % self._columns * self._width
        offsets = range(-margin, self._width + margin)
        within = [(left + offset >= 0) & (left + offset < bands) for offset in offsets]
        pixels = []
        for frame in (top + offset for offset in range(-margin, _HEIGHT + margin)):
            present = (clip < clips) & (frame >= 0) & (frame < frames)
            start = image + ((clip * frames + frame) * bands + left) * channels
            pixels += [
                (start + offset * channels).only_if(present & inside, spare)
                for offset, inside in zip(offsets, within, strict=True)
            ]
        return pixels

    def move(self, step: Literal["inputs", "gradients", "outputs"], run: Value, image: Array) -> None:
        """Inputs and the outputs' gradients fill the matrices, and outputs fill the image."""
        matrices = self._before if step == "inputs" else self._after
        channels = self._form.inputs if step == "inputs" else self._form.outputs
        for tile in loop(_TILES_AT_ONCE):
            pixels = self._pixels(image, channels, run * _TILES_AT_ONCE + tile, margin=int(step == "inputs"))
            rows = matrices.corner(0, tile * _spaced(channels))
            points = [rows.at(point) for point in range(self.points)]
            down, across = (each.inputs if step == "inputs" else each.outputs for each in self._tables)
            if step == "gradients":
                down, across = list(zip(*down, strict=True)), list(zip(*across, strict=True))
            _transform(down, across, *((points, pixels) if step == "outputs" else (pixels, points)), channels)


@kernel
def _convolve(thread: Thread, x: Array, filters: Array, y: Array, *size: Value, form: _Form) -> None:
    tiling = _Tiling(thread, size, form)
    for run in thread.share(tiling.runs):
        tiling.move("inputs", run, x)
        for point, before, after in tiling.matrices():
            right = filters + point * form.inputs * form.outputs
            multiply(before, right, (_TILES_AT_ONCE, form.inputs, form.outputs), after)
        tiling.move("outputs", run, y)


@kernel
def _correlate(thread: Thread, x: Array, dy: Array, sums: Array, *size: Value, form: _Form) -> None:
    tiling, (inputs, outputs, _) = _Tiling(thread, size, form), form
    for run in thread.share(tiling.runs):
        tiling.move("inputs", run, x)
        tiling.move("gradients", run, dy)
        for point, before, after in tiling.matrices():
            out = Matrix(sums + (thread.number * tiling.points + point) * inputs * outputs, outputs)
            multiply(before.transposed(), after, (inputs, _TILES_AT_ONCE, outputs), out, plus=out)


@cache
def _filter_transform(width: int) -> Tensor:
    """(points, 9)"""
    return torch.kron(
        *(torch.tensor(_TRANSFORMS[each].filters, dtype=torch.float32) for each in (_HEIGHT, width))
    )


def convolve(x: Tensor, weight: Tensor) -> Tensor:
    """As `conv2d` with a padding of one and no bias."""
    (outputs, inputs), size, width = weight.shape[:2], x.shape[:3], _width(x.shape[2])
    filters = _filter_transform(width) @ packed(weight.permute(2, 3, 1, 0)).view(9, -1)
    y = x.new_empty(*size, outputs)
    _convolve(x, filters, y, *size, form=_Form(inputs, outputs, width))
    return y


def input_gradient(dy: Tensor, weight: Tensor) -> Tensor:
    return convolve(dy, weight.flip(2, 3).transpose(0, 1))


def weight_gradient(x: Tensor, dy: Tensor) -> Tensor:
    inputs, outputs, width = x.shape[3], dy.shape[3], _width(x.shape[2])
    transform = _filter_transform(width)
    sums = x.new_zeros(thread_count(), len(transform), inputs * outputs)
    _correlate(x, dy, sums, *x.shape[:3], form=_Form(inputs, outputs, width))
    return (transform.T @ sums).sum(dim=0).view(3, 3, inputs, outputs).permute(3, 2, 0, 1)
