"""Brings a pretrained encoder's embeddings to the width and frames of a network's own features."""

import torch
from torch import Tensor, nn

_DROPOUT = 0.3
# Some training clips lose their embeddings, so that the rest of the network has to learn the classes too.
_SHARE_OF_CLIPS_DROPPED = 0.2


class EmbeddingLayer(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.dropout, self.linear = nn.Dropout(_DROPOUT), nn.Linear(inputs, outputs)
        self._gain = (outputs / inputs) ** 0.5  # a wide encoder would otherwise make the steps too large

    def forward(self, embeddings: Tensor, frames: int) -> Tensor:
        """Map (clips, any frames, inputs) to (clips, frames, outputs), interpolating in time."""
        narrowed = self.linear(self.dropout(embeddings) * self._gain).tanh()
        if self.training:
            narrowed = narrowed * (torch.rand_like(narrowed[:, :1, :1]) > _SHARE_OF_CLIPS_DROPPED)
        # A product with a matrix, because the gradient of `interpolate` is summed in any order on CUDA.
        identity = torch.eye(narrowed.shape[1], dtype=embeddings.dtype, device=narrowed.device)
        return nn.functional.interpolate(identity[None], frames, mode="linear").mT @ narrowed
