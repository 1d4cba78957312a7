"""From streams of audio to fused frame scores, in memory that does not grow with the audio.

Short recordings are taken in groups, which share batches and are fused and decoded at once.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from tempfile import SpooledTemporaryFile
from typing import IO, NamedTuple

import numpy as np
import numpy.typing as npt
import torch

from mrsed.core.audio import Samples
from mrsed.core.scores import Scores, frame_counts
from mrsed.decoding.fusion import fuse
from mrsed.decoding.settings import Fusion
from mrsed.detector.store import WindowScores
from mrsed.detector.workers import Workers
from mrsed.errors import InputError
from mrsed.features.mel import MelSpectrogram
from mrsed.features.windows import Window, WindowCutter, join_windows
from mrsed.model.device import Device
from mrsed.model.inference import batch_windows, score_windows
from mrsed.model.network import Network

# A group ends with the recording that takes it to this many. All but one core are idle between groups.
_GROUP_WINDOWS = 1024
_SPOOL_BYTES = 1 << 25  # of scores in memory; more go to a temporary file
_VALUES_AT_ONCE = 1 << 22  # scores of all members, which decides how many classes are fused together


class Recording(NamedTuple):
    name: str
    blocks: Iterable[Samples]  # at the networks' sample rate


class _Means(NamedTuple):
    """What a group scores with, and where it keeps the scores."""

    device: Device
    workers: Workers
    file: IO[bytes]


def checked(scores: npt.NDArray[np.float32]) -> npt.NDArray[np.float32]:
    if np.isnan(scores).any():  # which no threshold would take for an event
        raise InputError("the detector gives scores that are not numbers, so it is damaged")
    return scores


class _Resolution:
    """The networks that share a front end, and so its spectrograms."""

    def __init__(self, networks: Sequence[Network], means: _Means) -> None:
        self.front_end = networks[0].front_end
        self.stores = {network: WindowScores(means.file) for network in networks}
        self.starts: list[int] = []  # of each window, in hops
        self._mel, self._means = MelSpectrogram(self.front_end), means
        self._batch: list[Samples] = []
        # The workers share one batch's memory; on a CPU, smaller batches are as quick.
        self._batch_size = math.ceil(
            batch_windows(self.front_end, means.device) / max(2, means.workers.count)
        )

    def add(self, windows: list[Window]) -> None:
        for window in windows:
            self.starts.append(window.start)
            self._batch.append(window.samples)
            if len(self._batch) == self._batch_size:
                self.flush()

    def flush(self) -> None:
        if self._batch:
            self._means.workers.submit(partial(self._score, self._batch), self._keep)
            self._batch = []

    def _score(self, batch: list[Samples]) -> list[npt.NDArray[np.float32]]:
        levels = np.stack([self._mel(samples) for samples in batch])
        return [score_windows(each, levels, self._means.device) for each in self.stores]

    def _keep(self, scores: list[npt.NDArray[np.float32]]) -> None:
        for store, each in zip(self.stores.values(), scores, strict=True):
            store.append(checked(each))


class Group:
    """Consecutive recordings and their scores."""

    def __init__(self, networks: Sequence[Network], fusion: Fusion, means: _Means) -> None:
        self.durations: dict[str, float] = {}
        self._networks, self._fusion, self._workers = networks, fusion, means.workers
        self._resolutions = {
            front_end: _Resolution([each for each in networks if each.front_end == front_end], means)
            for front_end in dict.fromkeys(network.front_end for network in networks)
        }
        self._rows: dict[_Resolution, list[slice]] = {each: [] for each in self._resolutions.values()}

    def add(self, recording: Recording) -> None:
        cutters = {each: WindowCutter(each.front_end) for each in self._rows}
        first_rows = {each: len(each.starts) for each in self._rows}
        for block in recording.blocks:
            for resolution, cutter in cutters.items():
                resolution.add(cutter.push(block))
        for resolution, cutter in cutters.items():
            resolution.add(cutter.finish())
            self._rows[resolution].append(slice(first_rows[resolution], len(resolution.starts)))
            self.durations[recording.name] = cutter.sample_count / resolution.front_end.sample_rate

    @property
    def is_full(self) -> bool:
        return any(len(each.starts) >= _GROUP_WINDOWS for each in self._rows)

    def _member_scores(self, network: Network, classes: range) -> Scores:
        resolution = self._resolutions[network.front_end]
        windows, frame_seconds = resolution.stores[network].read(classes), network.frame_seconds
        durations = np.array(list(self.durations.values()))
        starts = [start // network.settings.frames_per_score for start in resolution.starts]
        joined = [
            join_windows(list(windows[rows]), starts[rows], frames)
            for rows, frames in zip(
                self._rows[resolution], frame_counts(durations, frame_seconds), strict=True
            )
        ]
        names = network.classes[classes.start : classes.stop]
        return Scores(np.concatenate(joined), frame_seconds, names, list(self.durations), durations)

    def scores(self) -> Iterator[Scores]:
        """The fused scores of whole recordings, a few classes at a time."""
        for resolution in self._rows:
            resolution.flush()
        self._workers.wait()
        per_class = sum(
            len(self._resolutions[each.front_end].starts) * each.settings.clip_scores
            for each in self._networks
        )
        classes, step = range(len(self._networks[0].classes)), max(1, _VALUES_AT_ONCE // per_class)
        for first in classes[::step]:
            some = classes[first : first + step]
            yield fuse([self._member_scores(each, some) for each in self._networks], self._fusion)


def score_groups(
    networks: Sequence[Network],
    fusion: Fusion,
    recordings: Iterable[Recording],
    device: Device,
) -> Iterator[Group]:
    """A group's scores last until the next group is asked for."""
    if device.is_cuda and not torch.cuda.is_initialized():
        raise InputError('a GPU cannot be used after a fork; start processes with "spawn", or use the CPU')
    remaining = iter(recordings)
    for first in remaining:
        with SpooledTemporaryFile(_SPOOL_BYTES) as file, Workers() as workers, device.arithmetic():
            group = Group(networks, fusion, _Means(device, workers, file))
            for recording in chain([first], remaining):
                group.add(recording)
                if group.is_full:
                    break
            yield group
