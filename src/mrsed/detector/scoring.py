"""From streams of audio to fused frame scores, in memory that does not grow with the audio.

Short recordings are taken in groups, which share batches and are fused and decoded at once.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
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
from mrsed.detector.window_scorer import WindowScorer, window_scorers
from mrsed.detector.workers import Workers
from mrsed.errors import InputError
from mrsed.features.windows import Window, WindowCutter, join_windows
from mrsed.model.device import Device
from mrsed.model.encoders.encoder import Encoder
from mrsed.model.inference import batch_windows
from mrsed.model.network import Network

# A group ends with the recording that takes it to this many. All but one core are idle between groups.
_GROUP_WINDOWS = 1024
_SPOOL_BYTES = 1 << 25  # of scores in memory; more go to a temporary file
_VALUES_AT_ONCE = 1 << 22  # scores of all members, which decides how many classes are fused together


class Recording(NamedTuple):
    name: str
    blocks: Iterable[Samples]  # at the networks' sample rate


class _Resolution:
    """Gathers the windows of one front end into batches, and keeps each network's scores of them."""

    def __init__(self, scorer: WindowScorer, workers: Workers, file: IO[bytes]) -> None:
        self.front_end, self._scorer, self._workers = scorer.front_end, scorer, workers
        self.stores = {network: WindowScores(file) for network in scorer.networks}
        self.starts: list[int] = []  # of each window, in hops
        self._batch: list[Samples] = []
        # The workers share one batch's memory; on a CPU, smaller batches are as quick.
        self._batch_size = math.ceil(batch_windows(self.front_end, scorer.device) / max(2, workers.count))

    def add(self, windows: list[Window]) -> None:
        for window in windows:
            self.starts.append(window.start)
            self._batch.append(window.samples)
            if len(self._batch) == self._batch_size:
                self.flush()

    def flush(self) -> None:
        if self._batch:
            self._workers.submit(partial(self._scorer, self._batch), self._keep)
            self._batch = []

    def _keep(self, scores: list[npt.NDArray[np.float32]]) -> None:
        for store, each in zip(self.stores.values(), scores, strict=True):
            store.append(each)


class Group:
    """Consecutive recordings and their scores."""

    def __init__(
        self,
        networks: Sequence[Network],
        scorers: Sequence[WindowScorer],
        fusion: Fusion,
        workers: Workers,
        file: IO[bytes],
    ) -> None:
        self.durations: dict[str, float] = {}
        self._networks, self._fusion, self._workers = networks, fusion, workers
        self._resolutions = {each.front_end: _Resolution(each, workers, file) for each in scorers}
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
        """Yield the fused scores of whole recordings, a few classes at a time."""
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
    encoders: Mapping[str, Encoder],
    fusion: Fusion,
    recordings: Iterable[Recording],
    device: Device,
) -> Iterator[Group]:
    """A group's scores last until the next group is asked for."""
    if device.is_cuda and not torch.cuda.is_initialized():
        raise InputError('a GPU cannot be used after a fork; start processes with "spawn", or use the CPU')
    remaining, scorers = iter(recordings), window_scorers(networks, encoders, device)
    for first in remaining:
        with SpooledTemporaryFile(_SPOOL_BYTES) as file, Workers() as workers, device.arithmetic():
            group = Group(networks, scorers, fusion, workers, file)
            for recording in chain([first], remaining):
                group.add(recording)
                if group.is_full:
                    break
            yield group
