"""A corpus whose clips are synthesised from isolated sounds and backgrounds."""

import os
from pathlib import Path
from string import Template
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from mrsed.core.settings import DecibelRange, Seconds, Settings, ascending
from mrsed.corpora.settings import SCORED_SPLITS, CorpusSettings, Split
from mrsed.errors import InputError

GENERATED_SOUNDBANKS = Path("results/soundbanks")
# Fewer clips than this take less time than starting a worker for them.
CLIPS_A_WORKER = 500
MOST_WORKERS = 16
LOWEST_SAMPLE_RATE = 4_000  # the loudness filter has a shelf at 1,500 Hz


def locate(setting: str) -> Path:
    """The path that a setting names, with ~ and $VARIABLES expanded. It must exist."""
    template = Template(setting)
    for name in template.get_identifiers():
        if not os.environ.get(name):
            raise InputError(f"{setting}: the environment variable {name} is not set")
    path = Path(template.safe_substitute(os.environ)).expanduser()
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    return path


PathSetting = Annotated[str, Field(min_length=1)]
ClipCount = Annotated[int, Field(ge=0, le=1_000_000)]
EventCount = Annotated[int, Field(ge=0, le=1_000)]
Semitones = Annotated[float, Field(ge=-24, le=24)]
PitchRange = Annotated[tuple[Semitones, Semitones], AfterValidator(ascending)]


class _Scenes(Settings):
    snr_db: DecibelRange = (6.0, 30.0)
    background_lufs: Annotated[float, Field(ge=-70, le=0)] = -55.0
    max_polyphony: Annotated[int, Field(ge=1)] = 2
    others: Annotated[float, Field(ge=0, le=100)] = 0  # the mean number of other sounds in a training scene


class UniformScenes(_Scenes):
    """Class, file and onset are uniform. The defaults are the test scenes."""

    kind: Literal["uniform"] = "uniform"
    events: Annotated[tuple[EventCount, EventCount], AfterValidator(ascending)] = (1, 4)
    class_gap_seconds: Annotated[float, Field(ge=0)] = 0.5
    end_margin_seconds: Seconds = 0.5  # no event starts this close to the end
    pitch_semitones: PitchRange | None = None


class CooccurrenceScenes(_Scenes):
    """DESED's recipe of 2020."""

    kind: Literal["cooccurrence"]
    occurrences: PathSetting  # a file like DESED's event_occurences_train.json
    pitch_semitones: PitchRange | None = (-3.0, 3.0)


def _uniform_by_default(scenes: object) -> object:
    return {"kind": "uniform"} | scenes if isinstance(scenes, dict) else scenes


Scenes = Annotated[
    UniformScenes | CooccurrenceScenes, Field(discriminator="kind"), BeforeValidator(_uniform_by_default)
]


class SceneCounts(Settings):
    strong: ClipCount = 2000
    validation: ClipCount = 400
    evaluation: ClipCount = 400
    # Each scored split also gets these scenes with no events.
    strangers: ClipCount = 0  # a background and one other sound
    bare: ClipCount = 0  # a background alone

    def of_split(self, split: Split) -> dict[str, int]:
        """The counts of one split, by their names in `SplitSettings`."""
        eventless = {"strangers": self.strangers, "bare": self.bare} if split in SCORED_SPLITS else {}
        return {"clips": getattr(self, split), **eventless}


class ClipCounts(SceneCounts):
    weak: ClipCount = 0
    unlabelled: ClipCount = 0


class IndexSettings(Settings):
    """All that decides which sounds serve training and which validation."""

    soundbank: str
    recordings: str | None
    validation_share: float
    seed: int


class OtherSettings(CorpusSettings):
    """All that decides how a folder of other sounds is prepared, and which of them are held out."""

    folder: str
    recordings: str | None = None
    validation_share: float = 0
    seed: int = 0


class SplitSettings(CorpusSettings):
    """All that decides one split's clips, the sounds aside."""

    split: Split
    clips: int = 0
    strangers: int = 0
    bare: int = 0
    soundbank: str = ""
    seed: int = 0
    scenes: Scenes = UniformScenes()

    @property
    def total(self) -> int:
        return self.clips + self.strangers + self.bare

    @property
    def useful_workers(self) -> int:
        return min(max(1, self.total // CLIPS_A_WORKER), MOST_WORKERS)


class SoundbankCorpus(CorpusSettings):
    kind: Literal["soundbank"]
    title: str
    soundbank: PathSetting
    evaluation_soundbank: PathSetting | None = None
    # Folders of sounds that belong to no class. Each is by default the other/ of its soundbank.
    other: PathSetting | None = None
    evaluation_other: PathSetting | None = None
    recordings: PathSetting | None = None
    validation_share: Annotated[float, Field(ge=0, lt=1)] = 0.2
    clips: ClipCounts = ClipCounts()
    seed: Annotated[int, Field(ge=0)] = 0
    scenes: Scenes = UniformScenes()

    @model_validator(mode="after")
    def _can_be_synthesised(self) -> Self:
        if self.sample_rate < LOWEST_SAMPLE_RATE:
            raise ValueError(f"measuring loudness needs a sample_rate of {LOWEST_SAMPLE_RATE} or more")
        if self.clips.validation and not self.validation_share:
            raise ValueError("with a validation_share of 0, clips.validation must be 0 too")
        return self

    def of_index(self) -> IndexSettings:
        return IndexSettings(**self.model_dump(include=set(IndexSettings.model_fields)))

    def of_others(self, folder: str, for_evaluation: bool) -> OtherSettings:
        """The test's other sounds are all scored, so the seed and the share do not concern them."""
        shared = set((CorpusSettings if for_evaluation else OtherSettings).model_fields)
        return OtherSettings(folder=folder, **self.model_dump(include=shared))

    def of_split(self, split: Split) -> SplitSettings:
        """Evaluation keeps the default scenes and seed, so that test scenes stay fixed."""
        soundbank = self.evaluation_soundbank if split == "evaluation" else self.soundbank
        if not (getattr(self.clips, split) and soundbank):
            return SplitSettings(split=split)
        stated = self.model_dump(include=set(CorpusSettings.model_fields)) | self.clips.of_split(split)
        if split != "evaluation":
            scenes = self.scenes.model_copy(update={"others": 0}) if split == "validation" else self.scenes
            stated |= {"seed": self.seed, "scenes": scenes}
        return SplitSettings(split=split, soundbank=soundbank, **stated)
