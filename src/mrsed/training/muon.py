"""Muon (Jordan et al., 2024): momentum with each hidden matrix's update made orthogonal.

A short training gets much further with it than with Adam. `torch.optim.Muon` takes no convolutions, and
works in bfloat16, which is very slow on most CPUs.
"""

from typing import Any

import torch
from torch import Tensor

from mrsed.model.network import Network
from mrsed.training.adam import Adam

_MOMENTUM = 0.9
_WEIGHT_DECAY = 0.05
_ITERATIONS, _POLYNOMIAL = 5, (3.4445, -4.775, 2.0315)
_ADAM_RMS = 0.2  # updates are scaled to this, so that one learning rate serves both optimisers


def orthogonalised(matrix: Tensor) -> Tensor:
    """Returns the matrix with its singular values brought near 1, by Newton-Schulz iteration."""
    if matrix.shape[0] < matrix.shape[1]:
        return orthogonalised(matrix.T).T
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    linear, cubic, quintic = _POLYNOMIAL
    for _ in range(_ITERATIONS):
        gram = matrix.T @ matrix
        matrix = matrix.addmm(matrix, gram.addmm(gram, gram, beta=cubic, alpha=quintic), beta=linear)
    return matrix


class Muon:
    """Adam moves all but the network's `hidden_matrices`."""

    def __init__(self, network: Network) -> None:
        self._momenta = {each: torch.zeros_like(each) for each in network.hidden_matrices()}
        self._adam = Adam(each for each in network.parameters() if each not in self._momenta)

    @torch.no_grad()
    def step(self, learning_rate: Tensor) -> None:
        """Moves the weights, and clears their gradients."""
        self._adam.step(learning_rate)
        weights: list[Any] = [each for each in self._momenta if each.grad is not None]
        if not weights:
            return
        gradients = [each.grad for each in weights]
        momenta = [self._momenta[each] for each in weights]
        torch._foreach_lerp_(momenta, gradients, 1 - _MOMENTUM)
        torch._foreach_lerp_(gradients, momenta, _MOMENTUM)
        directions = [orthogonalised(each.flatten(1)) for each in gradients]
        updates = list(torch._foreach_mul(weights, _WEIGHT_DECAY))
        for each, update, direction in zip(weights, updates, directions, strict=True):
            update.add_(direction.view_as(update), alpha=_ADAM_RMS * max(direction.shape) ** 0.5)
            each.grad = None
        torch._foreach_mul_(updates, learning_rate)
        torch._foreach_sub_(weights, updates)

    def state_dict(self) -> dict[str, Any]:
        return {**self._adam.state_dict(), "momenta": list(self._momenta.values())}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self._adam.load_state_dict(saved)
        for momentum, loaded in zip(self._momenta.values(), saved["momenta"], strict=True):
            momentum.copy_(loaded)
