"""A corpus made of whatever a user's folder holds."""

from typing import Annotated, Literal

from pydantic import Field

from mrsed.core.settings import Settings
from mrsed.corpora.settings import CorpusSettings, Split
from mrsed.corpora.synthesis.settings import (
    LOWEST_SAMPLE_RATE,
    ClipCount,
    PathSetting,
    SplitSettings,
    UniformScenes,
)


class SceneCounts(Settings):
    """Clips mixed from isolated sounds, if the folder has any."""

    strong: ClipCount = 2000
    validation: ClipCount = 400
    evaluation: ClipCount = 400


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
    clips: SceneCounts = SceneCounts()
    scenes: UniformScenes = UniformScenes()

    def of_survey(self) -> SurveySettings:
        return SurveySettings(**self.model_dump(include=set(SurveySettings.model_fields)))

    def of_scenes(self, split: Split, soundbank: str) -> SplitSettings:
        """The scored splits hear the sounds at their own pitch."""
        scenes = (
            self.scenes if split == "strong" else self.scenes.model_copy(update={"pitch_semitones": None})
        )
        shared = self.model_dump(include={"sample_rate", "clip_seconds", "seed"})
        return SplitSettings(
            split=split, clips=getattr(self.clips, split), soundbank=soundbank, scenes=scenes, **shared
        )
