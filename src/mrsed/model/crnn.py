"""The CRNN of the DCASE 2020 Task 4 baseline, at any resolution."""

import math
from collections.abc import Sequence
from itertools import zip_longest

import torch
from torch import Tensor, nn

from mrsed.model.block import Block
from mrsed.model.embedding_layer import EmbeddingLayer
from mrsed.model.network import Network, Outputs
from mrsed.model.networks.crnn import CrnnArchitecture
from mrsed.model.settings import NetworkSettings
from mrsed.native.switch import suits_kernels


class CRNN(Network):
    def __init__(self, settings: NetworkSettings, classes: Sequence[str]) -> None:
        super().__init__(settings, classes)
        architecture = settings.architecture
        assert isinstance(architecture, CrnnArchitecture)
        filters = architecture.filters
        # A shallower network's last block pools all that is left, so that it works at any resolution.
        last, mel = len(filters) - 1, settings.mel_pooling
        pools = zip_longest(settings.time_pooling, (*mel[:last], math.prod(mel[last:])), fillvalue=1)
        self.blocks = nn.Sequential(
            *(Block(*sizes, architecture) for sizes in zip((1, *filters[:-1]), filters, pools, strict=True))
        )
        width = filters[-1] * (2 if settings.embedded else 1)
        self.gru = nn.GRU(
            width, architecture.gru_units, architecture.gru_layers, batch_first=True, bidirectional=True
        )
        self.dropout = nn.Dropout(architecture.dropout)
        self.frame_layer = nn.Linear(2 * architecture.gru_units, len(classes))
        self.attention_layer = nn.Linear(2 * architecture.gru_units, len(classes))
        self.apply(lambda module: _initialise(module, architecture.linear_deviation))
        if settings.embedded:
            self.embedding_layer = EmbeddingLayer(settings.embedded.width, filters[-1])
        self.blocks.to(memory_format=torch.channels_last)
        self._widths = (*filters, architecture.gru_units)

    def hidden_matrices(self) -> list[nn.Parameter]:
        return [each for each in (*self.blocks[1:].parameters(), *self.gru.parameters()) if each.dim() > 1]

    def _beside(self, convolved: Tensor, embeddings: Tensor | None) -> Tensor:
        if embeddings is None:
            return convolved
        embedded = self.embedding_layer(self.standardised_embeddings(embeddings), convolved.shape[1])
        return torch.cat([convolved, embedded], dim=2)

    def _hidden(self, standardised: Tensor, embeddings: Tensor | None) -> Tensor:
        full_precision = torch.autocast(standardised.device.type, enabled=False)
        if suits_kernels(standardised, self._widths) and not standardised.requires_grad:
            from mrsed.model.kernels.blocks import run_blocks
            from mrsed.model.kernels.recurrence import run_gru

            with full_precision:
                convolved = run_blocks(self.blocks, standardised)[:, :, 0]
                return run_gru(self.gru, self._beside(convolved, embeddings))
        # With the channel added last, the convolutions stay in the faster channels-last layout.
        convolved = self.blocks(standardised[..., None].permute(0, 3, 1, 2))
        with full_precision:
            return self.gru(self._beside(convolved[..., 0].transpose(1, 2).float(), embeddings))[0]

    def forward(self, decibels: Tensor, embeddings: Tensor | None = None) -> Outputs:
        hidden = self.dropout(self._hidden(self.standardised(decibels), embeddings))
        with torch.autocast(decibels.device.type, enabled=False):
            frame_logits = self.frame_layer(hidden)
            attention = self.attention_layer(hidden).softmax(dim=2).clamp(1e-7, 1)
        return Outputs.pooled(frame_logits, attention)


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
