"""Window, FFT, magnitude and filter bank as one kernel, for an FFT whose length is a power of two.

Each lane of a vector takes a frame of its own, so the transform is the scalar algorithm, with no shuffling.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from mrsed.core.audio import Samples
from mrsed.native.compiler import WIDEST_LANES, Thread, kernel, thread_count
from mrsed.native.vectors import Array, Sum, Value, integer, loop, maximum, square_root, transposed, zeros

_LANES = WIDEST_LANES


class _Complex(NamedTuple):
    real: Value
    imaginary: Value

    def butterfly(self, other: "_Complex") -> tuple["_Complex", "_Complex"]:
        """Returns the sum and the difference."""
        (a, b), (c, d) = self, other
        return _Complex(a + c, b + d), _Complex(a - c, b - d)

    def turned_butterfly(self, other: "_Complex") -> tuple["_Complex", "_Complex"]:
        """Returns the sum and the difference with -i times `other`."""
        (a, b), (c, d) = self, other
        return _Complex(a + d, b - c), _Complex(a - d, b + c)

    def rotated(self, roots: Array, index: Value) -> "_Complex":
        (a, b), c, d = self, roots[2 * index], roots[2 * index + 1]
        return _Complex(a * c - b * d, a * d + b * c)


def _load(numbers: Array, index: Value) -> _Complex:
    number = numbers + index * (2 * _LANES)
    return _Complex(number[0, _LANES], number[_LANES, _LANES])


def _store(numbers: Array, index: Value, value: _Complex) -> None:
    number = numbers + index * (2 * _LANES)
    number[0], number[_LANES] = value


def _quarter(numbers: Array, roots: Array, count: Value, size: Value, stage: Value) -> None:
    """Does two stages at once on `count` numbers, which leaves transforms of a quarter of the length."""
    quarter, turn = size >> stage, 1 << (stage - 1)
    for first in loop(count, 4 * quarter):
        for index in loop(quarter):
            places = [first + index + part * quarter for part in range(4)]
            a, b, c, d = (_load(numbers, place) for place in places)
            (even, odd), (next_even, next_odd) = a.butterfly(c), b.butterfly(d)
            results = *even.butterfly(next_even), *odd.turned_butterfly(next_odd)
            for place, result, power in zip(places, results, (0, 2, 1, 3), strict=True):
                _store(numbers, place, result.rotated(roots, index * turn * power) if power else result)


def _transform(numbers: Array, roots: Array, size: Value, doublings: Value) -> None:
    """Works in place, by decimation in frequency, which leaves the bins in bit-reversed order."""
    for index in loop(doublings % 2 * size // 2):
        low, high = _load(numbers, index).butterfly(_load(numbers, index + size // 2))
        _store(numbers, index, low)
        _store(numbers, index + size // 2, high.rotated(roots, 2 * index))
    # The late stages are done a part at a time, which stays in the processor's nearest cache.
    late = maximum(doublings - 6, doublings % 2 + 2)
    for stage in loop(late, 2, start=doublings % 2 + 2):
        _quarter(numbers, roots, size, size, stage)
    part = size >> (late - 2)
    for first in loop(size, part):
        for stage in loop(doublings + 1, 2, start=late):
            _quarter(numbers + first * (2 * _LANES), roots, part, size, stage)


def _magnitudes(numbers: Array, roots: Array, order: Array, size: Value, out: Array) -> None:
    """Writes twice the magnitudes of the real signal whose even and odd samples made the numbers."""
    for index in loop(size // 2 + 1):
        (a, b), (c, d) = _load(numbers, order[index]), _load(numbers, order[size - index])
        pair = _Complex(a + c, b - d).butterfly(_Complex(b + d, c - a).rotated(roots, index))
        for place, (real, imaginary) in zip((index, size - index), pair, strict=True):
            out[place * _LANES] = square_root(real * real + imaginary * imaginary)


@kernel
def _filtered_spectra(
    thread: Thread, samples: Array, out: Array, work: Array, steps: Value, hop: Value, *tables: Any
) -> None:
    window, roots, order, spans, weights, bands, doublings = tables
    size = 1 << doublings
    numbers = work + thread.number * (3 * size + 2) * _LANES
    magnitudes = numbers + 2 * size * _LANES
    for step in thread.share(steps):
        frames = [samples + (step * _LANES + lane) * hop for lane in range(_LANES)]
        for first in loop(2 * size, _LANES):
            weight = window[first, _LANES]
            for offset, vector in enumerate(transposed([each[first, _LANES] * weight for each in frames])):
                numbers[(first + offset) * _LANES] = vector
        _transform(numbers, roots, size, doublings)
        _magnitudes(numbers, roots, order, size, magnitudes)
        used = Sum(integer(0))
        for band in loop(bands):
            level = Sum(zeros(_LANES))
            for index in loop(spans[2 * band + 1], start=spans[2 * band]):
                level.add(magnitudes[index * _LANES, _LANES] * weights[used.value])
                used.add(1)
            for lane in range(_LANES):
                out[(step * _LANES + lane) * bands + band] = level.value.lane(lane)


class FilteredSpectra:
    def __init__(self, window: Tensor, filters: Tensor) -> None:
        """`filters` is (bins, bands), and each band weighs one run of bins."""
        self.spare_frames = _LANES - 1  # these fill the last vector, and are discarded
        size, self._bands = len(filters) - 1, filters.shape[1]
        self._fft, doublings = 2 * size, size.bit_length() - 1
        roots = np.exp(-2j * np.pi * np.arange(self._fft) / self._fft).astype(np.complex64).view(np.float32)
        order = np.arange(size).reshape([2] * doublings).T.ravel()
        weighed = filters.T != 0
        firsts = weighed.byte().argmax(dim=1)
        self._tables = (
            torch.nn.functional.pad(window / 2, (0, self._fft - len(window))),
            torch.from_numpy(roots),
            torch.from_numpy(np.append(order, 0)),
            torch.stack([firsts, firsts + weighed.sum(dim=1)], dim=1),
            filters.T[weighed],
            self._bands,
            doublings,
        )

    def __call__(self, samples: Samples, frames: int, hop: int) -> Tensor:
        """Returns (frames, bands). Frame i starts at sample i * hop, and `spare_frames` more must fit."""
        steps = -(-frames // _LANES)
        out = torch.empty(_LANES * steps, self._bands, dtype=torch.float32)
        work = out.new_empty(thread_count(), (3 * self._fft // 2 + 2) * _LANES)
        _filtered_spectra(torch.from_numpy(samples), out, work, steps, hop, *self._tables)
        return out[:frames]
