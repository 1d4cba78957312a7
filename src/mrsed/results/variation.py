"""How much the spectrogram of each event varies along time and along frequency."""

import math

import numpy as np
import numpy.typing as npt
import pandas as pd

from mrsed.core.events import Events
from mrsed.features.cache import FeatureCache
from mrsed.features.levels import DYNAMIC_RANGE_DB, LEVELS_PER_DB
from mrsed.results.overlap import overlap_subsets
from mrsed.results.sources import LeftOut, Sources

STEP_FRAMES = 4  # half a window at the paper's resolutions


class Spectrograms:
    """Excerpts from a feature cache, as a model hears them."""

    def __init__(self, sources: Sources, resolution: str) -> None:
        self.resolution = resolution
        self._cache = FeatureCache(sources.paths("features", resolution)[0])
        self._recordings = {name: place for place, name in enumerate(self._cache.filenames)}
        self.front_end = self._cache.front_end
        self.frame_seconds = self.front_end.hop / self.front_end.sample_rate

    def frames(self, filename: str, onset: float, offset: float) -> range:
        """Return the frames that are centred between the two times, as far as the audio goes."""
        end = min(offset, self._cache.durations[self._recordings[filename]])
        return range(math.ceil(max(onset, 0) / self.frame_seconds), math.ceil(end / self.frame_seconds))

    def decibels(self, filename: str, onset: float, offset: float) -> npt.NDArray[np.float32]:
        """Return levels of the shape (frames, bands). Windows are joined halfway through each overlap."""
        frames = self.frames(filename, onset, offset)
        pieces, reached = [np.empty((0, self.front_end.mel_bands), np.float32)], frames.start
        rows = self._cache.rows_of(self._recordings[filename])
        firsts = self._cache.starts[rows]
        ends = firsts + self.front_end.clip_frames
        ends[:-1] = (ends[:-1] + firsts[1:]) // 2
        for row, first, stop in zip(rows, firsts, ends.clip(max=frames.stop), strict=True):
            if reached < stop:
                window = self._cache.read([row])[0] / np.float32(LEVELS_PER_DB)
                pieces.append(window[reached - first : stop - first].clip(window.max() - DYNAMIC_RANGE_DB))
                reached = stop
        return np.concatenate(pieces)


def extreme_spectrograms(sources: Sources) -> list[Spectrograms]:
    """Return the spectrograms that are finest in time, and then those that are finest in frequency."""
    sources.require_resolutions()
    return [Spectrograms(sources, name) for name in sources.subject.extreme_resolutions()]


def _deviation(differences: npt.NDArray[np.float32]) -> float:
    return float(differences.std()) if differences.size else math.nan


def event_variations(sources: Sources) -> Events:
    """Add the columns `time` and `frequency` to the non-overlapped events that are long enough."""
    fine_time, fine_frequency = extreme_spectrograms(sources)
    events = overlap_subsets(sources.reference())["non_overlapped"]
    deviations = []
    for span in events[["filename", "onset", "offset"]].itertuples(index=False):
        levels = fine_time.decibels(*span)
        along_time = _deviation(levels[STEP_FRAMES:] - levels[:-STEP_FRAMES])
        deviations.append((along_time, _deviation(np.diff(fine_frequency.decibels(*span), axis=1))))
    measured = events.join(pd.DataFrame(deviations, events.index, ["time", "frequency"], float))
    measured = measured[measured["time"].notna() & (measured["frequency"] > 0)]
    if measured.empty:
        raise LeftOut(f"the {sources.subject.split} split has no event that is clear of other classes")
    return measured


def class_ratios(variations: Events) -> pd.Series:
    means = variations.groupby("event_label")[["time", "frequency"]].mean()
    return means["time"] / means["frequency"]
