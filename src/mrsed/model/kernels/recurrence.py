"""The bidirectional GRU. These kernels step from one frame to the next, and `linear` does the rest.

Tensors are (clips, frames, directions, units). Those of the gates hold reset, update and candidate in turn.
The states before each step and the gradients of their products have the direction first.
"""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

from mrsed.model.kernels.algebra import Matrix, lanes_for, multiply, pack, sigmoid
from mrsed.model.kernels.linear import Linear, weight_gradient
from mrsed.native.compiler import Thread, kernel
from mrsed.native.vectors import Array, Value, loop, minimum, where

_CLIPS = 4  # these step together, so that they share the fetching of the weights


def _jobs(
    thread: Thread, clips: Value, weights: Array, units: int, transposed: bool
) -> Iterator[tuple[Value, Value, Value, Array]]:
    """Loops over a direction, a first clip, a count of clips, and the direction's packed weights."""
    groups, size = (clips + _CLIPS - 1) // _CLIPS, 3 * units * units
    packed = thread.scratch(2 * size)
    for direction in loop(2):
        matrix, out = Matrix(weights + direction * size, units), packed + direction * size
        if transposed:
            pack(matrix.transposed(), units, 3 * units, out)
        else:
            pack(matrix, 3 * units, units, out)
    for job in thread.share(2 * groups):
        direction, first = job // groups, job % groups * _CLIPS
        yield direction, first, minimum(clips - first, _CLIPS), packed + direction * size


def _start(clip: Value, frame: Value, frames: Value, direction: Value, units: int) -> Value:
    """Where that frame's units begin, in a tensor that has the clip first."""
    return ((clip * frames + frame) * 2 + direction) * units


def _row(clip: Value, frame: Value, clips: Value, frames: Value, direction: Value) -> Value:
    """Returns that frame's row in a tensor that has the direction first."""
    return (direction * clips + clip) * frames + frame


def _scratch(thread: Thread, columns: int) -> Matrix:
    return Matrix(thread.zeros(_CLIPS * columns), columns)


@kernel
def _forward(thread: Thread, clips: Value, frames: Value, *arrays: Array, units: int, saves: bool) -> None:
    inputs, weights, bias, hidden, states, saved = arrays
    lanes = lanes_for(units)
    for direction, first, count, own_weights in _jobs(thread, clips, weights, units, transposed=True):
        state, recurrent = _scratch(thread, units), _scratch(thread, 3 * units)
        own_bias = bias + direction * 3 * units
        for step in loop(frames):
            multiply(state, own_weights, (_CLIPS, units, 3 * units), recurrent, plus=Matrix(own_bias, 0))
            for clip in loop(count):
                frame = where(direction < 1, step, frames - 1 - step)
                start = _start(first + clip, frame, frames, direction, units)
                for unit in loop(units, lanes):
                    x, h = (
                        [(each + unit)[gate * units, lanes] for gate in range(3)]
                        for each in (inputs + 3 * start, recurrent.at(clip))
                    )
                    reset, update = sigmoid(x[0] + h[0]), sigmoid(x[1] + h[1])
                    candidate = 2 * sigmoid(2 * (x[2] + reset * h[2])) - 1
                    before = state.at(clip)[unit, lanes]
                    state.at(clip)[unit] = hidden[start + unit] = candidate + update * (before - candidate)
                    if saves:
                        states[_row(first + clip, frame, clips, frames, direction) * units + unit] = before
                        for part, value in enumerate([reset, update, candidate, h[2]]):
                            saved[4 * start + part * units + unit] = value


@kernel
def _backward(thread: Thread, clips: Value, frames: Value, *arrays: Array, units: int) -> None:
    """`dx` and `dh` are the gradients of what the input and the state add to the gates."""
    d_hidden, weights, states, saved, dx, dh = arrays
    lanes = lanes_for(units)
    for direction, first, count, own_weights in _jobs(thread, clips, weights, units, transposed=False):
        d_state, d_recurrent = _scratch(thread, units), _scratch(thread, 3 * units)
        for step in loop(frames):
            for clip in loop(count):
                frame = where(direction < 1, frames - 1 - step, step)
                start = _start(first + clip, frame, frames, direction, units)
                row = _row(first + clip, frame, clips, frames, direction)
                for unit in loop(units, lanes):
                    before = states[row * units + unit, lanes]
                    reset, update, candidate, recurrent = (
                        saved[4 * start + part * units + unit, lanes] for part in range(4)
                    )
                    gradient = d_hidden[start + unit, lanes] + d_state.at(clip)[unit, lanes]
                    d_state.at(clip)[unit] = gradient * update
                    d_candidate = gradient * (1 - update) * (1 - candidate * candidate)
                    d_reset = d_candidate * recurrent * reset * (1 - reset)
                    d_update = gradient * (before - candidate) * update * (1 - update)
                    for gate, value in enumerate([d_reset, d_update, d_candidate]):
                        place, gated = gate * units + unit, value * reset if gate == 2 else value
                        dx[3 * start + place] = value
                        dh[3 * row * units + place] = d_recurrent.at(clip)[place] = gated
            multiply(d_recurrent, own_weights, (_CLIPS, 3 * units, units), d_state, plus=d_state)


class _Recurrence(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, weights: Tensor, bias: Tensor) -> Tensor:
        size, units = inputs.shape[:2], weights.shape[2]
        hidden, saves = inputs.new_empty(*size, 2 * units), any(context.needs_input_grad)
        rows = size.numel() if saves else 0
        states, saved = inputs.new_empty(2, rows, units), inputs.new_empty(rows, 2, 4, units)
        _forward(*size, inputs, weights, bias, hidden, states, saved, units=units, saves=saves)
        context.save_for_backward(weights, states, saved)
        return hidden

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, d_hidden: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        weights, states, saved = context.saved_tensors
        size, units = d_hidden.shape[:2], weights.shape[2]
        dx, dh = saved.new_empty(*size, 6 * units), saved.new_empty(2, size.numel(), 3 * units)
        _backward(*size, d_hidden.contiguous(), weights, states, saved, dx, dh, units=units)
        return dx, torch.stack(list(map(weight_gradient, states, dh))), dh.sum(dim=1)


def run_gru(gru: nn.GRU, x: Tensor) -> Tensor:
    """Computes `gru(x)[0]`, for a GRU that is bidirectional and takes the batch first."""
    for layer in range(gru.num_layers):
        input_weights, input_bias, weights, bias = (
            torch.stack([getattr(gru, f"{name}_l{layer}{way}") for way in ("", "_reverse")])
            for name in ("weight_ih", "bias_ih", "weight_hh", "bias_hh")
        )
        inputs = Linear.apply(x.contiguous(), input_weights.flatten(0, 1), input_bias.flatten())
        x = _Recurrence.apply(inputs, weights, bias)
    return x
