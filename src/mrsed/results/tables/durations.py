"""The number and length of each class's events."""

from mrsed.core.events import timed_events
from mrsed.results.sources import Sources
from mrsed.results.tables.table import Table


def build(sources: Sources) -> Table:
    events = timed_events(sources.labels())
    durations = (events["offset"] - events["onset"]).groupby(events["event_label"])
    cells = durations.agg(events="size", seconds="mean", seconds_std="std").reindex(sources.classes)
    cells["events"] = cells["events"].fillna(0).astype(int)
    caption = "Events in the strongly labelled training split, and the mean and deviation of their durations."
    return Table(caption, cells.rename_axis("class").reset_index(), decimals=2)
