"""Leaves out of the scores what lies in a reference's `[unsure]` spans, where nothing is right or wrong."""

from collections.abc import Sequence

import numpy as np
import numpy.typing as npt
import pandas as pd

from mrsed.core.events import Events, IndexedEvents, Labels, split_unsure
from mrsed.metrics.intervals import Floats, Indices, Intervals

_FOREVER = 1e9  # seconds; `timeline` takes no infinity


class Unannotated:
    """A reference's unannotated spans. Events must be indexed by the same `filenames` and `classes`."""

    def __init__(self, reference: Labels, filenames: Sequence[str], classes: Sequence[str]) -> None:
        _, spans = split_unsure(reference)
        start, end = spans["onset"].fillna(0), spans["offset"].fillna(_FOREVER).clip(upper=_FOREVER)
        spans = spans.assign(onset=start.where(start > 0, -1.0), offset=end)  # so that 0 s is inside
        of_all = IndexedEvents.from_table(spans, filenames, [""])
        of_one = IndexedEvents.from_table(spans, filenames, classes)
        self._classes = len(classes)
        self.of_all_classes = Intervals(of_all.recording, of_all.onset, of_all.offset).merged()
        self._of_one_class = Intervals(
            of_one.recording * len(classes) + of_one.label, of_one.onset, of_one.offset
        )

    def __bool__(self) -> bool:
        return bool(len(self.of_all_classes.group) or len(self._of_one_class.group))

    def _pieces(self, events: IndexedEvents) -> tuple[Indices, Floats, Floats]:
        rows, start, end = Intervals(events.recording, events.onset, events.offset).without(
            self.of_all_classes
        )
        group = events.recording[rows] * self._classes + events.label[rows]
        pieces, start, end = Intervals(group, start, end).without(self._of_one_class)
        return rows[pieces], start, end

    def is_scored(self, events: IndexedEvents) -> npt.NDArray[np.bool_]:
        """Tell for each event whether more than half of it is annotated."""
        rows, start, end = self._pieces(events)
        count, length = len(events.onset), events.offset - events.onset
        return np.where(
            length > 0, np.bincount(rows, end - start, count) > length / 2, np.bincount(rows, None, count) > 0
        )

    def scored(self, events: IndexedEvents) -> IndexedEvents:
        """Keep the events that are mostly annotated. Pass the reference's own events through this too."""
        if not self:
            return events
        kept = self.is_scored(events)
        return IndexedEvents(**{name: values[kept] for name, values in vars(events).items()})

    def cut(self, events: IndexedEvents) -> IndexedEvents:
        """Return the annotated pieces of the events, for scores of segments and frames."""
        rows, start, end = self._pieces(events)
        return IndexedEvents(events.recording[rows], events.label[rows], start, end)


def annotated_only(reference: Labels, estimate: Events, *, cut: bool = False) -> tuple[Labels, Events]:
    """Return both tables without the events that lie mostly in the reference's `[unsure]` spans.

    The `[unsure]` rows go too. With `cut`, every event keeps its annotated pieces instead, and only the usual
    four columns.
    """
    ordinary, spans = split_unsure(reference)
    if spans.empty:
        return reference, estimate
    filenames, classes = (
        list(pd.concat([ordinary[column], estimate[column]]).unique())
        for column in ("filename", "event_label")
    )
    classes = [name for name in classes if name]
    unannotated = Unannotated(reference, filenames, classes)

    def annotated(table: Labels) -> Labels:
        events = IndexedEvents.from_table(table, filenames, classes)
        is_timed = table["onset"].notna().to_numpy()
        if cut:
            return pd.concat(
                [unannotated.cut(events).to_table(filenames, classes), table[~is_timed]], ignore_index=True
            )
        kept = ~is_timed
        kept[is_timed] = unannotated.is_scored(events)
        return table[kept]

    return annotated(ordinary), annotated(estimate)
