"""Teaches tags, which are true of a recording and not of each window cut from it.

A class that a recording lacks is absent from all its windows. A tag is one unit of evidence, which the
windows share by how likely the network finds each. A window's target is the tag for its share, and the
network's own score for the rest. So the shares start even, and gather on the sound as it is learnt.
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

_SHARPNESS = 3  # the power of a window's odds that decides its share
_DRAWN_BY_SHARE = 0.5  # of the windows of long recordings in a batch, or most would teach only absence


class Tags:
    def __init__(self, labels: Labels, cache: FeatureCache, rows: Rows, classes: Sequence[str]) -> None:
        """Only those `rows` of the cache are trained on."""
        self._cache = cache
        spans = spans_of(labels, cache.filenames, classes)
        targets = [tag_targets(each, len(classes)) for each in spans]
        self.of_recordings: Targets = np.array(targets, np.float32).reshape(len(spans), len(classes))
        windows = np.bincount(cache.recordings, minlength=len(spans))
        self._is_shared = (self.of_recordings > 0) & (windows > 1)[:, None]
        self.candidates = rows[self._is_shared[cache.recordings[rows]].any(axis=1)]
        self._of_rows = self.of_recordings[cache.recordings]
        self._shares = np.zeros(self._of_rows.shape)
        self.share_out(np.zeros((len(self.candidates), len(classes)), np.float32))

    def share_out(self, scores: Targets) -> None:
        """Share each tag among its recording's windows, by the network's clip scores for the `candidates`."""
        recordings, believed = (
            self._cache.recordings[self.candidates],
            scores.astype(float).clip(1e-7, 1 - 1e-7),
        )
        weights, totals = (believed / (1 - believed)) ** _SHARPNESS, np.zeros(self.of_recordings.shape)
        np.add.at(totals, recordings, weights)
        self._shares[self.candidates] = shares = weights / totals[recordings]
        tags = self.of_recordings[recordings]
        self._of_rows[self.candidates] = shares * tags + (1 - shares) * np.minimum(believed, tags)

    def taught(self, rows: Rows, random: np.random.Generator) -> tuple[Rows, Targets]:
        """Swap some rows for likelier windows of their recordings, and return the rows and their targets."""
        rows, recordings = rows.copy(), self._cache.recordings[rows]
        for place in np.flatnonzero(self._is_shared[recordings].any(axis=1)):
            if random.random() < _DRAWN_BY_SHARE:
                label = random.choice(np.flatnonzero(self._is_shared[recordings[place]]))
                own = self._cache.rows_of(recordings[place])
                rows[place] = own[random.choice(len(own), p=self._shares[own.start : own.stop, label])]
        return rows, self._of_rows[rows]
