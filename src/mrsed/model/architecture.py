"""The settings of a kind of network. Planning reads them, so this module imports no PyTorch."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import AfterValidator, BeforeValidator, Field, SerializeAsAny, ValidationInfo

from mrsed.core.kinds import class_of_kind
from mrsed.core.settings import Settings

if TYPE_CHECKING:
    from mrsed.model.network import Network
    from mrsed.model.settings import NetworkSettings


class Architecture(Settings):
    """A subclass is a kind of network, and its fields are the keys under a recipe's `architecture`."""

    takes_embeddings: ClassVar[bool] = False  # as a second argument of `forward`, if there is an encoder

    # Subtracts each clip's mean level, so that a recording's gain makes no difference.
    normalise_level: bool = False
    # The share of the spectrum that is heard. Resamplers weaken the top 8 %, each in its own way.
    bandwidth: Annotated[float, Field(gt=0, le=1)] = 1.0

    @abstractmethod
    def build(self, settings: NetworkSettings, classes: Sequence[str]) -> Network:
        """Return a network with fresh weights. This is the place to import PyTorch."""

    def check(self, settings: NetworkSettings) -> None:
        """Raises `ValueError` if the network cannot work at that resolution."""

    @property
    def expansion(self) -> int:
        """How many values the widest layer holds for each value of the input. Memory is planned from it."""
        return 16


def architecture_class(kind: str) -> type[Architecture]:
    return class_of_kind(kind, "mrsed.model.networks", Architecture)  # type: ignore[type-abstract]


def _known(kind: str) -> str:
    architecture_class(kind)
    return kind


def of_the_kind_in(key: str) -> BeforeValidator:
    """Reads a mapping as the class that the earlier field `key` names."""

    def read(given: Any, info: ValidationInfo) -> Architecture:
        if key not in info.data:
            raise ValueError(f"cannot be checked until {key} is right")
        return architecture_class(info.data[key]).model_validate(given)

    return BeforeValidator(read)


Kind = Annotated[str, AfterValidator(_known)]
AnyArchitecture = SerializeAsAny[Architecture]
