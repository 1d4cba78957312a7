"""The labels that a system of the workflow is scored against."""

from pathlib import Path

import numpy as np
import pandas as pd

from mrsed.core.events import (
    BARE_SCENE,
    COLUMNS,
    STRANGER_SCENE,
    UNSURE,
    Events,
    IndexedEvents,
    Labels,
    are_scenes,
    read_labels,
    timed_events,
)
from mrsed.core.manifest import read_clips
from mrsed.metrics.intervals import Intervals
from mrsed.metrics.unannotated import annotated_only

LEAST_CERTAINTY = 0.5


def hardened(labels: Labels) -> Labels:
    """Turn soft labels into events. Rows that are certain enough are joined where they touch or overlap."""
    if "certainty" not in labels:
        return labels
    is_soft = labels["certainty"].notna() & ~labels["event_label"].str.startswith(UNSURE)
    is_certain, is_timed = is_soft & (labels["certainty"] >= LEAST_CERTAINTY), labels["onset"].notna()
    filenames, classes = (list(labels[column].unique()) for column in ("filename", "event_label"))
    rows = IndexedEvents.from_table(labels[is_certain], filenames, classes)
    group, ends = rows.recording * len(classes) + rows.label, np.nextafter(rows.offset, np.inf)
    group, onset, ends = Intervals(group, rows.onset, ends).merged()
    events = IndexedEvents(group // len(classes), group % len(classes), onset, np.nextafter(ends, -np.inf))
    kept = pd.concat([events.to_table(filenames, classes), labels[~is_soft | (is_certain & ~is_timed)]])
    emptied = labels[~labels["filename"].isin(kept["filename"])].drop_duplicates("filename")
    emptied = emptied.assign(onset=np.nan, offset=np.nan, event_label="")
    return pd.concat([kept, emptied], ignore_index=True)[COLUMNS]


def scored_events(labels: Labels) -> Events:
    """Return the timed events, without those that lie mostly in unannotated spans."""
    return timed_events(annotated_only(labels, labels[:0])[0])


def read_reference(labels: Path, clips: Path) -> Labels:
    """Read the labels of the clips at hand. The events of a missing clip would count as missed.

    Stranger and bare scenes have figures of their own, so here they count as not annotated.
    """
    table = hardened(read_labels(labels))
    table = table[table["filename"].isin(read_clips(clips)["filename"])]
    eventless = table[are_scenes(table["filename"], STRANGER_SCENE, BARE_SCENE)]
    return pd.concat([table, eventless.assign(event_label=UNSURE)], ignore_index=True)
