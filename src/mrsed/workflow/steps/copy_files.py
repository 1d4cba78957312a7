"""Copies files, each whole or not at all."""

import shutil
from pathlib import Path

from mrsed.core.files import atomic
from mrsed.workflow.steps.run import run


def main(originals: list[Path], copies: list[Path]) -> None:
    for original, copy in zip(originals, copies, strict=True):
        with atomic(copy) as partial:
            shutil.copyfile(original, partial)


if __name__ == "__main__":
    run(main)
