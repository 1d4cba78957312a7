"""The settings of DESED. Every default is the paper's data."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt, field_validator, model_validator

from mrsed.core.settings import Settings
from mrsed.corpora.settings import CorpusSettings, Split
from mrsed.errors import InputError

LABELS_COMMIT = "e2f61d7d2842e5dbba5cf93661a9048ceb20c555"


class Sites(Settings):
    """Where and how fast to download. None of this changes the data, so a change reruns nothing."""

    labels: str = f"https://raw.githubusercontent.com/turpaultn/dcase20_task4/{LABELS_COMMIT}/dataset"
    zenodo: str = "https://zenodo.org"
    videos: str = "https://www.youtube.com"
    cookies: Path | None = None  # a cookies.txt for the video site
    video_seconds: NonNegativeFloat = 12  # YouTube allows a guest about 300 videos an hour
    throttle_seconds: NonNegativeFloat = 3600
    retry_seconds: NonNegativeFloat = 2  # doubles with each attempt

    def cookie_file(self) -> Path | None:
        """Return the cookies file, which must exist: yt-dlp takes a mistyped path for an empty file."""
        if self.cookies and not self.cookies.expanduser().is_file():
            raise InputError(f"sites.cookies: there is no file {self.cookies}")
        return self.cookies and self.cookies.expanduser()


class Drawn(Settings):
    """A new synthetic set in place of the official one."""

    clips: Annotated[int, Field(ge=1, le=1_000_000)]
    seed: NonNegativeInt = 0


class DesedCorpus(CorpusSettings):
    kind: Literal["desed"]
    root: Path | None = None  # a copy to read in place
    clip_sources: tuple[Path, ...] = ()  # folders and archives in which clips are found by YouTube id
    store: Path = Path("data/desed")  # where downloads are kept
    min_coverage: Annotated[float, Field(gt=0, le=1)] = 0.7  # of each split's clips
    # By default, YouTube is asked only for a split of which the user has less than min_coverage.
    fetch_videos: bool | Literal["if_needed"] = "if_needed"
    shard_clips: PositiveInt = 1000
    # These two choose parts of a DESED_task copy that are not the paper's.
    later_synthetic: bool = False
    corrected_validation: bool = False
    drawn: Drawn | None = None
    real_strong: bool = False  # adds the real strongly labelled clips of 2022 to the strong split
    sites: Sites = Sites()
    label_sha256: dict[Split, str] = Field(
        default={
            "weak": "92e3c29539a274b4ad980b7536b0ac74f7676e434ccad9bb2df62199f65554f3",
            "unlabelled": "9c584dabde1f67e4252415b48ea9ab7461f2e5a7b938a3b11da0c83eaa39e056",
            "validation": "88f492cb543356e4ff11e5b0575a5edc78a66d885e80bc30ba3f2ec58ca5074c",
            "evaluation": "da3f978674311b6a7a86224a58ebab9e45d66c1d0b32ad3bd6c126cb4af76f5d",
        }
    )
    occurrences_sha256: str = "45b3ce7a132987cfb247b933a70627d11c3232dc746546d81e4dc4b9352a6bd3"

    @field_validator("root")
    @classmethod
    def _find_dataset(cls, root: Path | None) -> Path | None:
        """A mistyped folder must not start days of downloading."""
        if root is None:
            return None
        for inner in ("", "dataset", "dcase/dataset", "data/dcase/dataset"):
            dataset = root.expanduser().resolve() / inner
            if (dataset / "metadata").is_dir() or (dataset / "audio").is_dir():
                return dataset
        raise ValueError(f"{root} is not a copy of DESED: it has neither audio/ nor metadata/")

    @field_validator("clip_sources", mode="before")
    @classmethod
    def _allow_one(cls, sources: Any) -> Any:
        return [sources] if isinstance(sources, str | Path) else sources or ()

    @field_validator("clip_sources")
    @classmethod
    def _locate_sources(cls, sources: tuple[Path, ...]) -> tuple[Path, ...]:
        """Make the paths absolute. Only the jobs that read them check them, as a node may not see them."""
        return tuple(dict.fromkeys(source.expanduser().absolute() for source in sources))

    @field_validator("store")
    @classmethod
    def _expand_home(cls, store: Path) -> Path:
        return store.expanduser()

    @model_validator(mode="after")
    def _check_copy(self) -> Self:
        if self.root == self.store.resolve():
            raise ValueError(
                f"downloads would be written into your copy, {self.root}: set another desed_store"
            )
        if self.root is None and (self.later_synthetic or self.corrected_validation):
            raise ValueError("later_synthetic and corrected_validation need a DESED_task copy as desed_root")
        if self.later_synthetic and self.drawn:
            raise ValueError("later_synthetic and drawn each replace the synthetic set: choose one")
        return self
