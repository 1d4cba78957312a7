"""Table 10: how many events of each class are overlapped."""

import pandas as pd

from mrsed.results.overlap import overlap_subsets
from mrsed.results.sources import Sources
from mrsed.results.tables.table import Table


def build(sources: Sources) -> Table:
    cells = pd.DataFrame({"class": [*sources.classes, "total"]})
    for name, events in overlap_subsets(sources.labels()).items():
        counts = events["event_label"].value_counts().reindex(sources.classes, fill_value=0)
        cells[name] = [*counts, counts.sum()]
    caption = (
        "Events in the validation split's labels, whether or not their audio is at hand: all, those that "
        "meet no event of another class, and those that other classes cover wholly."
    )
    return Table(caption, cells)
