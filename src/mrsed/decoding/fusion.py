"""Fuses the scores of several models: onto the finest frames, then a weighted mean."""

from collections.abc import Sequence

import numpy as np
import numpy.typing as npt

from mrsed.core.scores import Scores, frame_counts
from mrsed.decoding.settings import Fusion

MARGIN = 1e-7  # keeps the logits of 0 and 1 finite


def _on_frames(member: Scores, frame_seconds: float) -> npt.NDArray[np.float32]:
    """Linear in time between frame centres, holding each recording's end values."""
    if member.frame_seconds == frame_seconds:
        return member.values
    counts = frame_counts(member.durations, frame_seconds)
    recording = np.repeat(np.arange(len(counts)), counts)
    centres = (np.arange(len(recording)) - (np.cumsum(counts) - counts)[recording] + 0.5) * frame_seconds
    last = np.diff(member.bounds)[recording] - 1
    position = np.clip(centres / member.frame_seconds - 0.5, 0, last)
    before = position.astype(np.int64)
    share = (position - before).astype(np.float32)[:, None]
    first_row = member.bounds[recording]
    earlier = member.values[first_row + before]
    return earlier + share * (member.values[first_row + np.minimum(before + 1, last)] - earlier)


def _rows(member: Scores, fused: Scores) -> slice | npt.NDArray[np.int64]:
    """Where the member's recordings lie in the fused scores."""
    if list(member.filenames) == list(fused.filenames):
        return slice(None)
    place = {name: index for index, name in enumerate(fused.filenames)}
    recordings = np.array([place[name] for name in member.filenames], np.int64)
    counts = np.diff(fused.bounds)[recordings]
    return np.arange(counts.sum()) + np.repeat(fused.bounds[recordings] - np.cumsum(counts) + counts, counts)


def fuse(members: Sequence[Scores], fusion: Fusion) -> Scores:
    """Each recording is fused from the members that scored it, on the finest frames of all members."""
    weights, classes = fusion.weights_of(len(members)), members[0].classes
    if len(members) == 1:
        return members[0]
    if any(list(member.classes) != list(classes) for member in members):
        raise ValueError("the members of a system must score the same classes")
    frame_seconds = min(member.frame_seconds for member in members)
    seconds = {name: each for m in members for name, each in zip(m.filenames, m.durations, strict=True)}
    durations = np.array(list(seconds.values()), float)
    total = np.zeros((frame_counts(durations, frame_seconds).sum(), len(classes)), np.float32)
    fused = Scores(total, frame_seconds, classes, list(seconds), durations)
    total_weight = np.zeros((len(total), 1), np.float32)
    for member, weight in zip(members, weights, strict=True):
        rows = _rows(member, fused)
        total[rows] += weight * to_terms(_on_frames(member, frame_seconds), fusion)
        total_weight[rows] += weight
    total[:] = from_mean(total / total_weight, fusion)
    return fused


def to_terms(scores: npt.NDArray[np.float32], fusion: Fusion) -> npt.NDArray[np.float32]:
    if fusion.mean_of == "scores":
        return scores
    inside = scores.clip(MARGIN, 1 - MARGIN)
    return np.log(inside / (1 - inside))


def from_mean(mean: npt.NDArray[np.float32], fusion: Fusion) -> npt.NDArray[np.float32]:
    return mean if fusion.mean_of == "scores" else 1 / (1 + np.exp(-mean))
