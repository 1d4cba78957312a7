"""Runs a trained network. The workflow, the choice of epoch and `detect` all score through here."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt
import torch

from mrsed.core.progress import progress
from mrsed.core.scores import Scores, frame_counts
from mrsed.features.cache import FeatureCache
from mrsed.features.settings import FrontEnd
from mrsed.features.windows import join_windows
from mrsed.model.device import Device
from mrsed.model.network import Network

Inputs: TypeAlias = Sequence[npt.NDArray[Any]]  # the levels of some windows, and then any embeddings


def batch_windows(front_end: FrontEnd, device: Device) -> int:
    """How many windows to score at once: on a CPU, few enough to stay in its cache."""
    values = 1_300_000 if device.name == "cpu" else 10_000_000
    return max(1, values // front_end.clip_values)


def on_device(inputs: Inputs, device: Device) -> list[torch.Tensor]:
    levels, *embeddings = inputs
    return [device.decibels(levels), *map(device.tensor, embeddings)]


def score_windows(network: Network, inputs: Inputs, device: Device) -> npt.NDArray[np.float32]:
    """Return (windows, score frames, classes), from a network that is on `device`."""
    network.eval()
    with torch.no_grad(), device.autocast():
        return network.score(*on_device(inputs, device)).cpu().numpy()


def score_recordings(
    network: Network, cache: FeatureCache, recordings: Sequence[int], device: Device
) -> Scores:
    """Score the recordings at those positions in the cache."""
    rows = [cache.rows_of(recording) for recording in recordings]

    def window_scores() -> Iterator[npt.NDArray[np.float32]]:
        in_turn, size = [row for each in rows for row in each], batch_windows(cache.front_end, device)
        for start in progress(range(0, len(in_turn), size), "batches scored"):
            yield from score_windows(network, cache.inputs(in_turn[start : start + size]), device)

    windows, frame_seconds = window_scores(), network.frame_seconds
    starts = cache.starts // network.settings.frames_per_score
    durations = cache.durations[list(recordings)]
    joined = [
        join_windows(list(islice(windows, len(each))), starts[each].tolist(), frames)
        for each, frames in zip(rows, frame_counts(durations, frame_seconds), strict=True)
    ]
    values = np.concatenate([np.empty((0, len(network.classes)), np.float32), *joined])
    return Scores(
        values, frame_seconds, network.classes, [cache.filenames[each] for each in recordings], durations
    )
