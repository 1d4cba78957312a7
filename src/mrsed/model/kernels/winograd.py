"""Winograd's method for 3x3 convolutions, which takes 36 products for 16 outputs in place of 144.

Tiles of the input and the filters are transformed, multiplied point by point, and transformed back
(Lavin and Gray, "Fast algorithms for convolutional neural networks", 2016).
Images are (clips, frames, bands, channels).
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

from torch import Tensor

from mrsed.model.kernels.algebra import Matrix, lanes_for, spaced
from mrsed.native.compiler import Thread
from mrsed.native.vectors import LINE, Array, Value, loop, total

Table = Sequence[Sequence[float]]


class _Transforms(NamedTuple):
    inputs: Table
    filters: Table
    outputs: Table


# The key is the number of outputs that a tile has along one axis. The two narrow tiles span a whole
# image, so they skip its border, which is zero.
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
TILES_AT_ONCE = 48


def _count(length: Any, part: int) -> Any:
    return (length + part - 1) // part


class Form(NamedTuple):
    """What a convolution's kernels are compiled for."""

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

    @property
    def filter_step(self) -> int:
        """The distance from one point's filters to the next's. The gap spreads them over the cache."""
        return self.inputs * self.outputs + LINE

    def runs(self, size: Sequence[Any]) -> Any:
        """Counts the runs of tiles in that many clips, frames and bands, which are integers or `Value`s."""
        clips, frames, bands = size
        tiles = clips * _count(frames, _HEIGHT) * _count(bands, self.width)
        return _count(tiles, TILES_AT_ONCE)

    def tables(self, name: str, transposed: bool = False) -> list[Table]:
        """Returns the transforms of that name down and across a tile."""
        tables = [getattr(_TRANSFORMS[each], name) for each in (_HEIGHT, self.width)]
        return [list(zip(*table, strict=True)) for table in tables] if transposed else tables


def _combined(weights: Sequence[float], values: Sequence[Value]) -> Value:
    # Starting from a weight of one spares a multiplication.
    terms = sorted(zip(weights, values, strict=True), key=lambda term: term[0] != 1)
    products = [value if weight == 1 else value * weight for weight, value in terms if weight]
    return total(products) if products else values[0] * 0


def transform(tables: list[Table], sources: list[Array], targets: list[Array], channels: int) -> None:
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


def parts(array: Array, count: int, step: int) -> list[Array]:
    return [array + part * step for part in range(count)]


class Tiling:
    """Numbers the tiles of a batch, and moves a run of them between an image and a matrix for each point."""

    def __init__(self, thread: Thread, size: Sequence[Value], form: Form) -> None:
        self._size, self._form = size, form
        self._rows, self._columns = _count(size[1], _HEIGHT), _count(size[2], form.width)
        # Row p of each is point p's matrix of tiles by channels.
        steps = [TILES_AT_ONCE * spaced(channels) + LINE for channels in (form.inputs, form.outputs)]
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
        """Returns the clip, the frame and the band at which the tile starts."""
        row = tile // self._columns
        return row // self._rows, row % self._rows * _HEIGHT, tile % self._columns * self._form.width

    def upcoming(self, run: Value, point: Value, image: Array, channels: int) -> tuple[Array, int]:
        """Returns a point's share of the pixels that the next run will need."""
        (clip, top, left), (_, frames, bands) = self._corner((run + 1) * TILES_AT_ONCE), self._size
        share = _count(TILES_AT_ONCE * _HEIGHT * self._form.width, self._form.points)
        first = (clip * frames + top + _HEIGHT) * bands + left * _HEIGHT + point * share
        return image + first * channels, share * channels

    def pixels(
        self, tile: Value, image: Array, channels: int, margin: int = 0, written: bool = False
    ) -> list[Array]:
        """Lists a tile's pixels row by row. Those outside the image lead to spare memory."""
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
        for row in loop(TILES_AT_ONCE):
            points = parts(matrices.at(0, row * spaced(channels)), self._form.points, matrices.row_step)
            yield run * TILES_AT_ONCE + row, points

    def read_inputs(self, run: Value, x: Array) -> None:
        channels = self._form.inputs
        for tile, points in self._tiles(run, self._before, channels):
            transform(self._form.tables("inputs"), self.pixels(tile, x, channels, margin=1), points, channels)

    def outputs(self, run: Value) -> Iterator[tuple[Value, list[Array]]]:
        return self._tiles(run, self._after, self._form.outputs)
