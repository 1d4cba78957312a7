"""From a manifest's audio to the rows of a feature cache."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from mrsed.core.audio import Samples, stream_audio
from mrsed.core.manifest import Clips
from mrsed.core.progress import progress
from mrsed.errors import InputError
from mrsed.features.cache import write_cache
from mrsed.features.mel import MelSpectrogram
from mrsed.features.settings import FrontEnd
from mrsed.features.windows import Window, WindowCutter

_DURATION_TOLERANCE = 0.05


def _windows(path: Path, duration: float, front_end: FrontEnd) -> Iterator[Window]:
    # The cache is laid out from the manifest, so the audio is held to exactly that length.
    expected = round(duration * front_end.sample_rate)
    cutter, decoded = WindowCutter(front_end), 0
    for block in stream_audio(path, front_end.sample_rate):
        yield from cutter.push(block[: max(0, expected - decoded)])
        decoded += len(block)
    if abs((seconds := decoded / front_end.sample_rate) - duration) > _DURATION_TOLERANCE:
        raise InputError(f"{path}: lasts {seconds:.2f} s, but was listed with {duration:.2f} s")
    yield from cutter.push(np.zeros(expected - cutter.sample_count, np.float32))
    yield from cutter.finish()


def windows_of(clips: Clips, front_end: FrontEnd) -> Iterator[Samples]:
    """Yield the audio of each row of a cache."""
    for path, duration in progress(list(zip(clips["path"], clips["duration"], strict=True)), "recordings"):
        yield from (window.samples for window in _windows(Path(path), duration, front_end))


def extract_features(clips: Clips, front_end: FrontEnd, cache: Path) -> None:
    write_cache(cache, front_end, clips, map(MelSpectrogram(front_end), windows_of(clips, front_end)))
