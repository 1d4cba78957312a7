"""What a network is taught from labels. A target is from 0 to 1, or NaN where nothing is annotated."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import numpy.typing as npt
import pandas as pd

from mrsed.core.events import Labels, split_unsure
from mrsed.decoding.settings import PARTING_FRAMES
from mrsed.training.recipe import LabelEncoding

Targets: TypeAlias = npt.NDArray[np.float32]
Spans: TypeAlias = npt.NDArray[np.float64]  # a row each: onset, offset, class, target

EVERY_CLASS = -1
_INSTANT_FRAMES = 3


def spans_of(labels: Labels, filenames: Sequence[str], classes: Sequence[str]) -> list[Spans]:
    """Return each recording's spans, in seconds. A tag has no times, and an `[unsure]` row has no target."""
    ordinary, unsure = split_unsure(labels)
    ordinary = ordinary[ordinary["event_label"].isin(classes)]
    unsure = unsure[unsure["event_label"].isin([*classes, ""])].fillna({"onset": 0, "offset": np.inf})
    certainty = ordinary["certainty"].fillna(1) if "certainty" in ordinary else 1.0
    rows = pd.concat([ordinary.assign(target=certainty), unsure.assign(target=np.nan)])
    rows["class"] = pd.Index(classes).get_indexer(rows["event_label"])  # `EVERY_CLASS` for ""
    recordings = pd.Index(filenames).get_indexer(rows["filename"])
    order = recordings.argsort(kind="stable")
    spans = rows[["onset", "offset", "class", "target"]].to_numpy(float)[order]
    return np.split(spans, recordings[order].searchsorted(np.arange(len(filenames))))[1:]


def parted(spans: Spans) -> Spans:
    """Open a gap of `PARTING_FRAMES` between events of a class that touch or nearly touch.

    The scores then dip where one event gives way to the next. An instant gets a length, without which it
    would fill no frame. Times are counted in frames.
    """
    events = spans[spans[:, 3] == 1]
    events = events[np.lexsort((events[:, 0], events[:, 2]))]
    onset, offset, label, _ = events.T
    following = np.where(np.diff(label, append=np.inf) == 0, np.roll(onset, -1), np.inf)
    # An instant that would nearly reach the next does reach it, so that the gap is centred on that onset.
    is_crowded = following - onset < _INSTANT_FRAMES + 2 * PARTING_FRAMES
    offset[:] = np.select([offset > onset, is_crowded], [offset, following], onset + _INSTANT_FRAMES)
    is_long = offset - onset > PARTING_FRAMES  # a shorter event might vanish
    earlier = np.flatnonzero((abs(following - offset) < PARTING_FRAMES) & is_long & np.roll(is_long, -1))
    middle = (offset[earlier] + following[earlier]) / 2
    offset[earlier], onset[earlier + 1] = middle - PARTING_FRAMES / 2, middle + PARTING_FRAMES / 2
    return np.concatenate([events, spans[spans[:, 3] != 1]])


def _columns(label: float) -> int | slice:
    return slice(None) if label == EVERY_CLASS else int(label)


def tag_targets(spans: Spans, classes: int) -> Targets:
    """Say whether a recording holds each class. A class that is tagged is there, whatever else is unsure."""
    targets = np.zeros(classes, np.float32)
    for _, _, label, target in spans[np.nan_to_num(spans[:, 3]).argsort()]:
        targets[_columns(label)] = target if target else targets[_columns(label)]
    return targets


def frame_targets(spans: Spans, frames: int, classes: int, encoding: LabelEncoding) -> Targets:
    """Return targets as (frames, classes), from spans whose times are counted in frames.

    `floor` moves both ends of an event back to the start of their frames, and the others give each frame the
    part of it that events fill. Where events overlap, the most certain counts. A frame that an unsure span
    touches has no target.
    """
    spans = spans[(spans[:, 1] > 0) & (spans[:, 0] < frames)]
    if not len(spans):
        return np.zeros((frames, classes), np.float32)
    spans = spans[spans[:, 3].argsort()]  # NaN comes last, and so prevails
    # A time that is on a frame's edge must not slip past it by an error of rounding.
    ends = spans[:, :2].round(6)
    if encoding == "floor":
        ends = np.where(np.isnan(spans[:, 3:]), ends, np.floor(spans[:, :2] + 1e-9))
    ends, edges = ends.clip(0, frames), np.arange(frames + 1)
    cuts = np.union1d(edges, ends)
    pieces = np.zeros((len(cuts) - 1, classes), np.float32)
    for (first, last), (label, target) in zip(cuts.searchsorted(ends), spans[:, 2:], strict=True):
        pieces[first:last, _columns(label)] = target
    if len(pieces) == frames:
        return pieces
    pieces *= np.diff(cuts)[:, None]
    return np.add.reduceat(pieces, cuts.searchsorted(edges[:-1])).clip(max=1)
