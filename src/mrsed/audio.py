"""Audio files as mono float32 samples at a chosen rate."""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import TypeAlias

import numpy as np
import numpy.typing as npt
import soundfile
import soxr

from mrsed.errors import InputError
from mrsed.files import atomic

Samples: TypeAlias = npt.NDArray[np.float32]

_CONTAINER_SUFFIXES = {".m4a", ".mp4", ".webm", ".aac", ".mkv", ".mov"}
AUDIO_SUFFIXES = {".wav", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".aif", ".aiff", *_CONTAINER_SUFFIXES}
_BLOCK_FRAMES = 1 << 19


def is_audio(path: Path) -> bool:
    """Hidden files are not: macOS leaves a `._NAME.wav` beside each sound."""
    return path.suffix.lower() in AUDIO_SUFFIXES and not path.name.startswith(".")


def _sound_file_blocks(path: Path) -> Iterator[tuple[Samples, int]]:
    try:
        with soundfile.SoundFile(path) as file:
            while len(block := file.read(_BLOCK_FRAMES, dtype="float32", always_2d=True)):
                yield block, file.samplerate
    except soundfile.LibsndfileError as error:
        raise InputError(f"{path}: cannot be read as audio ({error.error_string})") from error


def _container_blocks(path: Path) -> Iterator[tuple[Samples, int]]:
    import av

    try:
        with path.open("rb") as file, av.open(file, "r") as container:
            if not container.streams.audio:
                raise InputError(f"{path}: has no audio track")
            to_float = av.AudioResampler(format="fltp", frame_size=1 << 16)
            for frame in chain(container.decode(audio=0), [None]):  # None flushes
                for block in to_float.resample(frame):
                    yield block.to_ndarray().T, block.sample_rate
    except av.FFmpegError as error:
        raise InputError(f"{path}: cannot be read as audio ({error.strerror})") from error


def _mono_blocks(path: Path) -> Iterator[tuple[Samples, int]]:
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    decode = _container_blocks if path.suffix.lower() in _CONTAINER_SUFFIXES else _sound_file_blocks
    rate = None
    for block, rate in decode(path):
        channels = block.shape[1]
        mono = block[:, 0] if channels == 1 else block @ np.full(channels, 1 / channels, np.float32)
        if not np.isfinite(mono).all():
            raise InputError(f"{path}: holds samples that are not finite numbers")
        yield mono, rate
    if rate is None:
        raise InputError(f"{path}: holds no samples")


def stream_audio(path: Path, sample_rate: int) -> Iterator[Samples]:
    """Yield consecutive blocks, so that a recording of any length takes little memory."""
    resampler = None
    for block, rate in _mono_blocks(path):
        if rate != sample_rate:
            resampler = resampler or soxr.ResampleStream(rate, sample_rate, 1)
            block = resampler.resample_chunk(block)
        yield block
    if resampler:
        yield resampler.resample_chunk(np.empty(0, np.float32), last=True)


def read_audio(path: Path, sample_rate: int) -> Samples:
    return np.concatenate(list(stream_audio(path, sample_rate)))


def checked_duration(path: Path) -> float:
    """Decode a whole file and return its seconds; refuse one that is unreadable, truncated or silent."""
    seconds, sounding = 0.0, False
    for block, rate in _mono_blocks(path):
        seconds += len(block) / rate
        sounding = sounding or bool(block.any())
    if path.suffix.lower() == ".wav":
        # libsndfile reads a short file without complaint, and says so only in its log.
        sizes = re.search(r"^data : (\d+) \(should be (\d+)\)", soundfile.info(path).extra_info, re.MULTILINE)
        # Programs that write to a pipe declare 2 or 4 GiB, as they cannot know the size.
        if sizes and int(sizes[2]) < int(sizes[1]) < 0x7FFF0000:
            raise InputError(f"{path}: is truncated ({sizes[2]} of {sizes[1]} bytes of audio)")
    if not sounding:
        raise InputError(f"{path}: is silent")
    return seconds


def write_audio(path: Path, samples: Samples, sample_rate: int, subtype: str = "FLOAT") -> None:
    with atomic(path) as partial:
        soundfile.write(partial, samples, sample_rate, subtype)
