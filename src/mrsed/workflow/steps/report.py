"""Gathers an experiment's tables and figures into one page."""

from pathlib import Path

from mrsed.core.files import write_text
from mrsed.results.report.page import render
from mrsed.workflow.steps.run import run


def main(experiment: str, results: list[Path], output: Path) -> None:
    """`results` may hold the sidecars too."""
    write_text(output, render(experiment, {path.stem: path for path in results if path.suffix != ".json"}))


if __name__ == "__main__":
    run(main)
