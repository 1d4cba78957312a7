"""A few seconds of an audio file, at a cost that does not grow with the file."""

from itertools import chain
from pathlib import Path

import numpy as np
import soundfile
import soxr

from mrsed.core.audio import Samples, open_container
from mrsed.errors import InputError

# A lossy decoder gives wrong samples for a moment after a seek.
_RUN_IN_SECONDS = 1.0


def _from_sound_file(path: Path, start: float, end: float) -> tuple[Samples, int]:
    with soundfile.SoundFile(path) as file:
        rate = file.samplerate
        position = file.seek(min(int(max(0, start - _RUN_IN_SECONDS) * rate), file.frames))
        block = file.read(int(end * rate) - position, dtype="float32", always_2d=True)
        return block[int(start * rate) - position :].mean(axis=1), rate


def _from_container(path: Path, start: float, end: float) -> tuple[Samples, int]:
    import av

    with open_container(path) as container:
        stream = container.streams.audio[0]
        head = next(frames := container.decode(stream))
        origin, rate = head.time or 0.0, head.sample_rate
        if start > _RUN_IN_SECONDS:
            container.seek(int((origin + start - _RUN_IN_SECONDS) * av.time_base))
            head = next(frames := container.decode(stream))
        position = round(((head.time or 0.0) - origin) * rate)
        first, last = max(0, int(start * rate) - position), int(end * rate) - position
        to_float, blocks, decoded = av.AudioResampler(format="fltp"), [], 0
        for frame in chain([head], frames):
            blocks += [block.to_ndarray().mean(axis=0) for block in to_float.resample(frame)]
            if (decoded := decoded + frame.samples) >= last:
                break
        return np.concatenate(blocks)[first:last], rate


def _from_any(path: Path, start: float, end: float) -> tuple[Samples, int]:
    try:
        return _from_sound_file(path, start, end)
    except soundfile.LibsndfileError:
        return _from_container(path, start, end)


def read_excerpt(path: Path, start: float, seconds: float, sample_rate: int) -> Samples:
    """Mono, and shorter than asked where the file ends first."""
    # libsndfile silently stops early in some MP3s.
    read = _from_container if path.suffix.lower() == ".mp3" else _from_any
    try:
        samples, rate = read(path, start, start + seconds)
    except (ValueError, LookupError, EOFError, StopIteration) as error:
        raise InputError(f"{path}: cannot be read as audio from {start:.3f} s") from error
    return samples if rate == sample_rate else soxr.resample(samples, rate, sample_rate)
