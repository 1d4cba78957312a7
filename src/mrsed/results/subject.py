"""What the plan tells the job that makes a table or a figure."""

from typing import Any

from pydantic import Field

from mrsed.corpora.settings import Split
from mrsed.settings import Settings


class Subject(Settings):
    title: str  # such as "Table 4"
    split: Split | None = None
    systems: tuple[str, ...] = ()
    runs: int = 1
    tuned_systems: tuple[str, ...] = ()  # those whose decoder is fitted to the validation split
    settings: dict[str, Any] = Field(default_factory=dict)  # the config that the result rests on
