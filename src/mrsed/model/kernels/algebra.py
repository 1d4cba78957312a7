"""Matrix products and the sigmoid, as pieces of kernels. Vectors run along the channels."""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple, Self

from llvmlite import ir

from mrsed.native import compiler
from mrsed.native.vectors import (
    FLOAT,
    LINE,
    Array,
    Index,
    Sum,
    Value,
    integer,
    loop,
    maximum,
    minimum,
    transposed,
    zeros,
)

# A polynomial for 2 ** x, highest power first. Within 0.5 of 0, its relative error is below 2e-7.
_POWER_OF_TWO = (1.32764720e-3, 9.67554133e-3, 5.55071327e-2, 2.40221197e-1, 6.93146967e-1, 1.00000007)
_ROUNDER = 1.5 * 2**23 + 127  # adding it leaves the nearest integer, as a float's exponent, in the low bits


def lanes_for(channels: int) -> int:
    return math.gcd(channels, compiler.WIDEST_LANES)


def _panel(columns: int) -> int:
    """The columns of a product that are summed at once. Processors with 16 lanes have twice the registers."""
    assert columns % 8 == 0
    lanes = lanes_for(columns)
    return math.gcd(columns, lanes * lanes // 4)


def spaced(columns: int) -> int:
    """A distance between rows at which they do not compete for the same few lines of the cache."""
    return columns if columns < 64 else columns + 16


class Matrix(NamedTuple):
    array: Array
    row_step: int
    column_step: int = 1

    def at(self, row: Index, column: Index = 0) -> Array:
        return self.array + row * self.row_step + column * self.column_step

    def corner(self, row: Index, column: Index) -> Self:
        return self._replace(array=self.at(row, column))

    def transposed(self) -> Self:
        return self._replace(row_step=self.column_step, column_step=self.row_step)


def _copy_transposed(source: Matrix, target: Matrix, rows: int, columns: int) -> None:
    """Copies a matrix whose columns are contiguous, in squares of eight by eight."""
    for column in loop(columns, 8):
        for row, height in _runs(rows, 8):
            given, out = [source.at(row, column + offset) for offset in range(8)], target.corner(row, column)
            if height == 8:
                for down, vector in enumerate(transposed([each[0, 8] for each in given])):
                    out.at(down)[0] = vector
            else:
                for down, across in product(range(height), range(8)):
                    out.at(down)[across] = given[across][down]


def copy(source: Matrix, target: Matrix, rows: int, columns: int) -> None:
    if source.column_step != 1:
        _copy_transposed(source, target, rows, columns)
        return
    lanes = lanes_for(columns)
    for row in loop(rows):
        for column in loop(columns, lanes):
            target.at(row)[column] = source.at(row)[column, lanes]


def pack(matrix: Matrix, depth: int, columns: int, out: Array) -> Array:
    """Copies a right factor into the order in which `multiply` reads it."""
    panel = _panel(columns)
    for first in loop(columns, panel):
        copy(matrix.corner(0, first), Matrix(out + first * depth, panel), depth, panel)
    return out


def _runs(count: Index, longest: int) -> Iterator[tuple[Index, int]]:
    """Yields starts and lengths: first in a loop over the whole runs, and then for what is left."""
    whole = count - count % longest
    yield from ((start, longest) for start in loop(whole, longest))
    if isinstance(count, Value):
        yield from ((start, 1) for start in loop(count, start=whole))
    elif count % longest:
        yield whole, count % longest


def _prefetch(start: Array, length: int, part: Value, parts: int) -> None:
    share = math.ceil(length / LINE / parts) * LINE
    for place in loop(share, LINE):
        (start + part * share + place).prefetch()


def multiply(
    left: Matrix,
    right: Matrix | Array,
    shape: tuple[Index, Index, int],
    out: Matrix,
    plus: Matrix | None = None,
    upcoming: Sequence[tuple[Array, int]] = (),
) -> None:
    """out = left @ right + plus. `shape` is (rows, depth, columns), and a bare array is from `pack`.

    The `upcoming` stretches of memory, each with its length, are fetched while the product is computed.
    """
    rows, depth, columns = shape
    lanes, panel = lanes_for(columns), _panel(columns)
    vectors = range(0, panel, lanes)
    tallest = min(12, 3 * lanes // 2 // len(vectors))  # the sums take three quarters of the registers
    blocks_done = Sum(integer(0))
    for column in loop(columns, panel):
        factor = (
            right.corner(0, column) if isinstance(right, Matrix) else Matrix(right + column * depth, panel)
        )
        for row, height in _runs(rows, tallest):
            for start, length in upcoming:
                assert isinstance(rows, int)
                _prefetch(start, length, blocks_done.value, columns // panel * math.ceil(rows / tallest))
            blocks_done.add(1)
            sums = {(down, across): Sum(zeros(lanes)) for down in range(height) for across in vectors}
            strip = left.corner(row, 0)
            for step in loop(depth):
                numbers, weights = strip.at(0, step), [factor.at(step)[across, lanes] for across in vectors]
                for down in range(height):
                    number = numbers[down * left.row_step].spread(lanes)
                    for across, weight in zip(vectors, weights, strict=True):
                        sums[down, across].add(number * weight)
            target, addend = out.at(row, column), plus and plus.at(row, column)
            for (down, across), each in sums.items():
                if plus and addend:
                    each.add(addend[down * plus.row_step + across, lanes])
                target[down * out.row_step + across] = each.value


def sigmoid(x: Value) -> Value:
    # The limits keep later products clear of subnormal numbers, which are slow.
    exponent = minimum(maximum(x * -math.log2(math.e), -40), 40)
    rounded = exponent + _ROUNDER
    fraction = exponent - (rounded - _ROUNDER)
    power = fraction * _POWER_OF_TWO[0] + _POWER_OF_TWO[1]
    for coefficient in _POWER_OF_TWO[2:]:
        power = power * fraction + coefficient
    return 1 / (1 + power * (rounded.bits_as(ir.IntType(32)) << 23).bits_as(FLOAT))
