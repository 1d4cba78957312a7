"""Writes what results say of a synthesised corpus."""

from pathlib import Path

from mrsed.corpora.settings import About
from mrsed.files import write_json
from mrsed.steps.run import run


def main(settings: About, about: Path) -> None:
    write_json(about, settings.model_dump())


if __name__ == "__main__":
    run(main)
