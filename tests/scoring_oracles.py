"""sed_eval used the plain way, a file at a time, and random events to compare with it on."""

import pandas as pd
import sed_eval
from hypothesis import strategies as st

from mrsed.core.events import label_table

FILES = ["a.wav", "b.wav"]
CLASSES = ["Cat", "Dog"]


def events_in(filename, *events):
    return label_table((filename, *event) for event in events)


def random_events(max_size=12, start=0.0):
    """Times are tenths of a second, so that many differences fall on a collar's edge."""
    rows = st.tuples(st.sampled_from(FILES), st.integers(0, 14), st.integers(0, 22), st.sampled_from(CLASSES))
    return st.lists(rows, max_size=max_size).map(
        lambda drawn: label_table(
            (name, start + onset / 10, start + (onset + length) / 10, label)
            for name, onset, length, label in drawn
        )
    )


def plain_sed_eval(kind, reference, estimate, classes=CLASSES):
    if kind == "event":
        metrics = sed_eval.sound_event.EventBasedMetrics(classes, t_collar=0.2, percentage_of_length=0.2)
    else:
        metrics = sed_eval.sound_event.SegmentBasedMetrics(classes, time_resolution=1.0)
    for name in pd.concat([reference, estimate])["filename"].unique():
        metrics.evaluate(
            *(t[t["filename"] == name].dropna().to_dict("records") for t in (reference, estimate))
        )
    return {
        label: {key: int(counts[key]) for key in ("Nref", "Nsys", "Ntp")}
        for label, counts in metrics.class_wise.items()
    }
