"""What the `draw` function of each kind of figure returns, and the look that all share."""

import math
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mrsed.core.files import atomic
from mrsed.results.sidecar import Sidecar, corpus_heading

WIDTH_INCHES = 10
STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a class's name may hold dollar signs
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "figure.labelsize": 9,
    "savefig.dpi": 150,
}


class Drawing(NamedTuple):
    caption: str
    figure: Figure


def new_figure(height_inches: float) -> Figure:
    return Figure((WIDTH_INCHES, height_inches), layout="constrained")


def panels(
    titles: Sequence[str], columns: int = 5, row_inches: float = 1.9, *, share_y: bool = False
) -> tuple[Figure, list[Axes]]:
    """A titled panel each, in rows."""
    columns = min(columns, len(titles))
    rows = math.ceil(len(titles) / columns)
    figure = new_figure(0.9 + rows * row_inches)
    axes = list(figure.subplots(rows, columns, sharey=share_y, squeeze=False).flat)
    for unused in axes[len(titles) :]:
        unused.remove()
    for panel, title in zip(axes, titles, strict=False):
        panel.set_title(textwrap.fill(title, 135 // columns, max_lines=3))
    return figure, axes[: len(titles)]


def add_legend(figure: Figure, axes: Sequence[Axes]) -> None:
    """At the right, with one entry for each label."""
    lines = {str(line.get_label()): line for panel in axes for line in panel.get_legend_handles_labels()[0]}
    figure.legend(lines.values(), lines, loc="outside right center")


def notice(text: str) -> Figure:
    figure = new_figure(1.2)
    figure.text(0.5, 0.4, text, ha="center")
    return figure


def save(figure: Figure, sidecar: Sidecar, path: Path) -> None:
    """Under the corpus's name and coverage, since a picture travels without its sidecar."""
    heading = " ".join([f"{sidecar.title}. {corpus_heading(sidecar.corpus)}.", *sidecar.warnings()])
    figure.suptitle(textwrap.fill(heading, 150), x=0.005, ha="left", color="0.35", fontsize=9)
    with atomic(path) as partial:
        figure.savefig(partial)
