"""Audio files as mono float32 samples at a chosen rate."""

import logging
import math
import os
import re
from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
import numpy.typing as npt
import soundfile
import soxr

from mrsed.core.files import atomic
from mrsed.errors import InputError

if TYPE_CHECKING:
    from av import AudioFrame
    from av.container import InputContainer

Samples: TypeAlias = npt.NDArray[np.float32]

# FFmpeg reads these. libsndfile silently stops early in some MP3s and in chained Ogg streams.
_CONTAINER_SUFFIXES = {".mp3", ".ogg", ".oga", ".opus", ".m4a", ".mp4", ".webm", ".aac", ".mkv", ".mov"}
_DEMUXERS = "mp3,ogg,mov,matroska,aac,wav,aiff,flac"  # and no playlists, which would open other files
AUDIO_SUFFIXES = {".wav", ".flac", ".aif", ".aiff", *_CONTAINER_SUFFIXES}
_BLOCK_FRAMES = 1 << 19
_SLACK_SECONDS = 0.2  # between timestamps and samples, which encoders' padding and rounding explain
_MAX_GAP_SECONDS = 3600
_MIN_RATE = 1000

log = logging.getLogger(__name__)


def is_audio(path: Path) -> bool:
    """Hidden files are not: macOS leaves a `._NAME.wav` beside each sound."""
    return path.suffix.lower() in AUDIO_SUFFIXES and not path.name.startswith(".")


def _sound_file_blocks(path: Path) -> Iterator[tuple[Samples, int]]:
    try:
        with soundfile.SoundFile(os.fsencode(path)) as file:
            while len(block := file.read(_BLOCK_FRAMES, dtype="float32", always_2d=True)):
                yield block, file.samplerate
            # libsndfile reads a short file without complaint, and says so only in its log.
            sizes = re.search(r"^ ?(?:data|SSND) : (\d+) \(should be (\d+)\)", file.extra_info, re.MULTILINE)
    except soundfile.LibsndfileError as error:
        raise InputError(f"{path}: cannot be read as audio ({error.error_string})") from error
    # Programs that write to a pipe declare 2 or 4 GiB, as they cannot know the size.
    if sizes and int(sizes[2]) < int(sizes[1]) < 0x7F000000:
        raise InputError(f"{path}: is truncated ({sizes[2]} of {sizes[1]} bytes of audio)")


def _frames(container: "InputContainer", path: Path) -> Iterator[tuple[float, "AudioFrame"]]:
    """Each with the seconds that the track has left out so far, by a late start or by gaps."""
    import av

    track, origin = container.streams.audio[0], (container.start_time or 0) / av.time_base
    seconds, missing, warned = 0.0, 0.0, False
    for packet in container.demux(track):
        try:
            frames = packet.decode()
        except av.InvalidDataError:
            if not warned:
                log.warning("%s: skipped data that is not audio, first at %.1f s", path, seconds)
            frames, warned = [], True
        for frame in frames:
            if (gap := (frame.time or 0) - origin - seconds) > _MAX_GAP_SECONDS:
                raise InputError(f"{path}: is damaged (its clock jumps by {gap:.0f} s)")
            if gap > _SLACK_SECONDS:
                seconds, missing = seconds + gap, missing + gap
            seconds += frame.samples / frame.sample_rate
            yield missing, frame
    # The other formats only estimate their length, and a video may outlast its sound.
    if container.format.name.startswith(("mov", "matroska")) and len(container.streams) == 1:
        stated = (container.duration or 0) / av.time_base
        if seconds + max(0, origin) < stated - _SLACK_SECONDS:
            raise InputError(f"{path}: is truncated ({seconds:.1f} of {stated:.1f} s)")


def open_container(path: Path) -> "InputContainer":
    import av

    options = {"format_whitelist": _DEMUXERS}
    return av.open(str(path.absolute()), container_options=options, metadata_errors="ignore")


def _container_blocks(path: Path) -> Iterator[tuple[Samples, int]]:
    """Gaps become silence, so that times are those that a player shows."""
    import av

    rate, filled = 0, 0.0
    try:
        with open_container(path) as container:
            if not container.streams.audio:
                raise InputError(f"{path}: has no audio track")
            # Rate and layout may change along a stream, and a resampler takes one of each.
            for (missing, own_rate, _), run in groupby(
                _frames(container, path), lambda each: (each[0], each[1].sample_rate, each[1].layout.name)
            ):
                rate = rate or own_rate
                for left in range(round((missing - filled) * rate), 0, -_BLOCK_FRAMES):
                    yield np.zeros((min(left, _BLOCK_FRAMES), 1), np.float32), rate
                filled, to_float = missing, av.AudioResampler("flt", rate=rate, frame_size=1 << 16)
                for frame in chain((frame for _, frame in run), [None]):  # None flushes
                    for block in to_float.resample(frame):
                        yield np.asarray(block.to_ndarray(), np.float32).reshape(block.samples, -1), rate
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
        if rate < _MIN_RATE:
            raise InputError(f"{path}: states a sample rate of {rate} Hz, too low for sound")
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
    return (block / half - (limits.min / half + 1)).astype(np.float32)


def stream_array(audio: npt.ArrayLike, rate: float, sample_rate: int) -> Iterator[Samples]:
    """As `stream_audio`, from samples at `rate`. Of two axes, the shorter holds the channels."""
    samples = np.asarray(audio)
    if samples.dtype.kind != "f" and samples.dtype not in (np.uint8, np.int16, np.int32):
        raise InputError(f"the array: holds {samples.dtype}, not floats, int16, int32 or uint8")
    if samples.ndim not in (1, 2) or not samples.size:
        raise InputError(f"the array: has shape {samples.shape}, not samples, or samples and channels")
    if not _MIN_RATE <= rate < math.inf:
        raise InputError(f"the array: cannot have a sample rate of {rate} Hz")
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
    if not sounding:
        raise InputError(f"{path}: is silent")
    return seconds


def write_audio(path: Path, samples: Samples, sample_rate: int, subtype: str = "FLOAT") -> None:
    with atomic(path) as partial:
        soundfile.write(partial, samples, sample_rate, subtype)


class Header(NamedTuple):
    sample_rate: int
    seconds: float  # an estimate, in some formats


def read_header(path: Path) -> Header:
    import av

    try:
        with open_container(path) as container:
            return Header(container.streams.audio[0].rate, (container.duration or 0) / av.time_base)
    except (av.FFmpegError, IndexError) as error:
        raise InputError(f"{path}: cannot be read as audio") from error
