"""NAME.json, beside each table and figure: what it shows and what it rests on."""

from pathlib import Path
from typing import Any

from pydantic import Field

from mrsed.core.files import read_json, write_json
from mrsed.core.settings import Settings
from mrsed.corpora.settings import About


class Coverage(Settings):
    clips: int
    expected: int

    def __str__(self) -> str:
        return f"{self.clips:,} of {self.expected:,} clips"


class Sidecar(Settings):
    title: str
    caption: str = ""
    left_out: str = ""  # why the result is empty, if it is
    corpus: About
    coverage: dict[str, Coverage]  # by split
    runs: dict[str, list[list[float | None]]] = Field(default_factory=dict)  # by column, run and row
    settings: dict[str, Any]
    trainings: list[dict[str, Any]] = Field(default_factory=list)  # each set of conditions, with its `models`
    evaluators: dict[str, Any]
    versions: dict[str, str]

    def text(self) -> str:
        return f"Left out: {self.left_out}." if self.left_out else self.caption

    def warnings(self) -> list[str]:
        short = [f"{split} has {each}" for split, each in self.coverage.items() if each.clips < each.expected]
        return [f"Incomplete data: {'; '.join(short)}."] if short else []


def corpus_heading(corpus: About) -> str:
    """Return the corpus's title, marked so that nobody takes another corpus's scores for DESED's."""
    said = corpus.is_desed or "not DESED" in corpus.title
    return corpus.title if said else f"{corpus.title} (not DESED)"


def write_sidecar(result: Path, sidecar: Sidecar) -> None:
    write_json(result.with_suffix(".json"), sidecar.model_dump(mode="json"))


def read_sidecar(result: Path) -> Sidecar:
    return Sidecar.model_validate(read_json(result.with_suffix(".json")))
