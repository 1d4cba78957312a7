"""What training, scoring and export need of any network. docs/code.md shows how to add one."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from mrsed.features.levels import DYNAMIC_RANGE_DB, SILENCE_DB
from mrsed.features.mel import float32_by_default
from mrsed.model.settings import NetworkSettings


class Outputs(NamedTuple):
    frame_logits: Tensor  # (clips, score frames, classes)
    frame_scores: Tensor
    clip_scores: Tensor  # (clips, classes)

    @classmethod
    def pooled(cls, frame_logits: Tensor, weights: Tensor | None = None) -> Self:
        """A clip's score is a weighted mean of its frames' scores, which by default weigh themselves."""
        scores = frame_logits.float().sigmoid()
        weights = scores.clamp(min=1e-7) if weights is None else weights
        return cls(frame_logits.float(), scores, (scores * weights).sum(dim=1) / weights.sum(dim=1))


def sounding_frames(decibels: Tensor) -> Tensor:
    """Return (clips, frames, 1), which is 0 in digital silence and padding, and 1 elsewhere."""
    return (decibels.amax(dim=2, keepdim=True) > SILENCE_DB + 1e-3).to(decibels.dtype)


def _moments(batches: Iterable[Tensor]) -> tuple[Tensor, Tensor]:
    """Return the mean and variance of each feature, over batches of (clips, frames, features)."""
    sums, count = torch.zeros((), dtype=torch.float64), 0
    for batch in batches:
        frames = batch.flatten(0, 1).double()
        sums = sums + torch.stack([frames.sum(dim=0), frames.square().sum(dim=0)])
        count += len(frames)
    mean, mean_square = sums / count
    return mean, mean_square - mean.square()


class Network(nn.Module, ABC):
    """Takes mel spectrograms in decibels as (clips, frames, bands). A subclass adds layers and `forward`."""

    band_mean: Tensor
    band_deviation: Tensor
    embedding_mean: Tensor
    embedding_deviation: Tensor

    def __init__(self, settings: NetworkSettings, classes: Sequence[str]) -> None:
        super().__init__()
        self.settings, self.classes = settings, tuple(classes)
        self.front_end, self.frame_seconds = settings.front_end, settings.score_seconds
        self._heard_bands = settings.front_end.bands_within(settings.architecture.bandwidth)
        self.register_buffer("band_mean", torch.zeros(self._heard_bands))
        self.register_buffer("band_deviation", torch.ones(self._heard_bands))
        if settings.embedded:
            self.register_buffer("embedding_mean", torch.zeros(settings.embedded.width))
            self.register_buffer("embedding_deviation", torch.ones(settings.embedded.width))

    @abstractmethod
    def forward(self, decibels: Tensor) -> Outputs:
        """Gives a score frame for every whole `settings.frames_per_score` frames."""

    def score(self, decibels: Tensor, *embeddings: Tensor) -> Tensor:
        """Return frame scores for detection. They are 0 in digital silence, whatever the network says."""
        sounding = sounding_frames(decibels).transpose(1, 2)
        sounding = nn.functional.max_pool1d(sounding, self.settings.frames_per_score)
        return self(decibels, *embeddings).frame_scores * sounding.transpose(1, 2)

    def within_range(self, decibels: Tensor) -> Tensor:
        """Limit the input's bandwidth and dynamic range, and remove its level if the architecture asks."""
        heard = decibels[..., : self._heard_bands]
        heard = torch.maximum(heard, heard.amax(dim=(1, 2), keepdim=True) - DYNAMIC_RANGE_DB)
        if not self.settings.architecture.normalise_level:
            return heard
        sounding = sounding_frames(decibels)
        total = (heard.mean(dim=2, keepdim=True) * sounding).sum(dim=1, keepdim=True)
        return heard - total / sounding.sum(dim=1, keepdim=True).clamp(min=1)

    def standardised(self, decibels: Tensor) -> Tensor:
        """Return the input for the first layer. Bands above the architecture's `bandwidth` are zero."""
        heard = (self.within_range(decibels) - self.band_mean) / self.band_deviation
        unheard_bands = self.front_end.mel_bands - self._heard_bands
        return nn.functional.pad(heard, (0, unheard_bands)) if unheard_bands else heard

    def fit_scaling(self, batches: Iterable[Tensor], *twins: Self) -> None:
        """Measures the mean and deviation that standardise each band, here and in the `twins`."""
        mean, variance = _moments(map(self.within_range, batches))
        for network in (self, *twins):
            network.band_mean.copy_(mean)
            # A band above the recordings' bandwidth may never vary.
            network.band_deviation.copy_(variance.clamp(min=1e-2).sqrt())

    def standardised_embeddings(self, embeddings: Tensor) -> Tensor:
        """Prepare (clips, frames, width) for a layer. The encoder's frames divide each clip evenly."""
        return (embeddings.float() - self.embedding_mean) / self.embedding_deviation

    def fit_embedding_scaling(self, batches: Iterable[Tensor], *twins: Self) -> None:
        mean, variance = _moments(batches)
        deviation = variance.clamp(min=1e-12).sqrt()
        for network in (self, *twins):
            network.embedding_mean.copy_(mean)
            # A dimension that hardly varied in training must not be blown up when it does vary.
            network.embedding_deviation.copy_((deviation + deviation.mean()) / 2)

    def hidden_matrices(self) -> list[nn.Parameter]:
        """The weights between hidden layers, which Muon moves. By default, all but the first and the last."""
        return [each for each in self.parameters() if each.dim() > 1][1:-1]


def build_network(settings: NetworkSettings, classes: Sequence[str]) -> Network:
    """Build a network with fresh weights, on the CPU."""
    with float32_by_default():
        return settings.architecture.build(settings, classes)
