"""Writes what results say of a synthesised corpus."""

from pathlib import Path

from mrsed.core.files import write_json
from mrsed.corpora.settings import About
from mrsed.workflow.steps.run import run


def main(settings: About, about: Path) -> None:
    write_json(about, settings.model_dump())


if __name__ == "__main__":
    run(main)
