"""Adam with its default settings, and with a learning rate that stays on the device."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam


class Adam:
    """PyTorch's own fused step and state, without the class `torch.optim.Adam`.

    That class can be captured in a CUDA graph, but loading its state replaces the tensors that the graph
    holds. It also imports PyTorch's compiler, which costs each training a second and 150 MB.
    """

    def __init__(self, parameters: Iterable[Tensor]) -> None:
        self._parameters = list(parameters)
        self._states = [
            {
                "exp_avg": torch.zeros_like(each),
                "exp_avg_sq": torch.zeros_like(each),
                "step": each.new_zeros(()),
            }
            for each in self._parameters
        ]

    @torch.no_grad()
    def step(self, learning_rate: Tensor) -> None:
        """Moves the weights, and clears their gradients."""
        moved = [
            (each, each.grad, state["exp_avg"], state["exp_avg_sq"], state["step"])
            for each, state in zip(self._parameters, self._states, strict=True)
            if each.grad is not None
        ]
        parameters, gradients, means, squares, steps = map(list, zip(*moved, strict=True))
        adam(
            parameters,
            gradients,
            means,
            squares,
            [],
            steps,
            fused=True,
            lr=learning_rate,
            beta1=0.9,
            beta2=0.999,
            eps=1e-8,
            weight_decay=0,
            amsgrad=False,
            maximize=False,
        )
        for each in parameters:
            each.grad = None

    def state_dict(self) -> dict[str, Any]:
        return {"state": dict(enumerate(self._states))}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        for place, state in saved["state"].items():
            for name, tensor in state.items():
                self._states[place][name].copy_(tensor)
