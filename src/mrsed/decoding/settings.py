"""How the scores of several models become one, and how scores become events.

A decoder is a module of this package with one subclass of `Rule`. The module's name is its `method`.
"""

from abc import abstractmethod
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import numpy as np
import numpy.typing as npt
from pydantic import BeforeValidator, Field, SerializeAsAny, create_model, model_validator

from mrsed.core.kinds import class_of_kind, settings_of_kind
from mrsed.core.settings import Fraction, Settings

if TYPE_CHECKING:
    from mrsed.core.scores import Scores

THRESHOLDS = tuple(percent / 100 for percent in range(1, 100, 2))
PARTING_FRAMES = 2  # the gap that the label encoding `parted` keeps between events of a class
_PACKAGE, _DEFAULT_METHOD = "mrsed.decoding", "median"

# From a threshold to the events, as (events, 2) rows of the scores: the first, and the one after the last.
# Rows need not be whole numbers. An event must start in its recording, and is cut off where that ends.
Finder = Callable[[float], npt.NDArray[Any]]
Choices = dict[str, list[dict[str, Any]]]


class Fusion(Settings):
    """A weighted mean of the members, on the finest of their frames."""

    mean_of: Literal["logits", "scores"] = "logits"
    # One for each member, in their order. Only their ratios matter, and without any they are equal.
    weights: tuple[Annotated[float, Field(ge=1e-6, le=1e6)], ...] = ()

    def weights_of(self, members: int) -> tuple[float, ...]:
        if len(self.weights) not in (0, members):
            raise ValueError(f"the fusion has {len(self.weights)} weights for {members} members")
        return self.weights or (1.0,) * members


class Rule(Settings):
    """Finds the events of one class.

    Planning imports a decoder's module for its settings, so import slow libraries inside its methods.
    """

    method: str
    threshold: Fraction = 0.5

    @abstractmethod
    def frame_scores(self, scores: "Scores", label: int) -> npt.NDArray[np.float32]:
        """Return a value for each row of the scores. The class is present where it passes the threshold."""

    def finder(self, scores: "Scores", label: int) -> Finder:
        """Does all the work that does not depend on the threshold, since tuning tries many.

        Each run of frames above the threshold is an event. Override this to split runs, or to place
        edges between frames.
        """
        # A silent frame before and after each recording ends every event within it.
        padded = np.insert(self.frame_scores(scores, label), scores.bounds, 0)
        gaps = scores.bounds + np.arange(len(scores.bounds))

        def find(threshold: float) -> npt.NDArray[np.int64]:
            active = padded > np.float32(threshold)
            edges = np.flatnonzero(active[1:] != active[:-1]).reshape(-1, 2) + 1
            return edges - np.searchsorted(gaps, edges[:, :1])

        return find

    def choices(self, typical_seconds: float) -> Choices:
        """Map each name that `tune` may list to the settings to try on such events, best guess first."""
        return {}


class Tuning(Settings):
    """An entry of the config's `decoders`. Its other keys are those of its method's `Rule`."""

    method: str
    tune: tuple[str, ...] = ()  # what each class chooses on the validation split, by event F1
    # The weight of all classes' mean F1 beside a class's own, which is noisy if it has few recordings.
    sharing: Annotated[float, Field(ge=0, le=1000)] = 0
    # In the F1 that tuning maximises, a detection that overlaps no event of its class counts this many times.
    false_alarm_weight: Annotated[float, Field(ge=1, le=1000)] = 1
    # An onset is right within the collar, and an offset within that or this share of the event's length.
    collar: Annotated[float, Field(gt=0, le=60)] = 0.2
    offset_fraction: Fraction = 0.2
    # With `tune`, makes an event's confidence the chance that it is right, in place of its mean score.
    calibrate: bool = False

    @model_validator(mode="after")
    def _can_be_tuned(self) -> Self:
        known = ["threshold", *self.untuned().choices(1)]
        if unknown := [name for name in self.tune if name not in known]:
            raise ValueError(f"tune: {self.method} has no {unknown[0]}; choose from {', '.join(known)}")
        return self

    def untuned(self) -> Rule:
        kind = class_of_kind(self.method, _PACKAGE, Rule)  # type: ignore[type-abstract]
        return kind.model_validate({name: getattr(self, name) for name in kind.model_fields})


@cache
def _with_tuning(method: str) -> type[Tuning]:
    kind = class_of_kind(method, _PACKAGE, Rule)  # type: ignore[type-abstract]
    return create_model(kind.__name__, __base__=(kind, Tuning))  # type: ignore[arg-type]


def decoder_settings(given: Any) -> Any:
    """Read a mapping as a `Tuning` that also has the fields of its method."""
    if not isinstance(given, dict):
        return given
    method = str(given.get("method", _DEFAULT_METHOD))
    return _with_tuning(method).model_validate(given | {"method": method})


def _rule(given: Any) -> Any:
    return settings_of_kind(given, _PACKAGE, Rule, "method", _DEFAULT_METHOD)  # type: ignore[type-abstract]


DecoderSettings = Annotated[SerializeAsAny[Tuning], BeforeValidator(decoder_settings)]


class Decoder(Settings):
    """A fitted decoder: a rule for each class."""

    rules: dict[str, Annotated[SerializeAsAny[Rule], BeforeValidator(_rule)]]
    # By class, the slope and intercept from the logit of an event's mean score to that of its confidence.
    calibration: dict[str, tuple[float, float]] = Field({})
