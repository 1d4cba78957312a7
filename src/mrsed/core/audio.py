"""The one reader of audio: mono float32 samples at a chosen rate.

A damaged file gives all that can be decoded, with silence for its holes, and then raises `InputError`.
"""

import io
import math
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import numpy.typing as npt
import soundfile
import soxr

from mrsed.core.channels import Mixer
from mrsed.core.files import atomic
from mrsed.core.folders import Listing, Skipped, walk
from mrsed.core.tracks.formats import looks_like_audio, open_track
from mrsed.core.tracks.piped import Pipe, piped_blocks, plain_wav
from mrsed.core.tracks.track import BLOCK_FRAMES, Block, Blocks, Fault, Header, Undecodable
from mrsed.core.tracks.track import Samples as Samples
from mrsed.errors import InputError, some

AUDIO_SUFFIXES = {
    *(".wav", ".bwf", ".rf64", ".w64", ".aif", ".aiff", ".aifc", ".caf", ".au", ".flac", ".wv"),
    *(".mp3", ".ogg", ".oga", ".opus", ".aac", ".m4a", ".m4b", ".mka", ".mp4", ".mov", ".webm", ".mkv"),
    *(".wma", ".wmv", ".amr", ".3gp", ".avi"),
}
_MIN_RATE = 1000


def is_audio(path: Path) -> bool:
    """Judge by the suffix or the first bytes. A hidden file, such as macOS's `._NAME.wav`, is never audio."""
    if path.name.startswith("."):
        return False
    with suppress(OSError):
        return path.suffix.lower() in AUDIO_SUFFIXES or (path.is_file() and looks_like_audio(path))
    return False


def audio_under(folder: Path) -> Listing:
    """List the recordings in a folder at any depth. Every other file is listed as skipped."""
    listing = walk(folder)
    recordings, skipped = [], listing.skipped
    for path in listing.files:
        if is_audio(path):
            recordings.append(path)
        else:
            skipped.append(Skipped(path, f"{path.suffix.lower() or 'no suffix'}, not readable audio"))
    return Listing(recordings, skipped)


@contextmanager
def spooled(chunks: Iterable[bytes]) -> Iterator[Path]:
    """Copy a pipe to a temporary file, since most formats cannot be read without seeking."""
    with TemporaryDirectory(prefix="mrsed-") as folder:
        with atomic(copy := Path(folder, "piped")) as partial, partial.open("wb") as file:
            file.writelines(chunks)
        yield copy


def _cause(error: Undecodable | OSError) -> str:
    if isinstance(error, FileNotFoundError):
        return "no such file"
    return f"cannot be read as audio ({error.strerror if isinstance(error, OSError) else error})"


def _never_empty(blocks: Blocks) -> Blocks:
    yield next(blocks, Fault("holds no samples"))
    yield from blocks


def _decoded(path: Path, start: float = 0, end: float = math.inf) -> Blocks:
    with ExitStack() as stack:
        if path.is_fifo():
            with path.open("rb") as pipe:
                path = stack.enter_context(spooled(iter(pipe.read1, b"")))
        if path.exists() and not path.is_file():
            raise Undecodable("it is a folder or a device")
        blocks = open_track(path).blocks(start, end)
        yield from _never_empty(blocks) if end == math.inf else blocks


def _read_ahead(blocks: Blocks) -> Blocks:
    """Once a file proves long, a thread decodes each block while the caller works on the one before."""
    with ThreadPoolExecutor(1) as thread:
        block = next(blocks, None)
        while block:
            # FFmpeg's blocks are shorter. A thread would gain nothing on those, as it would hold the GIL.
            is_full = isinstance(block, Block) and len(block.samples) == BLOCK_FRAMES
            coming = thread.submit(next, blocks, None) if is_full else None
            yield block
            block = coming.result() if coming else next(blocks, None)


def _mono(
    blocks: Iterable[Block | Fault], name: Path | str, channel: int | None = None, start: float = 0
) -> Iterator[tuple[Samples, float]]:
    mixer, seconds, faults = Mixer(), start, []

    def note(what: str, detail: str = "") -> None:
        faults.append(what + f" at {seconds:.1f} s" * bool(seconds) + f" ({detail})" * bool(detail))

    try:
        for block in blocks:
            if isinstance(block, Fault):
                note(*block)
                continue
            samples, rate = block
            if rate < _MIN_RATE:
                raise Undecodable(f"a sample rate of {rate} Hz is too low for sound")
            if channel is not None and not 1 <= channel <= samples.shape[1]:
                note(f"has no channel {channel}", f"it has {samples.shape[1]}")
                break
            samples = samples if channel is None else np.ascontiguousarray(samples[:, channel - 1, None])
            with np.errstate(invalid="ignore", over="ignore"):
                mono = mixer.mix(Block(samples, rate))
            if not (finite := np.isfinite(mono)).all():
                mono = np.where(finite, mono, 0)
                faults.append(
                    f"holds samples that are not finite at {seconds + finite.argmin() / rate:.1f} s"
                )
            yield mono, rate
            seconds += block.seconds
    except (Undecodable, OSError) as error:
        note(_cause(error))
    if faults:
        raise InputError(f"{name}: {some(faults)}")


