"""Fuses the scores of a system's models."""

from pathlib import Path

from mrsed.core.scores import read_scores, write_scores
from mrsed.decoding.fusion import fuse
from mrsed.workflow.steps.run import run


def main(members: list[Path], scores: Path) -> None:
    write_scores(scores, fuse([read_scores(member) for member in members]))


if __name__ == "__main__":
    run(main)
