"""The bidirectional GRU. Only the step from one frame to the next is a kernel; the rest is large products.

Tensors are (clips, frames, directions, units). Those of the gates hold reset, update and candidate in turn.
"""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

from mrsed.model.kernels.algebra import Matrix, lanes_for, multiply, packed, sigmoid
from mrsed.native.compiler import Thread, kernel
from mrsed.native.vectors import Array, Value, loop, minimum, where, zeros

_CLIPS = 4  # that step together, to share the fetching of the weights


def _jobs(thread: Thread, clips: Value, state: Array, units: int) -> Iterator[tuple[Value, Value, Value]]:
    """Loops over a direction, a first clip and a count of clips, with `state` cleared."""
    groups, lanes = (clips + _CLIPS - 1) // _CLIPS, lanes_for(units)
    for job in thread.share(2 * groups):
        for place in loop(_CLIPS * units, lanes):
            state[place] = zeros(lanes)
        first = job % groups * _CLIPS
        yield job // groups, first, minimum(clips - first, _CLIPS)


def _start(clip: Value, frame: Value, frames: Value, direction: Value, units: int) -> Value:
    """Where that frame's units begin, in the layout that both passes share."""
    return ((clip * frames + frame) * 2 + direction) * units


def _scratch(thread: Thread, columns: int) -> Matrix:
    return Matrix(thread.scratch(_CLIPS * columns), columns)


@kernel
def _forward(thread: Thread, clips: Value, frames: Value, *arrays: Array, units: int) -> None:
    inputs, weights, bias, hidden, saved = arrays
    state, recurrent, lanes = _scratch(thread, units), _scratch(thread, 3 * units), lanes_for(units)
    for direction, first, count in _jobs(thread, clips, state.array, units):
        for step in loop(frames):
            own_weights, own_bias = weights + direction * 3 * units * units, bias + direction * 3 * units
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
                    for part, value in enumerate([before, reset, update, candidate, h[2]]):
                        saved[5 * start + part * units + unit] = value


@kernel
def _backward(thread: Thread, clips: Value, frames: Value, *arrays: Array, units: int) -> None:
    """`dx` and `dh` are the gradients of what the input and the state add to the gates."""
    d_hidden, weights, saved, dx, dh = arrays
    d_state, d_recurrent, lanes = _scratch(thread, units), _scratch(thread, 3 * units), lanes_for(units)
    for direction, first, count in _jobs(thread, clips, d_state.array, units):
        for step in loop(frames):
            for clip in loop(count):
                frame = where(direction < 1, frames - 1 - step, step)
                start = _start(first + clip, frame, frames, direction, units)
                for unit in loop(units, lanes):
                    before, reset, update, candidate, recurrent = (
                        saved[5 * start + part * units + unit, lanes] for part in range(5)
                    )
                    gradient = d_hidden[start + unit, lanes] + d_state.at(clip)[unit, lanes]
                    d_state.at(clip)[unit] = gradient * update
                    d_candidate = gradient * (1 - update) * (1 - candidate * candidate)
                    d_reset = d_candidate * recurrent * reset * (1 - reset)
                    d_update = gradient * (before - candidate) * update * (1 - update)
                    for gate, value in enumerate([d_reset, d_update, d_candidate]):
                        place, gated = gate * units + unit, value * reset if gate == 2 else value
                        dx[3 * start + place] = value
                        dh[3 * start + place] = d_recurrent.at(clip)[place] = gated
            own_weights = weights + direction * 3 * units * units
            multiply(d_recurrent, own_weights, (_CLIPS, 3 * units, units), d_state, plus=d_state)


class _Recurrence(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, weights: Tensor, bias: Tensor) -> Tensor:
        size, units = inputs.shape[:2], weights.shape[2]
        hidden, saved = inputs.new_empty(*size, 2 * units), inputs.new_empty(*size, 2, 5, units)
        _forward(*size, inputs, packed(weights.mT), bias, hidden, saved, units=units)
        context.save_for_backward(weights, saved)
        return hidden

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, d_hidden: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        weights, saved = context.saved_tensors
        size, units = saved.shape[:2], weights.shape[2]
        dx, dh = saved.new_empty(*size, 6 * units), saved.new_empty(size.numel(), 2, 3 * units)
        _backward(*size, d_hidden.contiguous(), packed(weights), saved, dx, dh, units=units)
        before = saved.flatten(0, 1)[:, :, 0]
        return dx, torch.stack([dh[:, way].T @ before[:, way] for way in range(2)]), dh.sum(dim=0)


def run_gru(gru: nn.GRU, x: Tensor) -> Tensor:
    """As `gru(x)[0]`, for one that is bidirectional and takes the batch first."""
    for layer in range(gru.num_layers):
        input_weights, input_bias, weights, bias = (
            torch.stack([getattr(gru, f"{name}_l{layer}{way}") for way in ("", "_reverse")])
            for name in ("weight_ih", "bias_ih", "weight_hh", "bias_hh")
        )
        inputs = nn.functional.linear(x, input_weights.flatten(0, 1), input_bias.flatten())
        x = _Recurrence.apply(inputs, weights, bias)
    return x
