"""The iteration of Muon. Its matrices are so small that PyTorch spends as long on calls as on products."""

from torch import Tensor

from mrsed.model.kernels.algebra import Matrix, copy, lanes_for, multiply, spaced
from mrsed.native.compiler import Thread, kernel
from mrsed.native.vectors import Array, loop


@kernel
def _iterate(
    thread: Thread, x: Array, *, shape: tuple[int, int], polynomial: tuple[float, ...], iterations: int
) -> None:
    (rows, columns), (linear, cubic, quintic) = shape, polynomial
    lanes, step = lanes_for(columns), spaced(columns)
    gram, factor = (Matrix(thread.scratch(columns * step), step) for _ in range(2))
    given, before = Matrix(x, columns), Matrix(thread.scratch(rows * step), step)
    for _ in thread.share(1):
        for _ in loop(iterations):
            copy(given, before, rows, columns)
            multiply(before.transposed(), before, (columns, rows, columns), gram)
            multiply(gram, gram, (columns, columns, columns), factor)
            for row in loop(columns):
                square = factor.at(row)
                for column in loop(columns, lanes):
                    square[column] = cubic * gram.at(row)[column, lanes] + quintic * square[column, lanes]
                square[row] = square[row] + linear
            multiply(before, factor, (rows, columns, columns), given)


def newton_schulz(tall: Tensor, polynomial: tuple[float, ...], iterations: int) -> Tensor:
    """Applies the odd polynomial to the singular values that many times. It may overwrite its argument."""
    tall = tall.contiguous()
    _iterate(tall, shape=tuple(tall.shape), polynomial=polynomial, iterations=iterations)
    return tall
