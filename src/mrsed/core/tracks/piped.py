"""WAV from a pipe, decoded as it arrives."""

import io
import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import soundfile

from mrsed.core.channels import stretch_frames
from mrsed.core.tracks.pcm import CHUNK_NAME, MAX_NOTE_BYTES, TAGS, is_unknown_size
from mrsed.core.tracks.sndfile import read_blocks
from mrsed.core.tracks.track import ID3V1_BYTES, Blocks, Fault, Undecodable

_SAMPLE_BYTES = {
    "PCM_U8": 1,
    "PCM_16": 2,
    "PCM_24": 3,
    "PCM_32": 4,
    "FLOAT": 4,
    "DOUBLE": 8,
    "ULAW": 1,
    "ALAW": 1,
}


class Pipe:
    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks, self._held = iter(chunks), bytearray()

    def __iter__(self) -> Iterator[bytes]:
        yield bytes(self._held)
        yield from self._chunks

    def peek(self, count: int, skip: int = 0) -> bytes:
        """Wait for `count` bytes and return them. There are fewer only at the end of the pipe."""
        while len(self._held) < skip + count and (chunk := next(self._chunks, b"")):
            self._held += chunk
        return bytes(self._held[skip : skip + count])

    def take(self, unit: int, most: float) -> bytes:
        """Wait for one unit of bytes, and then take as many whole units as have arrived."""
        self.peek(int(min(unit, most)))
        count = int(min(max(unit, len(self._held) // unit * unit), most))
        taken, self._held[:count] = bytes(self._held[:count]), b""
        return taken

    def skip(self, count: int) -> None:
        self.take(count or 1, count)


def plain_wav(pipe: Pipe) -> tuple[dict[str, Any], int, int] | None:
    """If a WAV file of plain samples comes next, return their format, position and stated size."""
    position = 12
    while pipe.peek(4) == b"RIFF" and position < MAX_NOTE_BYTES and (head := pipe.peek(8, position)):
        position, size = position + 8, int.from_bytes(head[4:], "little")
        if head.startswith(b"data"):
            with (
                suppress(soundfile.LibsndfileError),
                soundfile.SoundFile(io.BytesIO(pipe.peek(position))) as sound,
            ):
                raw = {"samplerate": sound.samplerate, "channels": sound.channels, "subtype": sound.subtype}
                return (raw, position, size) if sound.subtype in _SAMPLE_BYTES else None
            break
        position += size + size % 2
    return None


def _samples(pipe: Pipe, raw: dict[str, Any], size: float, slack: int = 0) -> Blocks:
    """Decode `size` bytes. Channels are taken in the same stretches as a file's, so that they mix alike."""
    unit = _SAMPLE_BYTES[raw["subtype"]] * raw["channels"]
    unit *= stretch_frames(raw["samplerate"]) if raw["channels"] > 1 else 1
    while size and (data := pipe.take(unit, size)):
        size -= len(data)
        with soundfile.SoundFile(io.BytesIO(data), format="RAW", endian="LITTLE", **raw) as sound:
            yield from read_blocks(sound, 0, math.inf)
    if slack < size < math.inf:
        yield Fault("is truncated")


def _skip_notes(pipe: Pipe) -> bool:
    """Skip metadata, and tell whether the samples have ended. They go on if the header's size was stale."""
    has_ended = False
    while (head := pipe.peek(8)) and not head.startswith(b"RIFF"):
        if TAGS.match(head) or (head.startswith(b"TAG") and len(pipe.peek(ID3V1_BYTES + 1)) == ID3V1_BYTES):
            size = MAX_NOTE_BYTES
        elif (
            not CHUNK_NAME.fullmatch(head[:4])
            or (size := int.from_bytes(head[4:], "little")) > MAX_NOTE_BYTES
        ):
            return has_ended
        pipe.skip(8 + size + size % 2)
        has_ended = True
    return True


def piped_blocks(pipe: Pipe) -> Blocks:
    """Decode one WAV file, or several that follow each other."""
    while pipe.peek(1):
        if not (found := plain_wav(pipe)):
            raise Undecodable("what follows is not plain WAV")
        raw, position, size = found
        pipe.skip(position)
        if not is_unknown_size(size):
            yield from _samples(pipe, raw, size, slack=position)
            pipe.skip(size % 2 * (pipe.peek(1) == b"\0"))
            if _skip_notes(pipe):
                continue
        yield from _samples(pipe, raw, math.inf)
