"""Tables, figures and the report. Each step imports the slow libraries that only it needs."""

import logging
from importlib import import_module
from pathlib import Path

import pandas as pd

from mrsed.core.files import write_text
from mrsed.core.tsv import write_tsv
from mrsed.results.provenance import write_sidecar
from mrsed.results.sources import LeftOut, Sources
from mrsed.results.subject import Subject
from mrsed.results.tables.show import readable
from mrsed.results.tables.table import Table

log = logging.getLogger(__name__)


def table(module: str, subject: Subject, inputs: dict[str, list[Path]], output: Path) -> None:
    """Builds a table with the `build` function of a module, and prints it."""
    sources = Sources(subject, inputs)
    try:
        sources.require_events()
        table: Table = import_module(f"mrsed.results.{module}").build(sources)
    except LeftOut as reason:
        write_tsv(output, pd.DataFrame(columns=["row"]))
        write_sidecar(output, sources, left_out=str(reason))
    else:
        write_tsv(output, table.cells, table.decimals)
        runs = {
            name: values.astype(object).where(values.notna(), None).to_numpy().tolist()
            for name, values in table.runs.items()
        }
        write_sidecar(output, sources, caption=table.caption, runs=runs)
    log.info("%s\n%s", output, readable(output))


def figure(module: str, subject: Subject, inputs: dict[str, list[Path]], output: Path) -> None:
    """Draws a figure with the `draw` function of a module."""
    import matplotlib

    from mrsed.results.figures.drawing import STYLE, Drawing, notice, save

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


def experiment_report(experiment: str, results: list[Path], output: Path) -> None:
    """Gathers an experiment's tables and figures into one page.

    `results` may hold the sidecars too.
    """
    from mrsed.results.report.page import render

    write_text(output, render(experiment, {path.stem: path for path in results if path.suffix != ".json"}))
