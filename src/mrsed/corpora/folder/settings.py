"""A corpus made of whatever a user's folder holds."""

from typing import Annotated, Literal

from pydantic import Field

from mrsed.core.settings import Settings
from mrsed.corpora.settings import CorpusSettings, Split
from mrsed.corpora.synthesis.settings import (
    LOWEST_SAMPLE_RATE,
    PathSetting,
    SceneCounts,
    SplitSettings,
    UniformScenes,
)


class SurveySettings(Settings):
    """All that decides what each file is taken as, and which are held out."""

    path: str
    validation_share: float
    seed: int
    folds: int = 0


class FolderCorpus(CorpusSettings):
    kind: Literal["folder"]
    path: PathSetting
    title: str = "A folder of sounds, not DESED"
    sample_rate: Annotated[int, Field(ge=LOWEST_SAMPLE_RATE, le=384_000)] = 16_000
    validation_share: Annotated[float, Field(ge=0, lt=1)] = 0.2
    # With folds, every model holds out its own, and `validation_share` plays no part.
    folds: Literal[0] | Annotated[int, Field(ge=2, le=100)] = 0
    seed: Annotated[int, Field(ge=0)] = 0
    clips: SceneCounts = SceneCounts()  # mixed from the isolated sounds, if the folder has any
    scenes: UniformScenes = UniformScenes()

    def of_survey(self) -> SurveySettings:
        return SurveySettings(**self.model_dump(include=set(SurveySettings.model_fields)))

    def of_scenes(self, split: Split, soundbank: str) -> SplitSettings:
        """Only training scenes are pitch-shifted, and only they have other sounds among the events."""
        scenes = self.scenes.model_copy(
            update={} if split == "strong" else {"pitch_semitones": None, "others": 0}
        )
        stated = self.model_dump(include={"sample_rate", "clip_seconds", "seed"}) | self.clips.of_split(split)
        return SplitSettings(split=split, soundbank=soundbank, scenes=scenes, **stated)
