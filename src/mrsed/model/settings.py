"""What a network is made of. The defaults are the paper's."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from mrsed.core.settings import Fraction, Settings
from mrsed.features.settings import TIME_POOLING, FrontEnd, require_one_band


class Architecture(Settings):
    filters: Annotated[tuple[PositiveInt, ...], Field(min_length=len(TIME_POOLING))] = (
        16,
        32,
        64,
        128,
        128,
        128,
        128,
    )
    pooling: Literal["average", "max"] = "average"
    dropout: Annotated[float, Field(ge=0, le=0.95)] = 0.5
    batch_norm_momentum: Fraction = 0.99  # the weight of the latest batch
    gru_units: PositiveInt = 128
    gru_layers: PositiveInt = 2
    linear_deviation: PositiveFloat = 0.01  # of the linear layers' initial weights
    # Subtracts each clip's mean level, so that a recording's gain makes no difference.
    normalise_level: bool = False
    # The share of the spectrum that is heard. Resamplers weaken the top 8 %, each in its own way.
    bandwidth: Annotated[float, Field(gt=0, le=1)] = 1.0


class NetworkSettings(Settings):
    """An architecture at one resolution."""

    front_end: FrontEnd
    mel_pooling: tuple[PositiveInt, ...]
    architecture: Architecture

    @model_validator(mode="after")
    def _pools_every_block(self) -> Self:
        if len(self.mel_pooling) != (blocks := len(self.architecture.filters)):
            raise ValueError(
                f"mel_pooling has {len(self.mel_pooling)} entries, but the network has {blocks} blocks"
            )
        require_one_band(self.mel_pooling, self.front_end.mel_bands)
        return self
