"""Draws a figure with the `draw` function of a module."""

from importlib import import_module
from pathlib import Path

import matplotlib
from pydantic import Json

from mrsed.results.figures.drawing import STYLE, Drawing, notice, save
from mrsed.results.provenance import write_sidecar
from mrsed.results.sources import LeftOut, Sources
from mrsed.results.subject import Subject
from mrsed.workflow.steps.run import log, run


def main(module: str, subject: Subject, inputs: Json[dict[str, list[Path]]], output: Path) -> None:
    sources = Sources(subject, inputs)
    with matplotlib.rc_context(STYLE):
        try:
            sources.require_events()
            drawing: Drawing = import_module(f"mrsed.results.{module}").draw(sources)
        except LeftOut as reason:
            sidecar = write_sidecar(output, sources, left_out=str(reason))
            figure = notice(sidecar.text())
            log.info("%s", sidecar.text())
        else:
            figure, sidecar = drawing.figure, write_sidecar(output, sources, caption=drawing.caption)
        save(figure, sidecar, output)
    for warning in sidecar.warnings():
        log.warning("%s", warning)


if __name__ == "__main__":
    run(main)