def _resampled(blocks: Iterable[tuple[Samples, float]], sample_rate: int) -> Iterator[Samples]:
    """Resample blocks whose own rate may change along the way."""
    resampler, current, fault = None, float(sample_rate), None
    try:
        for block, rate in blocks:
            if rate != current:
                yield from _remainder(resampler)
                resampler = None if rate == sample_rate else soxr.ResampleStream(rate, sample_rate, 1)
                current = rate
            yield resampler.resample_chunk(block) if resampler else block
    except InputError as error:
        fault = error
    yield from _remainder(resampler)
    if fault:
        raise fault


def _remainder(resampler: soxr.ResampleStream | None) -> list[Samples]:
    return [resampler.resample_chunk(np.empty(0, np.float32), last=True)] if resampler else []


def stream_audio(
    path: Path, sample_rate: int, channel: int | None = None, name: Path | None = None
) -> Iterator[Samples]:
    """Yield consecutive blocks, so that a recording of any length takes little memory.

    `channel` counts from 1; without it the channels are mixed. `name` stands for the path in messages.
    """
    return _resampled(_mono(_read_ahead(_decoded(path)), name or path, channel), sample_rate)


def _from_pipe(pipe: Pipe, on_wait: Callable[[], None]) -> Blocks:
    if plain_wav(pipe):
        yield from _never_empty(piped_blocks(pipe))
        return
    on_wait()
    with spooled(pipe) as copy:
        yield from _decoded(copy)


def stream_pipe(
    chunks: Iterable[bytes], sample_rate: int, channel: int | None, name: Path, on_wait: Callable[[], None]
) -> Iterator[Samples]:
    """Decode plain WAV as it arrives. For any other format, call `on_wait` and wait for the pipe to end."""
    return _resampled(_mono(_from_pipe(Pipe(chunks), on_wait), name, channel), sample_rate)


def _full_scale(block: npt.NDArray[Any]) -> Samples:
    """Convert to floats. Integers are scaled as they would be in a WAV file of their width."""
    if block.dtype.kind == "f":
        return block.astype(np.float32)
    limits = np.iinfo(block.dtype)
    half = (limits.max - limits.min + 1) // 2
    return (block / half - (limits.min / half + 1)).astype(np.float32)


def stream_array(
    audio: npt.ArrayLike, rate: float, sample_rate: int, channel: int | None = None
) -> Iterator[Samples]:
    """Stream an array of samples at `rate`. If it has two axes, the shorter holds the channels."""
    samples = np.asarray(audio)
    if samples.dtype.kind != "f" and samples.dtype not in (np.uint8, np.int16, np.int32):
        raise InputError(f"the array: holds {samples.dtype}, not floats, int16, int32 or uint8")
    if samples.ndim not in (1, 2) or not samples.size:
        raise InputError(f"the array: has shape {samples.shape}, not samples, or samples and channels")
    if not _MIN_RATE <= rate < math.inf:
        raise InputError(f"the array: cannot have a sample rate of {rate} Hz")
    columns = samples.reshape(len(samples), -1)
    columns = columns.T if len(columns) < columns.shape[1] else columns
    parts = np.split(columns, range(BLOCK_FRAMES, len(columns), BLOCK_FRAMES))
    blocks = (Block(_full_scale(part), rate) for part in parts)
    return _resampled(_mono(blocks, "the array", channel), sample_rate)


def read_audio(path: Path, sample_rate: int) -> Samples:
    return np.concatenate(list(stream_audio(path, sample_rate)))


def stream_excerpt(path: Path, start: float, seconds: float, sample_rate: int) -> Iterator[Samples]:
    return _resampled(_mono(_decoded(path, start, start + seconds), path, start=start), sample_rate)


def read_excerpt(path: Path, start: float, seconds: float, sample_rate: int) -> Samples:
    """Read a stretch without decoding what precedes it. It is shorter than asked if the file ends first."""
    return np.concatenate([np.empty(0, np.float32), *stream_excerpt(path, start, seconds, sample_rate)])


def read_header(path: Path) -> Header:
    try:
        return open_track(path).header()
    except (Undecodable, OSError) as error:
        raise InputError(f"{path}: {_cause(error)}") from error


def checked_duration(path: Path) -> float:
    """Decode a whole file and return its seconds; refuse one that is unreadable, damaged or silent."""
    seconds, sounding = 0.0, False
    for block, rate in _mono(_decoded(path), path):
        seconds += len(block) / rate
        sounding = sounding or bool(block.any())
    if not sounding:
        raise InputError(f"{path}: is silent")
    return seconds


def write_audio(path: Path, samples: Samples, sample_rate: int, subtype: str = "FLOAT") -> None:
    # Through memory, as libsndfile would not say why a write failed.
    soundfile.write(content := io.BytesIO(), samples, sample_rate, subtype, format=path.suffix[1:])
    with atomic(path) as partial:
        partial.write_bytes(content.getbuffer())
