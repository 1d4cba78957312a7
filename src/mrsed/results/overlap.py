"""Which events have the recording to themselves, and which lie wholly under other classes."""

import numpy as np
import pandas as pd

from mrsed.core.events import Events, Labels
from mrsed.metrics.intervals import overlapping_runs, timeline
from mrsed.metrics.scored_labels import scored_events

_TOUCHING = 1e-7  # seconds


def overlap_subsets(labels: Labels) -> dict[str, Events]:
    """Return all the events, those that meet no other class, and those that other classes cover wholly."""
    events = scored_events(labels)
    recording = pd.factorize(events["filename"])[0]
    onset, offset = events["onset"].to_numpy(), events["offset"].to_numpy()
    meets, covered = np.zeros((2, len(events)), bool)
    for own in events.groupby("event_label").indices.values():
        others = np.delete(np.arange(len(events)), own)
        # The events are lengthened a little, so that those which only touch form one stretch.
        run, start, end = overlapping_runs(recording[others], onset[others], offset[others] + _TOUCHING)
        run_recording = recording[others][np.unique(run, return_index=True)[1]]
        starts, ends = timeline(run_recording, start), timeline(run_recording, end)
        first, last = timeline(recording[own], onset[own]), timeline(recording[own], offset[own])
        # Stretches are disjoint and in order, so counting those that have started and ended is enough.
        meets[own] = starts.searchsorted(last) > ends.searchsorted(first + 2j * _TOUCHING)
        covered[own] = starts.searchsorted(first, "right") > ends.searchsorted(last)
    return {"validation": events, "non_overlapped": events[~meets], "overlapped": events[meets & covered]}
