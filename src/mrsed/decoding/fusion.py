"""Fuses the scores of several models: onto the finest frames, then the mean of the logits."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import numpy.typing as npt

from mrsed.core.scores import Scores

MARGIN = 1e-7  # keeps the logits of 0 and 1 finite


def _on_frames_of(member: Scores, finest: Scores) -> npt.NDArray[np.float32]:
    """Linear in time between frame centres, holding each recording's end values."""
    if member.frame_seconds == finest.frame_seconds:
        return member.values
    recording = np.repeat(np.arange(len(finest.filenames)), np.diff(finest.bounds))
    centres = (np.arange(len(recording)) - finest.bounds[recording] + 0.5) * finest.frame_seconds
    last = np.diff(member.bounds)[recording] - 1
    position = np.clip(centres / member.frame_seconds - 0.5, 0, last)
    before = position.astype(np.int64)
    share = (position - before).astype(np.float32)[:, None]
    first_row = member.bounds[recording]
    earlier = member.values[first_row + before]
    return earlier + share * (member.values[first_row + np.minimum(before + 1, last)] - earlier)


def fuse(members: Sequence[Scores]) -> Scores:
    finest = min(members, key=lambda member: member.frame_seconds)
    if len(members) == 1:
        return finest
    logits = np.zeros_like(finest.values)
    for member in members:
        if (list(member.filenames), list(member.classes)) != (list(finest.filenames), list(finest.classes)):
            raise ValueError("the members of a system must score the same recordings and classes")
        scores = _on_frames_of(member, finest).clip(MARGIN, 1 - MARGIN)
        logits += np.log(scores / (1 - scores))
    return replace(finest, values=1 / (1 + np.exp(-logits / len(members))))
