"""What all kinds of corpus have in common."""

from typing import Annotated, Literal, get_args

from pydantic import Field

from mrsed.core.settings import Settings

Split = Literal["weak", "unlabelled", "strong", "validation", "evaluation"]
SPLITS: tuple[Split, ...] = get_args(Split)
TRAINING_SPLITS = SPLITS[:3]
SCORED_SPLITS = SPLITS[3:]


class CorpusSettings(Settings):
    """Each kind of corpus subclasses this, with a literal `kind`."""

    sample_rate: Annotated[int, Field(ge=1_000, le=384_000)] = 16_000
    # What a model hears at once. Shorter recordings are padded, and longer ones cut into windows.
    clip_seconds: Annotated[float, Field(ge=0.1, le=120)] = 10.0


class About(Settings):
    """What results say of their corpus."""

    title: str
    is_desed: bool = False
    notes: tuple[str, ...] = ()  # departures from the paper's data
