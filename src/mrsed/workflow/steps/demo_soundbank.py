"""Generates the demo's sounds."""

from pathlib import Path

from mrsed.corpora.demo_sounds import generate_soundbank
from mrsed.workflow.steps.run import run


def main(seed: int, folder: Path) -> None:
    generate_soundbank(folder, seed)


if __name__ == "__main__":
    run(main)
