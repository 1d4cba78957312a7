"""Fuses the scores of several models: onto the finest frames, then a weighted mean.

A function that takes `xp` works on the arrays of that library, NumPy or PyTorch. The export to ONNX traces
those, so they use only what the two have in common.
"""

from collections.abc import Iterable, Sequence
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from mrsed.core.scores import Scores, frame_counts
from mrsed.decoding.settings import Fusion

Array: TypeAlias = Any
_MARGIN = 1e-7  # keeps the logits of 0 and 1 finite


def _cast(values: Array, dtype: Any) -> Array:
    return values.astype(dtype) if isinstance(values, np.ndarray) else values.to(dtype)


def interpolated(values: Array, times: Array, first_row: Array, last_frame: Array, xp: ModuleType) -> Array:
    """Interpolate between frame centres, holding the end values. Times are frames from `first_row`."""
    position = xp.minimum((times - 0.5).clip(0), _cast(last_frame, times.dtype))
    before = _cast(position, xp.int64)
    share = _cast(position - before, xp.float32)[:, None]
    earlier = values[first_row + before]
    return earlier + share * (values[first_row + xp.minimum(before + 1, last_frame)] - earlier)


def weighted_mean(
    members: Iterable[Array], weights: Sequence[Array], fusion: Fusion, xp: ModuleType
) -> Array:
    """Average scores on the same frames. A weight is a number, or a column with one for each frame."""
    total: Array = 0
    for scores, weight in zip(members, weights, strict=True):
        if fusion.mean_of == "logits":
            inside = scores.clip(_MARGIN, 1 - _MARGIN)
            total += weight * xp.log(inside / (1 - inside))
        else:
            total += weight * scores
    mean = total / sum(weights)
    return 1 / (1 + xp.exp(-mean)) if fusion.mean_of == "logits" else mean


def _on_frames(member: Scores, frame_seconds: float) -> npt.NDArray[np.float32]:
    if member.frame_seconds == frame_seconds:
        return member.values
    counts = frame_counts(member.durations, frame_seconds)
    recording = np.repeat(np.arange(len(counts)), counts)
    centres = (np.arange(len(recording)) - (np.cumsum(counts) - counts)[recording] + 0.5) * frame_seconds
    first_row, last_frame = member.bounds[recording], np.diff(member.bounds)[recording] - 1
    return interpolated(member.values, centres / member.frame_seconds, first_row, last_frame, np)


def _spread(member: Scores, values: Array, fused: Scores) -> Array:
    """Place the member's rows among those of all recordings. The recordings that it lacks get zeros."""
    place = {name: index for index, name in enumerate(fused.filenames)}
    recordings = np.array([place[name] for name in member.filenames], np.int64)
    counts = np.diff(fused.bounds)[recordings]
    rows = np.arange(counts.sum()) + np.repeat(fused.bounds[recordings] - np.cumsum(counts) + counts, counts)
    spread = np.zeros((len(fused.values), np.shape(values)[-1]), np.float32)
    spread[rows] = values
    return spread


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
    values = np.empty((frame_counts(durations, frame_seconds).sum(), len(classes)), np.float32)
    fused = Scores(values, frame_seconds, classes, list(seconds), durations)
    scores = (_on_frames(member, frame_seconds) for member in members)
    if any(list(member.filenames) != fused.filenames for member in members):
        scores = (_spread(member, _on_frames(member, frame_seconds), fused) for member in members)
        weights = tuple(_spread(member, [each], fused) for member, each in zip(members, weights, strict=True))
    values[:] = weighted_mean(scores, weights, fusion, np)
    return fused
