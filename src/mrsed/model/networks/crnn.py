"""The settings of the paper's CRNN, whose layers are in `mrsed.model.crnn`. The defaults are the paper's."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

from pydantic import Field, PositiveFloat

from mrsed.core.settings import Fraction
from mrsed.features.settings import require_one_band
from mrsed.model.architecture import Architecture

if TYPE_CHECKING:
    from mrsed.model.network import Network
    from mrsed.model.settings import NetworkSettings

# The limits are 32 times the paper's sizes, so that a slip of the finger cannot take a machine's memory.
_Width = Annotated[int, Field(ge=1, le=4096)]


class CrnnArchitecture(Architecture):
    takes_embeddings: ClassVar[bool] = True

    filters: Annotated[tuple[_Width, ...], Field(min_length=1)] = (16, 32, 64, 128, 128, 128, 128)
    pooling: Literal["average", "max"] = "average"
    dropout: Annotated[float, Field(ge=0, le=0.95)] = 0.5
    batch_norm_momentum: Fraction = 0.99  # the weight of the latest batch
    gru_units: _Width = 128
    gru_layers: Annotated[int, Field(ge=1, le=64)] = 2
    linear_deviation: PositiveFloat = 0.01  # of the linear layers' initial weights

    def build(self, settings: NetworkSettings, classes: Sequence[str]) -> Network:
        from mrsed.model.crnn import CRNN

        return CRNN(settings, classes)

    def check(self, settings: NetworkSettings) -> None:
        blocks, mel, time = len(self.filters), len(settings.mel_pooling), len(settings.time_pooling)
        if mel < blocks:
            raise ValueError(f"mel_pooling has {mel} entries, but the network has {blocks} blocks")
        if time > blocks:
            raise ValueError(f"time_pooling has {time} entries, but the network has {blocks} blocks")
        require_one_band(settings.mel_pooling, settings.front_end.mel_bands)

    @property
    def expansion(self) -> int:
        return self.filters[0]
