"""A built table as text for people."""

import textwrap
from pathlib import Path

import pandas as pd

from mrsed.core.tsv import unescape
from mrsed.results.sidecar import corpus_heading, read_sidecar
from mrsed.results.tables.table import HIGH_SUFFIX, LOW_SUFFIX, STD_SUFFIX


def read_cells(path: Path) -> pd.DataFrame:
    """Read a table as text, indexed by row name, with each deviation or interval joined to its value."""
    cells = pd.read_csv(path, sep="\t", dtype=str, keep_default_na=False).map(unescape)
    for name in list(cells):
        if name + STD_SUFFIX in cells:
            deviation = cells.pop(name + STD_SUFFIX)
            cells[name] += deviation.where(deviation == "", " ± " + deviation)
        if name + LOW_SUFFIX in cells and name + HIGH_SUFFIX in cells:
            low, high = cells.pop(name + LOW_SUFFIX), cells.pop(name + HIGH_SUFFIX)
            cells[name] += low.where(low == "", " [" + low + ", " + high + "]")
    return cells.set_index(cells.columns[0])


def readable(path: Path) -> str:
    sidecar = read_sidecar(path)
    caption = textwrap.fill(f"{sidecar.title}. {sidecar.text()}", 80, break_on_hyphens=False)
    lines = ["", corpus_heading(sidecar.corpus), caption, ""]
    if not sidecar.left_out:
        cells = read_cells(path).rename_axis(None)
        widths = [2 + max(map(len, [name, *cells[name]])) for name in cells]
        with pd.option_context("display.unicode.east_asian_width", True):
            lines += [cells.to_string(col_space=widths), ""]
    return "\n".join([*lines, *sidecar.corpus.notes, *sidecar.warnings()])
