"""Tables that describe a corpus."""

import pandas as pd

from mrsed.results.catalogue import Result
from mrsed.results.overlap import overlap_subsets
from mrsed.results.sources import Sources
from mrsed.results.tables.table import Table


@Result("durations", "Event durations", "Data", splits=("strong",))
def durations(sources: Sources) -> Table:
    events = sources.events()
    durations = (events["offset"] - events["onset"]).groupby(events["event_label"])
    cells = durations.agg(events="size", seconds="mean", seconds_std="std").reindex(sources.classes)
    cells["events"] = cells["events"].fillna(0).astype(int)
    caption = "Events in the strongly labelled training split, and the mean and deviation of their durations."
    return Table(caption, cells.rename_axis("class").reset_index(), decimals=2)


@Result("table10", "Table 10", "Overlap", splits=("validation",))
def overlapped_events(sources: Sources) -> Table:
    cells = pd.DataFrame({"class": [*sources.classes, "total"]})
    for name, events in overlap_subsets(sources.events()).items():
        counts = events["event_label"].value_counts().reindex(sources.classes, fill_value=0)
        cells[name] = [*counts, counts.sum()]
    caption = (
        "Events in the validation split's labels, whether or not their audio is at hand: all, those that "
        "meet no event of another class, and those that other classes cover wholly."
    )
    return Table(caption, cells)


@Result("table11", "Table 11", "Resolutions", ("validation",), ("features",), ("single",))
def variation(sources: Sources) -> Table:
    from mrsed.results.variation import STEP_FRAMES, class_ratios, event_variations  # imports h5py

    ratios = class_ratios(event_variations(sources)).reindex(sources.classes)
    fine_time, fine_frequency = sources.subject.extreme_resolutions()
    caption = (
        f"Variation along time over variation along frequency, in the non-overlapped {sources.subject.split} "
        f"events: the mean deviation of differences (dB) {STEP_FRAMES} frames apart at {fine_time}, divided "
        f"by that of differences between adjacent bands at {fine_frequency}."
    )
    return Table(caption, ratios.rename_axis("class").reset_index(name="ratio"), decimals=2)
