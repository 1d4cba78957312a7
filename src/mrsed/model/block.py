"""One convolutional block: convolution, batch norm, gate, dropout, pooling.

The early blocks are bound by memory traffic, so the steps are arranged to pass over the data seldom.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from mrsed.model.networks.crnn import CrnnArchitecture

_DROPOUT_STEPS = 256  # the dropout rate is rounded to a multiple of one over this


def random_bits(count: int, steps: int, device: torch.device) -> Tensor:
    """Returns bytes that hold at least `count` independent bits, each set with probability `steps` / 256."""

    def fair_bits() -> Tensor:
        return torch.empty(-(-count // 64), dtype=torch.int64, device=device).random_(-(2**63), None)

    # OR with fair bits turns a probability p into (1 + p) / 2, and AND turns it into p / 2.
    bits = fair_bits()
    for digit in reversed(f"{steps:08b}".rstrip("0")[:-1]):
        bits = bits | fair_bits() if digit == "1" else bits & fair_bits()
    return bits.view(torch.uint8)


class Block(nn.Module):
    closers: Tensor

    def __init__(
        self, inputs: int, filters: int, pool: tuple[int, int], architecture: CrnnArchitecture
    ) -> None:
        super().__init__()
        self.convolution = nn.Conv2d(inputs, filters, 3, padding=1)
        self.norm = nn.BatchNorm2d(filters, eps=1e-3, momentum=architecture.batch_norm_momentum)
        self.gate = nn.Linear(filters, filters)
        self.cell, self.max_pooling = pool, architecture.pooling == "max"
        self.pool = nn.MaxPool2d(pool) if self.max_pooling else nn.AvgPool2d(pool)
        self.dropout_steps = round(architecture.dropout * _DROPOUT_STEPS)
        # For each byte, -inf where a bit is set.
        bits = torch.arange(256)[:, None].bitwise_right_shift(torch.arange(8)) % 2
        self.register_buffer("closers", torch.where(bits == 1, -torch.inf, 0.0), persistent=False)

    @property
    def kept(self) -> float:
        """The share of units that dropout leaves."""
        return 1 - self.dropout_steps / _DROPOUT_STEPS if self.training else 1

    def dropped_bits(self, units: int, device: torch.device) -> Tensor:
        return random_bits(units, self.dropout_steps, device)

    def dropped(self, x: Tensor) -> Tensor:
        """Returns a tensor like `x`, with -inf at the units to drop and 0 elsewhere."""
        batch, channels, frames, bands = x.shape
        bits = self.dropped_bits(x.numel(), x.device)
        mask = self.closers.to(x.dtype).index_select(0, bits.int()).view(-1)[: x.numel()]
        return mask.view(batch, frames, bands, channels).permute(0, 3, 1, 2).detach()

    def running_norm(self) -> tuple[Tensor, Tensor]:
        """Returns the scale and shift that, outside training, follow the convolution without its bias."""
        norm = self.norm
        assert norm.running_var is not None
        scale = norm.weight * torch.rsqrt(norm.running_var + norm.eps)
        return scale, (self.convolution.bias - norm.running_mean) * scale + norm.bias  # type: ignore[operator]

    def _normalised_convolution(self, x: Tensor) -> Tensor:
        if self.training:
            return self.norm(self.convolution(x))
        scale, bias = self.running_norm()
        return functional.conv2d(x, self.convolution.weight * scale[:, None, None, None], bias, padding=1)

    def forward(self, x: Tensor) -> Tensor:
        x = self._normalised_convolution(x)
        weight: Tensor = self.gate.weight[:, :, None, None]
        bias: Tensor = self.gate.bias
        if self.kept < 1:
            # Shutting the sigmoid drops a unit at no cost to the backward pass.
            opening = self.dropped(x).add_(x).sigmoid_()
            weight, bias = weight / self.kept, bias / self.kept
        else:
            opening = x.sigmoid()
        # Dilation means nothing to a 1x1 kernel, but it makes PyTorch use oneDNN for small batches too.
        linear = functional.conv2d(x, weight, bias, dilation=2 if x.is_cpu else 1)
        return self.pool(linear * opening if linear.requires_grad else linear.mul_(opening))
