"""Tables, figures and the report. Each step imports the slow libraries that only it needs."""

import logging
from pathlib import Path
from pkgutil import resolve_name

import pandas as pd

from mrsed.core.files import write_text
from mrsed.core.tsv import write_tsv
from mrsed.results.sidecar import write_sidecar
from mrsed.results.sources import LeftOut, Sources
from mrsed.results.subject import Subject
from mrsed.results.tables.latex import latex
from mrsed.results.tables.show import readable
from mrsed.results.tables.table import Table

log = logging.getLogger(__name__)


def table(function: str, subject: Subject, inputs: dict[str, list[Path]], output: Path) -> None:
    """Builds a table, and prints it."""
    sources = Sources(subject, inputs)
    try:
        sources.require_events()
        table: Table = resolve_name(function)(sources)
    except LeftOut as reason:
        write_tsv(output, pd.DataFrame(columns=["row"]))
        write_sidecar(output, sources.sidecar(left_out=str(reason)))
    else:
        write_tsv(output, table.cells, table.decimals)
        runs = {
            name: values.astype(object).where(values.notna(), None).to_numpy().tolist()
            for name, values in table.runs.items()
        }
        write_sidecar(output, sources.sidecar(caption=table.caption, runs=runs))
    log.info("%s\n%s", output, readable(output))


def latex_table(cells: Path, output: Path) -> None:
    write_text(output, latex(cells))


def figure(
    function: str, subject: Subject, inputs: dict[str, list[Path]], output: Path, sidecar: Path | None = None
) -> None:
    """Draws a figure in the format that the output's name asks for."""
    import matplotlib

    from mrsed.results.figures.drawing import STYLE, notice, save

    sources = Sources(subject, inputs)
    with matplotlib.rc_context(STYLE):
        try:
            sources.require_events()
            caption, figure = resolve_name(function)(sources)
            about = sources.sidecar(caption=caption)
        except LeftOut as reason:
            about = sources.sidecar(left_out=str(reason))
            figure = notice(about.text())
            log.info("%s", about.text())
        save(figure, about, output)
    if sidecar:
        write_sidecar(output, about)
    for warning in about.warnings():
        log.warning("%s", warning)


def experiment_report(experiment: str, results: list[Path], output: Path) -> None:
    """Gathers an experiment's tables and figures into one page.

    `results` may hold the sidecars too.
    """
    from mrsed.results.report.page import render

    write_text(output, render(experiment, {path.stem: path for path in results if path.suffix != ".json"}))
