"""Products of long matrices. PyTorch leaves them to MKL, which is half as fast on an AMD core."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from mrsed.model.kernels.algebra import Matrix, multiply, pack
from mrsed.native.compiler import Thread, kernel, thread_count
from mrsed.native.vectors import Array, Value, minimum

_ROWS_AT_ONCE = 96


def _stretches(thread: Thread, rows: Value) -> Iterator[tuple[Value, Value]]:
    """Loops over the first row and the length of each stretch that falls to this thread."""
    for stretch in thread.share((rows + _ROWS_AT_ONCE - 1) // _ROWS_AT_ONCE):
        first = stretch * _ROWS_AT_ONCE
        yield first, minimum(rows - first, _ROWS_AT_ONCE)


@kernel
def _affine(thread: Thread, rows: Value, *arrays: Array, inputs: int, outputs: int, transposed: bool) -> None:
    x, weights, bias, y = arrays
    matrix = Matrix(weights, inputs).transposed() if transposed else Matrix(weights, outputs)
    right = pack(matrix, inputs, outputs, thread.scratch(inputs * outputs))
    for first, count in _stretches(thread, rows):
        left, out = Matrix(x, inputs).corner(first, 0), Matrix(y, outputs).corner(first, 0)
        multiply(left, right, (count, inputs, outputs), out, plus=Matrix(bias, 0))


@kernel
def _outer_products(
    thread: Thread, dy: Array, x: Array, sums: Array, rows: Value, *, inputs: int, outputs: int
) -> None:
    out = Matrix(sums + thread.number * outputs * inputs, inputs)
    for first, count in _stretches(thread, rows):
        left, right = Matrix(dy, outputs).corner(first, 0), Matrix(x, inputs).corner(first, 0)
        multiply(left.transposed(), right, (outputs, count, inputs), out, plus=out)


def _product(x: Tensor, weights: Tensor, bias: Tensor, transposed: bool) -> Tensor:
    inputs, outputs = x.shape[-1], len(bias)
    y = x.new_empty(*x.shape[:-1], outputs)
    _affine(x.numel() // inputs, x, weights, bias, y, inputs=inputs, outputs=outputs, transposed=transposed)
    return y


def weight_gradient(x: Tensor, dy: Tensor) -> Tensor:
    """Returns (outputs, inputs), summed over all but the last axis of `x` and `dy`."""
    inputs, outputs = x.shape[-1], dy.shape[-1]
    sums = x.new_zeros(thread_count(), outputs, inputs)
    _outer_products(dy, x, sums, x.numel() // inputs, inputs=inputs, outputs=outputs)
    return sums.sum(dim=0)


class Linear(torch.autograd.Function):
    """Computes `nn.functional.linear`, for a contiguous input."""

    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        context.save_for_backward(x, weight)
        return _product(x, weight, bias, transposed=True)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, dy: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        x, weight = context.saved_tensors
        dx = _product(dy, weight, x.new_zeros(x.shape[-1]), transposed=False)
        return dx, weight_gradient(x, dy), dy.flatten(0, -2).sum(dim=0)
