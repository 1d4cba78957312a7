"""Figures that describe a corpus."""

import math

import numpy as np
from matplotlib.ticker import MaxNLocator

from mrsed.results.catalogue import Result
from mrsed.results.figures.drawing import Drawing, new_figure, panels
from mrsed.results.sources import Sources
from mrsed.results.subject import spelt_out


@Result("figure1", "Figure 1", "Data", splits=("validation",))
def labels_of_a_clip(sources: Sources) -> Drawing:
    events = sources.events()
    richness = events.groupby("filename")["event_label"].agg(["nunique", "size"])
    filename = richness.nlargest(1, ["nunique", "size"]).index[0]
    shown = events[events["filename"] == filename]
    classes = sources.classes

    figure = new_figure(0.6 + 0.22 * len(classes))
    axes = figure.add_subplot()
    for row, name in enumerate(classes):
        own = shown[shown["event_label"] == name]
        axes.barh(row, own["offset"] - own["onset"], 0.6, own["onset"], color=f"C{row}", edgecolor="white")
    axes.set_yticks(range(len(classes)), list(map(spelt_out, classes)))
    axes.set(xlabel="Time (s)", xlim=(0, math.ceil(shown["offset"].max())), ylim=(len(classes) - 0.5, -0.5))
    axes.grid(axis="x", color="0.9")
    axes.set_axisbelow(True)
    return Drawing(
        f"The labels of {filename}, the {sources.subject.split} clip with the most classes.", figure
    )


@Result("figure3", "Figure 3", "Data", splits=("strong",))
def durations(sources: Sources) -> Drawing:
    events = sources.events()
    durations = events["offset"] - events["onset"]
    edges = np.linspace(0, np.ceil(durations.max()), 41)
    figure, axes = panels(sources.classes)
    for name, panel in zip(sources.classes, axes, strict=True):
        panel.hist(durations[events["event_label"] == name], edges.tolist())
        panel.set(xlim=(0, edges[-1]), ylim=(0, max(1, panel.get_ylim()[1])))
        panel.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    figure.supxlabel("Duration (s)")
    figure.supylabel("Events")
    return Drawing("The durations of each class's events in the strongly labelled training split.", figure)
