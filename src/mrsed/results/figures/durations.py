"""Figure 3: how long each class's events last."""

import numpy as np
from matplotlib.ticker import MaxNLocator

from mrsed.core.events import timed_events
from mrsed.results.figures.drawing import Drawing, panels
from mrsed.results.sources import Sources


def draw(sources: Sources) -> Drawing:
    events = timed_events(sources.labels())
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
