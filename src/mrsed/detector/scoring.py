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

from mrsed.audio import Samples
from mrsed.detection.fusion import fuse
from mrsed.detector.store import WindowScores
from mrsed.detector.workers import Workers
from mrsed.features.mel import MelSpectrogram
from mrsed.features.windows import Window, WindowCutter, join_windows
from mrsed.model.device import Device
from mrsed.model.inference import batch_windows, score_windows
from mrsed.model.network import CRNN
from mrsed.scores import Scores, frame_counts

_GROUP_WINDOWS = 256  # a group ends with the recording that takes it to this many
_SPOOL_BYTES = 1 << 25  # of scores in memory; more go to a temporary file
_VALUES_AT_ONCE = 1 << 22  # scores of all members, which decides how many classes are fused together


class Recording(NamedTuple):
    name: str
    blocks: Iterable[Samples]  # at the networks' sample rate


class _Resolution:
    """The networks that share a front end, and so its spectrograms."""

    def __init__(self, networks: Sequence[CRNN], device: Device, workers: Workers, file: IO[bytes]) -> None:
        self.front_end = networks[0].settings.front_end
        self.stores = {network: WindowScores(file) for network in networks}
        self.first_frames: list[int] = []  # of each window
        self._mel, self._device, self._workers = MelSpectrogram(self.front_end), device, workers
        self._batch: list[Samples] = []
        # The workers share one batch's memory; on a CPU, smaller batches are as quick.
        self._batch_size = math.ceil(batch_windows(self.front_end, device) / max(2, workers.count))

    def add(self, windows: list[Window]) -> None:
        for window in windows:
            self.first_frames.append(window.first_frame)
            self._batch.append(window.samples)
            if len(self._batch) == self._batch_size:
                self.flush()

    def flush(self) -> None:
        if self._batch:
            self._workers.submit(partial(self._score, self._batch), self._keep)
            self._batch = []

    def _score(self, batch: list[Samples]) -> list[npt.NDArray[np.float32]]:
        levels = np.stack([self._mel(samples) for samples in batch])
        return [score_windows(network, levels, self._device) for network in self.stores]

    def _keep(self, scores: list[npt.NDArray[np.float32]]) -> None:
        for store, each in zip(self.stores.values(), scores, strict=True):
            store.append(each)


class Group:
    """Consecutive recordings and their scores."""

    def __init__(self, networks: Sequence[CRNN], device: Device, workers: Workers, file: IO[bytes]) -> None:
        self.durations: dict[str, float] = {}
        self._networks, self._workers = networks, workers
        self._resolutions = {
            front_end: _Resolution(
                [each for each in networks if each.settings.front_end == front_end], device, workers, file
            )
            for front_end in dict.fromkeys(network.settings.front_end for network in networks)
        }
        self._rows: dict[_Resolution, list[slice]] = {each: [] for each in self._resolutions.values()}

    def add(self, recording: Recording) -> None:
        cutters = {each: WindowCutter(each.front_end) for each in self._rows}
        first_rows = {each: len(each.first_frames) for each in self._rows}
        for block in recording.blocks:
            for resolution, cutter in cutters.items():
                resolution.add(cutter.push(block))
        for resolution, cutter in cutters.items():
            resolution.add(cutter.finish())
            self._rows[resolution].append(slice(first_rows[resolution], len(resolution.first_frames)))
            self.durations[recording.name] = cutter.sample_count / resolution.front_end.sample_rate

    @property
    def is_full(self) -> bool:
        return any(len(each.first_frames) >= _GROUP_WINDOWS for each in self._rows)

    def _member_scores(self, network: CRNN, classes: range) -> Scores:
        resolution = self._resolutions[network.settings.front_end]
        windows, frame_seconds = resolution.stores[network].read(classes), resolution.front_end.score_seconds
        durations = np.array(list(self.durations.values()))
        joined = [
            join_windows(list(windows[rows]), resolution.first_frames[rows], frames)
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
            len(each.stores)
            * len(each.first_frames)
            * each.front_end.clip_samples
            // each.front_end.samples_per_score
            for each in self._rows
        )
        classes, step = range(len(self._networks[0].classes)), max(1, _VALUES_AT_ONCE // per_class)
        for first in classes[::step]:
            yield fuse([self._member_scores(each, classes[first : first + step]) for each in self._networks])


def score_groups(
    networks: Sequence[CRNN], recordings: Iterable[Recording], device: Device
) -> Iterator[Group]:
    """A group's scores last until the next group is asked for."""
    remaining = iter(recordings)
    for first in remaining:
        with SpooledTemporaryFile(_SPOOL_BYTES) as file, Workers() as workers:
            group = Group(networks, device, workers, file)
            for recording in chain([first], remaining):
                group.add(recording)
                if group.is_full:
                    break
            yield group
