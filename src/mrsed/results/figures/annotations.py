"""Figure 1: the labels of one clip."""

import math

from mrsed.core.events import timed_events
from mrsed.results.figures.drawing import Drawing, new_figure
from mrsed.results.sources import Sources


def draw(sources: Sources) -> Drawing:
    events = timed_events(sources.labels())
    richness = events.groupby("filename")["event_label"].agg(["nunique", "size"])
    filename = richness.nlargest(1, ["nunique", "size"]).index[0]
    shown = events[events["filename"] == filename]
    classes = sources.classes

    figure = new_figure(1 + 0.28 * len(classes))
    axes = figure.add_subplot()
    for row, name in enumerate(classes):
        own = shown[shown["event_label"] == name]
        axes.barh(row, own["offset"] - own["onset"], 0.6, own["onset"], color=f"C{row}", edgecolor="white")
    axes.set_yticks(range(len(classes)), classes)
    axes.set(xlabel="Time (s)", xlim=(0, math.ceil(shown["offset"].max())), ylim=(len(classes) - 0.5, -0.5))
    axes.grid(axis="x", color="0.9")
    axes.set_axisbelow(True)
    return Drawing(
        f"The labels of {filename}, the {sources.subject.split} clip with the most classes.", figure
    )
