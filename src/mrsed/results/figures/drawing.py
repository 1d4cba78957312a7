"""What the function of a figure returns, and the look that all share."""

import math
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mrsed.core.files import atomic
from mrsed.results.sidecar import Sidecar, corpus_heading
from mrsed.results.subject import spelt_out

WIDTH_INCHES = 7  # a page of two columns, so that labels print at their size
STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a class's name may hold dollar signs
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "figure.labelsize": 8,
    "savefig.dpi": 200,
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "svg.fonttype": "none",  # text stays text
    "svg.hashsalt": "mrsed",  # or each file's ids would be random
}


class Drawing(NamedTuple):
    caption: str
    figure: Figure


def new_figure(height_inches: float) -> Figure:
    return Figure((WIDTH_INCHES, height_inches), layout="constrained")


def panels(
    titles: Sequence[str], columns: int = 5, row_inches: float = 1.4, *, share_y: bool = False
) -> tuple[Figure, list[Axes]]:
    """Make a figure with a panel for each title, in rows."""
    columns = min(columns, len(titles))
    rows = math.ceil(len(titles) / columns)
    figure = new_figure(0.6 + rows * row_inches)
    axes = list(figure.subplots(rows, columns, sharey=share_y, squeeze=False).flat)
    for unused in axes[len(titles) :]:
        unused.remove()
    for panel, title in zip(axes, titles, strict=False):
        panel.set_title(textwrap.fill(spelt_out(title), 95 // columns, max_lines=3))
    return figure, axes[: len(titles)]


def add_legend(figure: Figure, axes: Sequence[Axes]) -> None:
    """Put a legend above the panels, with one entry for each label."""
    lines = {str(line.get_label()): line for panel in axes for line in panel.get_legend_handles_labels()[0]}
    figure.legend(lines.values(), lines, loc="outside upper center", ncols=min(len(lines), 5))


def notice(text: str) -> Figure:
    figure = new_figure(1.2)
    figure.text(0.5, 0.4, textwrap.fill(text, 100), ha="center")
    return figure


def save(figure: Figure, sidecar: Sidecar, path: Path) -> None:
    """A picture travels without its sidecar, so its metadata names the corpus and the coverage."""
    title = " ".join([f"{sidecar.title}. {corpus_heading(sidecar.corpus)}.", *sidecar.warnings()])
    undated = {".pdf": {"CreationDate": None}, ".svg": {"Date": None}}.get(path.suffix, {})
    with atomic(path) as partial:
        figure.savefig(partial, metadata={"Title": title, **undated})
