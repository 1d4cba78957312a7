"""Where the events of the strong split lie, so that rare ones can be drawn as often as common ones."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from mrsed.features.cache import FeatureCache
from mrsed.model.settings import NetworkSettings
from mrsed.training.tags import Rows
from mrsed.training.targets import Spans


class EventPlaces:
    def __init__(
        self, spans: Sequence[Spans], cache: FeatureCache, rows: Rows, network: NetworkSettings
    ) -> None:
        """Find the events in those `rows`. The `spans` are each recording's, counted in score frames."""
        places: dict[float, list[tuple[int, int]]] = defaultdict(list)
        for recording, first in zip(*np.unique(cache.recordings[rows], return_index=True), strict=True):
            own = rows[first : rows.searchsorted(cache.rows_of(recording).stop)]
            starts, events = cache.starts[own] // network.frames_per_score, spans[recording]
            events = events[events[:, 3] >= 0.5]
            middles = events[:, :2].mean(axis=1)
            # Each goes to the window whose middle is nearest.
            nearest = ((starts[:-1] + starts[1:] + network.clip_scores) / 2).searchsorted(middles)
            frames = (middles - starts[nearest]).clip(0, network.clip_scores - 1)
            for label, row, frame in zip(events[:, 2], own[nearest], frames, strict=True):
                places[label].append((int(row), int(frame)))
        self._by_class = list(places.values())

    def __bool__(self) -> bool:
        return bool(self._by_class)

    def draw(self, random: np.random.Generator) -> tuple[int, int]:
        """Return the row of a random event and the frame of its middle. All classes are equally likely."""
        places = self._by_class[random.integers(len(self._by_class))]
        return places[random.integers(len(places))]
