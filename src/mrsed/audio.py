"""Audio files as mono float32 samples at a chosen rate."""

import math
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, TypeAlias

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


def _mono(block: Samples, source: Path | str) -> Samples:
    channels = block.shape[1]
    mono = block[:, 0] if channels == 1 else block @ np.full(channels, 1 / channels, np.float32)
    if not np.isfinite(mono).all():
        raise InputError(f"{source}: holds samples that are not finite numbers")
    return mono


def _mono_blocks(path: Path) -> Iterator[tuple[Samples, int]]:
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    decode = _container_blocks if path.suffix.lower() in _CONTAINER_SUFFIXES else _sound_file_blocks
    rate = None
    for block, rate in decode(path):
        yield _mono(block, path), rate
    if rate is None:
        raise InputError(f"{path}: holds no samples")


def _resampled(blocks: Iterable[tuple[Samples, float]], sample_rate: int) -> Iterator[Samples]:
    resampler = None
    for block, rate in blocks:
        if rate != sample_rate:
            resampler = resampler or soxr.ResampleStream(rate, sample_rate, 1)
            block = resampler.resample_chunk(block)
        yield block
    if resampler:
        yield resampler.resample_chunk(np.empty(0, np.float32), last=True)


def stream_audio(path: Path, sample_rate: int) -> Iterator[Samples]:
    """Yield consecutive blocks, so that a recording of any length takes little memory."""
    return _resampled(_mono_blocks(path), sample_rate)


def _full_scale(block: npt.NDArray[Any]) -> Samples:
    """Integers as a WAV file of their width would give them."""
    if block.dtype.kind == "f":
        return block.astype(np.float32)
    limits = np.iinfo(block.dtype)
    half = (limits.max - limits.min + 1) // 2
    return (block.astype(np.float32) - (limits.min + half)) / half


def stream_array(audio: npt.ArrayLike, rate: float, sample_rate: int) -> Iterator[Samples]:
    """As `stream_audio`, from samples at `rate`. Of two axes, the shorter holds the channels."""
    samples = np.asarray(audio)
    if samples.dtype.kind != "f" and samples.dtype not in (np.uint8, np.int16, np.int32):
        raise InputError(f"the array: holds {samples.dtype}, not floats, int16, int32 or uint8")
    if samples.ndim not in (1, 2) or not samples.size:
        raise InputError(f"the array: has shape {samples.shape}, not samples, or samples and channels")
    if not 0 < rate < math.inf:
        raise InputError(f"the array: cannot have a sample rate of {rate}")
    columns = samples.reshape(len(samples), -1)
    columns = columns.T if len(columns) < columns.shape[1] else columns
    blocks = np.split(columns, range(_BLOCK_FRAMES, len(columns), _BLOCK_FRAMES))
    return _resampled(((_mono(_full_scale(block), "the array"), rate) for block in blocks), sample_rate)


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
