"""The paper's decoding: a threshold on each frame, then a median filter."""

from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
import numpy.typing as npt
from pydantic import Field

from mrsed.decoding.settings import Choices, Rule

if TYPE_CHECKING:
    from mrsed.core.scores import Scores


def median_frames(seconds: float, frame_seconds: float) -> int:
    """Return the nearest odd number of frames, because an even window would shift events."""
    return 2 * int(seconds / frame_seconds / 2) + 1


def _smooth(scores: "Scores", label: int, frames: int) -> npt.NDArray[np.float32]:
    """Take one class's running median over all recordings at once, reflecting at the ends of each."""
    from scipy.ndimage import median_filter

    lengths = np.diff(scores.bounds)
    padded_lengths = lengths + frames - 1
    recording = np.repeat(np.arange(len(lengths)), padded_lengths)
    frame = np.arange(len(recording)) - (np.cumsum(padded_lengths) - padded_lengths)[recording] - frames // 2
    length = lengths[recording]
    inside = (frame >= 0) & (frame < length)
    folded = frame[~inside] % (2 * length[~inside])
    frame[~inside] = np.minimum(folded, 2 * length[~inside] - 1 - folded)
    return median_filter(scores.values[scores.bounds[recording] + frame, label], frames)[inside]


class MedianRule(Rule):
    """A frame is active when its score exceeds the threshold; a median filter then smooths the decisions."""

    method: Literal["median"] = "median"
    median_seconds: Annotated[float, Field(ge=0, le=60)] = 0.45

    def choices(self, typical_seconds: float) -> Choices:
        # A median filter erases events shorter than half its window.
        shares = (0.4, 0.2, 0.1, 0.8)
        return {"median_seconds": [{"median_seconds": round(each * typical_seconds, 3)} for each in shares]}

    def frame_scores(self, scores: "Scores", label: int) -> npt.NDArray[np.float32]:
        # A median and a threshold commute, so the median is taken once for all thresholds.
        return _smooth(scores, label, median_frames(self.median_seconds, scores.frame_seconds))
