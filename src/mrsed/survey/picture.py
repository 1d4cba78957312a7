"""Activity by day and hour, with a panel for each site and class."""

from itertools import pairwise
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mrsed.core.files import atomic
from mrsed.detector.lettering import STYLE, inscribe

_MOST = {"site": 12, "class": 4}
_LONGEST_GAP_DAYS = 60  # so that two seasons, or one wrong date, do not squeeze the rest
_COLOURS = mpl.colormaps["viridis"].with_extremes(bad="0.92")


def _most_active(counts: pd.DataFrame, column: str) -> list[str]:
    return sorted(counts.groupby(column)["events"].sum().nlargest(_MOST[column]).index)


def _days(hours: pd.Series) -> pd.DatetimeIndex:
    """Choose the days that are the picture's columns."""
    days = sorted(hours.dt.floor("D").unique())
    runs = (pd.date_range(day, following)[:-1][: 1 + _LONGEST_GAP_DAYS] for day, following in pairwise(days))
    return pd.DatetimeIndex([*(day for run in runs for day in run), days[-1]])


def _clock(offsets: pd.Series) -> str:
    return "recorder's clock" if offsets.isna().any() else f"UTC{offsets.iloc[0]:+g}".removesuffix("+0")


def _figure(counts: pd.DataFrame, recordings: pd.DataFrame) -> Figure:
    sites, classes = (_most_active(counts, column) for column in _MOST)
    days, timed = _days(counts["hour"]), recordings[recordings["start"].notna()]
    figure = Figure((4 + 3.5 * len(classes), 1.8 + 1.9 * len(sites)), dpi=130, layout="constrained")
    grid = figure.subplots(len(sites), len(classes), sharex=True, sharey=True, squeeze=False)
    for panels, name in zip(grid.T, classes, strict=True):
        own = counts[(counts["class"] == name) & counts["site"].isin(sites)]
        own = own.assign(rate=3600 * own["events"] / own["seconds"])
        # An event in an hour that has only moments of audio would otherwise darken all the rest.
        usual = own["rate"][own["seconds"] >= own["seconds"].median() / 4]
        scale = PowerNorm(0.5, 0, usual.max() or own["rate"].max() or 1)
        for panel, site in zip(panels, sites, strict=True):
            cells, rates = own[own["site"] == site], np.full((24, len(days)), np.nan)
            rates[cells["hour"].dt.hour, days.get_indexer(cells["hour"].dt.floor("D"))] = cells["rate"]
            image = panel.pcolormesh(
                np.arange(len(days) + 1) - 0.5, range(25), rates, cmap=_COLOURS, norm=scale
            )
        inscribe(panels[0].set_title(""), name, 40)
        bar = figure.colorbar(image, ax=panels, location="bottom", aspect=40, pad=0.06 / len(sites))
        bar.set_label("events per hour of audio")
        bar.locator = MaxNLocator(4)
    for panel, site in zip(grid[:, 0], sites, strict=True):
        inscribe(label := panel.set_ylabel(""), site, 24)
        label.set_text(f"{label.get_text()}\nhour, {_clock(timed['utc_offset'][timed['site'] == site])}")
    ticks = np.unique(np.linspace(0, len(days) - 1, 4).round().astype(int))
    grid[0, 0].set(yticks=range(0, 25, 6), xticks=ticks, xticklabels=days[ticks].strftime("%Y-%m-%d"))
    remarks = "".join(
        f" These are the {most} most active {plural} of {total}."
        for (column, most), plural in zip(_MOST.items(), ("sites", "classes"), strict=True)
        if (total := counts[column].nunique()) > most
    )
    if len(days) <= (days[-1] - days[0]).days:
        remarks += f" Longer gaps are shortened to {_LONGEST_GAP_DAYS} days."
    figure.suptitle(f"Activity by day and hour. Grey hours have no audio.{remarks}", wrap=True)
    return figure


def draw_activity(counts: pd.DataFrame, recordings: pd.DataFrame, path: Path) -> None:
    with mpl.rc_context(STYLE), atomic(path) as partial:
        figure = _figure(counts, recordings) if len(counts) else Figure((6, 1))
        if not len(counts):
            figure.suptitle("No recording that was searched has a clock time.", y=0.6)
        figure.savefig(partial)
