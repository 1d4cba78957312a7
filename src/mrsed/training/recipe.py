"""How a network is trained. The defaults are the paper's."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from mrsed.core.settings import DecibelRange, Fraction, Seconds, Settings
from mrsed.decoding.median import MedianRule
from mrsed.features.settings import FrontEnd, Resolution
from mrsed.model.architecture import AnyArchitecture, Kind, of_the_kind_in
from mrsed.model.gpus import Precision
from mrsed.model.settings import NetworkSettings

LabelEncoding = Literal["floor", "share", "parted"]

_COSINE_WARM_UP = 0.05


class BatchSizes(Settings):
    weak: NonNegativeInt = 6
    unlabelled: NonNegativeInt = 12
    strong: NonNegativeInt = 6
    mixed: NonNegativeInt = 0  # scenes made afresh from the corpus's isolated sounds

    @property
    def total(self) -> int:
        return sum(size for _, size in self)


class Mixing(Settings):
    """How fresh scenes are drawn. Each sound and background gets its own pitch, speed and filter."""

    events: Annotated[float, Field(gt=0, le=1000)] = 2.4  # on average in a whole clip, before any is dropped
    snr_db: DecibelRange = (3.0, 30.0)
    max_polyphony: PositiveInt = 2
    class_gap_seconds: NonNegativeFloat = 0.4
    pitch_semitones: Annotated[float, Field(ge=0, le=24)] = 4  # up or down
    stretch: Annotated[float, Field(ge=0, le=3)] = 0.15  # 1 allows half to double the speed
    filter_db: Annotated[float, Field(ge=0, le=40)] = 10
    # The mean numbers of unlabelled sounds in a whole clip: the corpus's other sounds, and generated ones.
    others: Annotated[float, Field(ge=0, le=100)] = 0
    distractors: Annotated[float, Field(ge=0, le=100)] = 0


class Recipe(Settings):
    network: Kind = "crnn"
    architecture: Annotated[AnyArchitecture, of_the_kind_in("network")] = Field({}, validate_default=True)
    # An ONNX file, or the name or folder of a Hugging Face model. Its frames go beside the CNN's.
    encoder: Annotated[str, Field(min_length=1)] | None = None
    batch: BatchSizes = BatchSizes()
    mixing: Mixing = Mixing()
    epochs: PositiveInt = 200
    steps_per_epoch: PositiveInt | None = None  # by default, an epoch ends with the shortest split

    optimiser: Literal["adam", "muon"] = "adam"
    learning_rate: PositiveFloat = 1e-3
    schedule: Literal["ramp", "cosine"] = "ramp"
    ramp_epochs: NonNegativeFloat = 50

    consistency_weight: NonNegativeFloat = 2  # with 0 there is no teacher
    teacher_decay: Fraction = 0.999
    teacher_snr_db: float = 30

    # Flooring both ends of an event teaches them half a frame early, and the share of each frame does not.
    # `parted` is that share, with a gap kept between events of a class that touch.
    label_encoding: LabelEncoding = "floor"
    edge_weight: NonNegativeFloat = 0  # of a loss on where the scores rise and fall
    filter_augment_db: NonNegativeFloat = 0
    low_pass_hertz: PositiveFloat | None = None  # some clips lose all above a frequency of at least this
    crop_seconds: Seconds | None = None  # train on a random stretch of each clip
    # The share of strong clips that are drawn around an event, with every class as likely, however rare.
    around_events: Fraction = 0

    # These two apply only on a GPU.
    precision: Precision = "auto"
    cuda_graph: bool = True

    # The rest of the strong split chooses the epoch. With 1, the last epoch is kept.
    training_share: Annotated[float, Field(gt=0, le=1)] = 0.8
    holdout_seed: NonNegativeInt = 26
    holdout_decoder: MedianRule = MedianRule()

    @model_validator(mode="after")
    def _can_learn(self) -> Self:
        if not (self.batch.weak or self.batch.strong or self.batch.mixed):
            raise ValueError("a batch needs weak, strong or mixed clips")
        if self.batch.mixed == self.batch.total and not self.steps_per_epoch:
            raise ValueError("mixed clips never run out: set steps_per_epoch")
        if self.batch.unlabelled and not self.consistency_weight:
            raise ValueError("only the teacher learns from unlabelled clips: set batch.unlabelled to 0")
        if self.encoder and self.batch.mixed:
            raise ValueError("mixed clips have no audio for an encoder: use batch.strong, not batch.mixed")
        if self.encoder and not self.architecture.takes_embeddings:
            raise ValueError(f"the network {self.network} cannot use an encoder")
        if self.crop_seconds and self.batch.weak:
            raise ValueError("crop_seconds needs batch.weak at 0, as a tag may not hold for part of a clip")
        return self

    def network_at(self, resolution: Resolution, front_end: FrontEnd) -> NetworkSettings:
        """`front_end` is the resolution's own, on some corpus."""
        pooling = resolution.model_dump(include={"time_pooling", "mel_pooling"})
        return NetworkSettings(
            kind=self.network, architecture=self.architecture, front_end=front_end, **pooling
        )

    @property
    def stated_steps(self) -> int:
        """The number of steps, or 0 if the data decides the length of an epoch."""
        return self.epochs * (self.steps_per_epoch or 0)

    def ramp(self, epochs_done: float) -> float:
        risen = min(1, epochs_done / self.ramp_epochs) if self.ramp_epochs else 1
        return math.exp(-5 * (1 - risen) ** 2)

    def learning_rate_at(self, epochs_done: float) -> float:
        if self.schedule == "ramp":
            return self.learning_rate * self.ramp(epochs_done)
        done = epochs_done / self.epochs
        return self.learning_rate * min(1, 0.1 + done / _COSINE_WARM_UP) * (1 + math.cos(math.pi * done)) / 2


class Training(Settings):
    """One model to train."""

    network: NetworkSettings
    recipe: Recipe
    seed: NonNegativeInt
