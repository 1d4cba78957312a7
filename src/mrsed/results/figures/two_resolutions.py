"""One sound at the finest resolution in time, and at the finest in frequency."""

import numpy as np
import pandas as pd

from mrsed.results.catalogue import Result
from mrsed.results.figures.drawing import Drawing, panels
from mrsed.results.sources import Sources
from mrsed.results.variation import class_ratios, event_variations, extreme_spectrograms

_LONGEST_SECONDS = 4
_MARGIN_SECONDS = 0.2


def _choose_event(sources: Sources, papers_class: str, *, steady: bool) -> pd.Series:
    """Choose a steady or a changing event by Table 11's ratio.

    Its class is the paper's if the corpus has that, and otherwise the one with the most extreme ratio. The
    event is the most extreme of that class's longer half.
    """
    events, sign = event_variations(sources), -1 if steady else 1
    ratios = class_ratios(events)
    events = events[
        events["event_label"] == (papers_class if papers_class in ratios else (sign * ratios).idxmax())
    ]
    durations = events["offset"] - events["onset"]
    longer = events[durations >= durations.median()]
    return longer.loc[(sign * longer["time"] / longer["frequency"]).idxmax()]


def _draw(sources: Sources, papers_class: str, *, steady: bool) -> Drawing:
    event = _choose_event(sources, papers_class, steady=steady)
    end = min(event["offset"], event["onset"] + _LONGEST_SECONDS)
    span = event["filename"], event["onset"] - _MARGIN_SECONDS, end + _MARGIN_SECONDS
    both = extreme_spectrograms(sources)
    titles = [
        f"{each.resolution}: windows of {1000 * each.front_end.window / each.front_end.sample_rate:.0f} ms, "
        f"{each.front_end.mel_bands} bands"
        for each in both
    ]
    figure, axes = panels(titles, row_inches=2)
    for each, panel in zip(both, axes, strict=True):
        levels = each.decibels(*span)
        left, right = (each.frames(*span).start - 0.5 + np.array([0, len(levels)])) * each.frame_seconds
        image = panel.imshow(
            (levels - levels.max()).T,
            extent=(left, right, 0, each.front_end.mel_bands),
            origin="lower",
            aspect="auto",
            cmap="magma",
            vmin=-60,
            vmax=0,
        )
        panel.set(xlabel="Time (s)", ylabel="Mel band")
    figure.colorbar(image, ax=axes, label="dB from the peak", pad=0.02)
    caption = (
        f"Two mel spectrograms of {event['event_label']} in {event['filename']}, chosen as a sound that "
        f"{'holds steady' if steady else 'changes quickly'}. The left is finer in time, and the right "
        "in frequency."
    )
    return Drawing(caption, figure)


@Result("figure4", "Figure 4", "Resolutions", ("validation",), ("features",), ("single",))
def steady_sound(sources: Sources) -> Drawing:
    return _draw(sources, "Electric_shaver_toothbrush", steady=True)


@Result("figure5", "Figure 5", "Resolutions", ("validation",), ("features",), ("single",))
def changing_sound(sources: Sources) -> Drawing:
    return _draw(sources, "Alarm_bell_ringing", steady=False)
