"""The CRNN of the DCASE 2020 Task 4 baseline, at any resolution."""

import math
from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

import torch
from torch import Tensor, nn

from mrsed.features.levels import DYNAMIC_RANGE_DB, SILENCE_DB
from mrsed.features.settings import FRAMES_PER_SCORE, TIME_POOLING
from mrsed.model.block import Block
from mrsed.model.kernels.algebra import FEWEST_LANES
from mrsed.model.kernels.blocks import run_blocks
from mrsed.model.kernels.recurrence import run_gru
from mrsed.model.settings import NetworkSettings

_FEWEST_VALUES_TO_COMPILE = 50_000  # in a training batch; smaller jobs would not repay the wait


class Outputs(NamedTuple):
    frame_logits: Tensor  # (clips, score frames, classes)
    frame_scores: Tensor
    clip_scores: Tensor  # (clips, classes)


def sounding_frames(decibels: Tensor) -> Tensor:
    """(clips, frames, 1): 0 in digital silence and padding, 1 elsewhere."""
    return (decibels.amax(dim=2, keepdim=True) > SILENCE_DB + 1e-3).to(decibels.dtype)


class CRNN(nn.Module):
    """Takes mel spectrograms in decibels as (clips, frames, bands)."""

    band_mean: Tensor
    band_deviation: Tensor

    def __init__(self, settings: NetworkSettings, classes: Sequence[str]) -> None:
        super().__init__()
        self.settings, self.classes, self.front_end = settings, tuple(classes), settings.front_end
        architecture = settings.architecture
        bands = self._heard_bands = settings.front_end.bands_within(architecture.bandwidth)
        filters = architecture.filters
        pools = zip_longest(TIME_POOLING, settings.mel_pooling, fillvalue=1)
        self.register_buffer("band_mean", torch.zeros(bands))
        self.register_buffer("band_deviation", torch.ones(bands))
        self.blocks = nn.Sequential(
            *(Block(*sizes, architecture) for sizes in zip((1, *filters[:-1]), filters, pools, strict=True))
        )
        self.gru = nn.GRU(
            filters[-1], architecture.gru_units, architecture.gru_layers, batch_first=True, bidirectional=True
        )
        self.dropout = nn.Dropout(architecture.dropout)
        self.frame_layer = nn.Linear(2 * architecture.gru_units, len(classes))
        self.attention_layer = nn.Linear(2 * architecture.gru_units, len(classes))
        self.apply(lambda module: _initialise(module, architecture.linear_deviation))
        self.blocks.to(memory_format=torch.channels_last)

    def within_range(self, decibels: Tensor) -> Tensor:
        """The input before each band is standardised."""
        heard = decibels[..., : self._heard_bands]
        heard = torch.maximum(heard, heard.amax(dim=(1, 2), keepdim=True) - DYNAMIC_RANGE_DB)
        if not self.settings.architecture.normalise_level:
            return heard
        sounding = sounding_frames(decibels)
        total = (heard.mean(dim=2, keepdim=True) * sounding).sum(dim=1, keepdim=True)
        return heard - total / sounding.sum(dim=1, keepdim=True).clamp(min=1)

    def _fits_kernels(self, x: Tensor) -> bool:
        architecture = self.settings.architecture
        widths = (*architecture.filters, architecture.gru_units)
        usual = x.is_cpu and x.dtype == torch.float32 and not x.requires_grad
        return usual and not any(width % FEWEST_LANES for width in widths)

    def _hidden(self, standardised: Tensor, compiled: bool) -> Tensor:
        full_precision = torch.autocast(standardised.device.type, enabled=False)
        if compiled and self._fits_kernels(standardised):
            with full_precision:
                return run_gru(self.gru, run_blocks(self.blocks, standardised)[:, :, 0])
        # With the channel added last, the convolutions stay in the faster channels-last layout.
        convolved = self.blocks(standardised[..., None].permute(0, 3, 1, 2))
        with full_precision:
            return self.gru(convolved[..., 0].transpose(1, 2).float())[0]

    def forward(self, decibels: Tensor, compiled: bool | None = None) -> Outputs:
        """`compiled` asks for the CPU's kernels, which by default serve training on all but tiny batches."""
        if compiled is None:
            compiled = self.training and decibels.numel() >= _FEWEST_VALUES_TO_COMPILE
        standardised = (self.within_range(decibels) - self.band_mean) / self.band_deviation
        if unheard_bands := self.settings.front_end.mel_bands - self._heard_bands:
            standardised = nn.functional.pad(standardised, (0, unheard_bands))
        hidden = self.dropout(self._hidden(standardised, compiled))
        with torch.autocast(decibels.device.type, enabled=False):
            frame_logits = self.frame_layer(hidden)
            attention = self.attention_layer(hidden).softmax(dim=2).clamp(1e-7, 1)
        frame_scores = frame_logits.sigmoid()
        return Outputs(
            frame_logits, frame_scores, (frame_scores * attention).sum(dim=1) / attention.sum(dim=1)
        )

    def score(self, decibels: Tensor, compiled: bool = False) -> Tensor:
        """Frame scores for detection: 0 in digital silence, whatever the network makes of it."""
        sounding = nn.functional.max_pool1d(sounding_frames(decibels).transpose(1, 2), FRAMES_PER_SCORE)
        return self(decibels, compiled).frame_scores * sounding.transpose(1, 2)


def _initialise(module: nn.Module, linear_deviation: float) -> None:
    if isinstance(module, nn.GRU):
        for matrix in (parameter for parameter in module.parameters() if parameter.dim() > 1):
            nn.init.orthogonal_(matrix)
    elif isinstance(module, nn.Conv2d):
        nn.init.xavier_uniform_(module.weight, gain=math.sqrt(2))
    elif isinstance(module, nn.BatchNorm2d):
        nn.init.normal_(module.weight, 1, 0.02)
    elif isinstance(module, nn.Linear):
        nn.init.normal_(module.weight, 0, linear_deviation)
    if isinstance(bias := getattr(module, "bias", None), Tensor):
        nn.init.zeros_(bias)
