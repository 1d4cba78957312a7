"""Each kernel beside the PyTorch operations that it replaces, at the sizes of a real training.

The network's parts go forward and backward, at the paper's BS.
"""

from functools import partial
from itertools import pairwise

import numpy as np
import torch
from cases import CLASSES, Case, training_of, without_kernels
from torch import nn

from mrsed.features.mel import MelSpectrogram
from mrsed.model.crnn import CRNN
from mrsed.model.kernels.blocks import run_blocks
from mrsed.model.kernels.convolution import MeasuredConvolution
from mrsed.model.kernels.gate import Form, GateAndPool
from mrsed.model.kernels.linear import Linear
from mrsed.model.kernels.recurrence import run_gru

BS = training_of("paper", "BS").network
CLIPS = 24


def layer_case(ours, theirs, layers, inputs):
    """`ours` and `theirs` each take a layer and its input."""

    def there_and_back(run):
        for layer, x in zip(layers, inputs, strict=True):
            y = run(layer, x)
            y.backward(torch.ones_like(y))
            x.grad = None

    return Case(partial(there_and_back, ours), {"PyTorch": partial(there_and_back, theirs)})


def later_blocks(channels_of):
    """All but the first, and for each an image of its size with that many channels, which come last."""
    blocks, images = CRNN(BS, CLASSES).blocks, []
    frames, bands = BS.front_end.clip_frames, BS.front_end.mel_bands
    for before, block in pairwise(blocks):
        frames, bands = frames // before.cell[0], bands // before.cell[1]
        images.append(torch.randn(CLIPS, frames, bands, channels_of(block), requires_grad=True))
    return blocks[1:], images


def first_block(_):
    spectrograms = torch.randn(CLIPS, BS.front_end.clip_frames, BS.front_end.mel_bands)
    return layer_case(
        run_blocks,
        lambda blocks, x: blocks(x[..., None].permute(0, 3, 1, 2)),
        [CRNN(BS, CLASSES).blocks[:1]],
        [spectrograms],
    )


def convolution(_):
    """The kernel also gives batch norm's moments, which PyTorch is spared here."""
    return layer_case(
        lambda block, x: MeasuredConvolution.apply(x, block.convolution.weight)[0],
        lambda block, x: torch.conv2d(x.permute(0, 3, 1, 2), block.convolution.weight, padding=1),
        *later_blocks(lambda block: block.convolution.in_channels),
    )


def gate(_):
    def ours(block, x):
        form = Form(x.shape[3], block.cell, block.max_pooling, block.kept, patches=False)
        parameters = *block.norm.parameters(), *block.gate.parameters()
        return GateAndPool.apply(form, x, *parameters, block.dropped_bits(x.numel(), x.device))

    blocks, images = later_blocks(lambda block: block.convolution.out_channels)
    for block in blocks:
        block.convolution = nn.Identity()
    return layer_case(ours, lambda block, x: block(x.permute(0, 3, 1, 2)), blocks, images)


def gru(_):
    layers = CRNN(BS, CLASSES).gru
    x = torch.randn(CLIPS, BS.clip_scores, layers.input_size, requires_grad=True)
    return layer_case(run_gru, lambda layers, x: layers(x)[0], [layers], [x])


def linear(_):
    """The products that feed the GRU's second layer."""
    x = torch.randn(CLIPS, BS.clip_scores, 256, requires_grad=True)
    return layer_case(
        lambda layer, x: Linear.apply(x, layer.weight, layer.bias),
        nn.Linear.forward,
        [nn.Linear(256, 768)],
        [x],
    )


def fft(_):
    samples = np.random.default_rng(0).normal(size=BS.front_end.clip_samples).astype(np.float32)
    ours, theirs = MelSpectrogram(BS.front_end), without_kernels(lambda: MelSpectrogram(BS.front_end))()
    return Case(partial(ours.magnitudes, samples), {"PyTorch": partial(theirs.magnitudes, samples)})


PARTS = {f"kernel_{part.__name__}": part for part in (first_block, convolution, gate, gru, linear, fft)}
