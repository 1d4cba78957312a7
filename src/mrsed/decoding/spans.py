"""From frames to seconds."""

import numpy as np
import numpy.typing as npt

from mrsed.core.events import TIME_DECIMALS, IndexedEvents
from mrsed.core.scores import Scores

Indices = npt.NDArray[np.int64]


def timed(scores: Scores, recording: Indices, label: Indices, frames: Indices) -> IndexedEvents:
    """`frames` is (events, 2): each event's first frame in its recording, and the one after its last."""
    seconds = np.minimum(frames * scores.frame_seconds, scores.durations[recording, None])
    onset, offset = seconds.round(TIME_DECIMALS).T
    kept = onset < offset
    return IndexedEvents(recording[kept], label[kept], onset[kept], offset[kept])
