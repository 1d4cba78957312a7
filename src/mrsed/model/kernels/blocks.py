"""Runs `Block`s through the kernels, in float32. Images are (clips, frames, bands, channels)."""

from typing import Any

import torch
from torch import Tensor, nn

from mrsed.model.block import Block
from mrsed.model.kernels.convolution import MeasuredConvolution, convolve
from mrsed.model.kernels.gate import Form, GateAndPool
from mrsed.model.kernels.patches import bordered, patch_moments


def _training_norm(block: Block, mean: Tensor, variance: Tensor, pixels: int) -> tuple[Tensor, Tensor]:
    """Updates the running statistics, and returns the scale and shift for this batch.

    The moments are those of the convolution without its bias, which batch norm cancels.
    """
    norm: Any = block.norm  # a type checker takes all of its parts to be optional
    bias: Any = block.convolution.bias
    with torch.no_grad():
        norm.running_mean.lerp_(mean + bias, norm.momentum)
        norm.running_var.lerp_(variance * (pixels / (pixels - 1)), norm.momentum)
        norm.num_batches_tracked.add_(1)
    scale = norm.weight * torch.rsqrt(variance + norm.eps)
    # The bias keeps a gradient, of zero, so that the optimiser's state has the same parts on any device.
    return scale, norm.bias.addcmul(mean, scale, value=-1).add(bias, alpha=0)


def _run_block(block: Block, x: Tensor) -> Tensor:
    weight, pixels, first = block.convolution.weight, x.shape[:3].numel(), x.dim() == 3
    measures = block.training and block.norm.training
    if first:
        x, weight = bordered(x), weight.flatten(1)
        if measures:
            mean, covariance = patch_moments(x)
            moments = weight @ mean, (weight @ covariance * weight).sum(dim=1)
    elif measures or (torch.is_grad_enabled() and (x.requires_grad or weight.requires_grad)):
        x, *moments = MeasuredConvolution.apply(x, weight)
    else:
        x, _ = convolve(x, weight)
    scale, shift = _training_norm(block, *moments, pixels) if measures else block.running_norm()

    weights: Tensor = block.gate.weight
    bias: Tensor = block.gate.bias
    if first:
        normalised = weight * scale[:, None]
        weights, bias = torch.cat([normalised, weights @ normalised]), torch.cat([shift, block.gate(shift)])
    form = Form(len(scale), block.cell, block.max_pooling, block.kept, first)
    dropped = block.dropped_bits(pixels * len(scale), x.device) if block.kept < 1 else x.new_empty(0)
    return GateAndPool.apply(form, x, scale, shift, weights, bias, dropped)


def run_blocks(blocks: nn.Sequential, spectrograms: Tensor) -> Tensor:
    if spectrograms.requires_grad and torch.is_grad_enabled():
        raise ValueError("the kernels give no gradient for spectrograms")
    x = spectrograms
    for block in blocks:
        assert isinstance(block, Block)
        x = _run_block(block, x)
    return x
