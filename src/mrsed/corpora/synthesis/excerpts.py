"""A few seconds of an audio file, at a cost that does not grow with the file."""

from itertools import chain
from pathlib import Path

import numpy as np
import soundfile
import soxr

from mrsed.audio import Samples
from mrsed.errors import InputError

# A lossy decoder gives wrong samples for a moment after a seek.
_RUN_IN_SECONDS = 0.5


def _from_sound_file(path: Path, start: float, end: float) -> tuple[Samples, int]:
    with soundfile.SoundFile(path) as file:
        first = file.seek(min(int(start * file.samplerate), file.frames))
        block = file.read(int(end * file.samplerate) - first, dtype="float32", always_2d=True)
        return block.mean(axis=1), file.samplerate


def _from_container(path: Path, start: float, end: float) -> tuple[Samples, int]:
    import av

    with path.open("rb") as file, av.open(file, "r") as container:
        stream = container.streams.audio[0]
        tick, origin = float(stream.time_base or 1), stream.start_time or 0
        sought = start > _RUN_IN_SECONDS
        if sought:
            container.seek(origin + int((start - _RUN_IN_SECONDS) / tick), stream=stream)
        frames = container.decode(stream)
        head = next(frames)
        rate = head.sample_rate
        position = round(((head.pts or 0) - origin) * tick * rate) if sought else 0
        first, last = max(0, int(start * rate) - position), int(end * rate) - position
        to_float, blocks, decoded = av.AudioResampler(format="fltp"), [], 0
        for frame in chain([head], frames):
            blocks += [block.to_ndarray().mean(axis=0) for block in to_float.resample(frame)]
            if (decoded := decoded + frame.samples) >= last:
                break
        return np.concatenate(blocks)[first:last], rate


def read_excerpt(path: Path, start: float, seconds: float, sample_rate: int) -> Samples:
    """Mono, and shorter than asked where the file ends first."""
    try:
        samples, rate = _from_sound_file(path, start, start + seconds)
    except soundfile.LibsndfileError:
        try:
            samples, rate = _from_container(path, start, start + seconds)
        except (ValueError, LookupError, EOFError, StopIteration) as error:
            raise InputError(f"{path}: cannot be read as audio from {start:.3f} s") from error
    return samples if rate == sample_rate else soxr.resample(samples, rate, sample_rate)
