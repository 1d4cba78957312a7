"""Teaches tags, which are true of a recording and not of each window cut from it.

A class that a recording lacks is absent from all its windows. A class that it holds is taught in just one
window at a time, its witness, and the other windows teach nothing about that class. Witnesses are drawn
by the odds that the network gives each window, so they start anywhere and settle on the sound.
"""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
import numpy.typing as npt

from mrsed.core.events import Labels
from mrsed.features.cache import FeatureCache
from mrsed.training.targets import Targets, spans_of, tag_targets

Rows: TypeAlias = npt.NDArray[np.int64]
ClipScorer: TypeAlias = Callable[[FeatureCache, Rows], Targets]  # gives (rows, classes)

_SHARE_OF_WITNESSES = 0.5  # among the windows drawn from long recordings, or most would teach only absence


class Tags:
    def __init__(self, labels: Labels, cache: FeatureCache, rows: Rows, classes: Sequence[str]) -> None:
        """Only those `rows` of the cache are trained on."""
        self._recordings = cache.recordings
        spans = spans_of(labels, cache.filenames, classes)
        self.of_recordings = np.array([tag_targets(each, len(classes)) for each in spans], np.float32)
        self.of_recordings = self.of_recordings.reshape(len(spans), len(classes))
        windows = np.bincount(cache.recordings, minlength=len(spans))
        self._needs_witness = (self.of_recordings > 0) & (windows > 1)[:, None]
        self.candidates = rows[self._needs_witness.any(axis=1)[cache.recordings[rows]]]
        self._witnesses = np.full(self.of_recordings.shape, -1)

    def draw_witnesses(self, scores: Targets, random: np.random.Generator) -> None:
        """From the network's clip scores for the `candidates`."""
        clipped = scores.astype(float).clip(1e-7, 1 - 1e-7)
        # The largest of these falls on each window in proportion to its odds.
        draws = np.log(clipped / (1 - clipped)) + random.gumbel(size=scores.shape)
        recordings, firsts = np.unique(self._recordings[self.candidates], return_index=True)
        for recording, first, own in zip(recordings, firsts, np.split(draws, firsts[1:]), strict=True):
            self._witnesses[recording] = self.candidates[first + own.argmax(axis=0)]

    def taught(self, rows: Rows, random: np.random.Generator) -> tuple[Rows, Targets]:
        """The rows with some changed for witnesses of the same recordings, and their targets."""
        rows, recordings = rows.copy(), self._recordings[rows]
        needs_witness, witnesses = self._needs_witness[recordings], self._witnesses[recordings]
        for place in np.flatnonzero(needs_witness.any(axis=1)):
            if random.random() < _SHARE_OF_WITNESSES:
                rows[place] = random.choice(witnesses[place, needs_witness[place]])
        targets = self.of_recordings[recordings]
        targets[needs_witness & (witnesses != rows[:, None])] = np.nan
        return rows, targets
