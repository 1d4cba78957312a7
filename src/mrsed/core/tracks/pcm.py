"""WAV and its relatives. Recorders leave their sizes stale, so the file's own length is what counts."""

import math
import re
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, Literal, NamedTuple

from mrsed.core.tracks.ffmpeg import Ffmpeg
from mrsed.core.tracks.sndfile import Sndfile
from mrsed.core.tracks.track import ID3V1_BYTES, Blocks, Fault, Header, Joined, Span, Track, Undecodable

PCM_START = re.compile(
    rb"(?:RIF[FX]|RF64|BW64)....WAVE|riff\x2e\x91\xcf\x11|FORM....AIF[FC]|caff\0\x01\0\0|\.snd\0\0", re.DOTALL
)
_PLAIN_SAMPLES = re.compile(r"PCM_.*|FLOAT|DOUBLE|ULAW|ALAW")
TAGS = re.compile(rb"ID3[\2-\4]\0|APETAGEX")
CHUNK_NAME = re.compile(rb"[\w ]{4}")
_MAX_CHUNKS = 100_000
MAX_NOTE_BYTES = 1 << 20
# Programs that write to a pipe cannot know the size, and state about one of these.
_UNKNOWN_SIZES = (0x7F000000, 1 << 31, 1 << 32, 1 << 63, 1 << 64)


def is_unknown_size(stated: int) -> bool:
    return any(abs(stated - each) <= 1 << 17 for each in _UNKNOWN_SIZES)


class _Layout(NamedTuple):
    """How one format lays out its chunks, each of which has a name, a size and a body."""

    first_chunk: int
    order: Literal["little", "big"]
    audio_name: bytes = b"data"
    audio_prefix: int = 0  # bytes of the body that come before the samples
    name_bytes: int = 4
    size_bytes: int = 4
    alignment: int = 2
    size_counts_itself: bool = False

    def chunk(self, file: BinaryIO, position: int) -> tuple[bytes, int, int]:
        """Return a chunk's name, and the position and size of its body."""
        file.seek(position)
        head = file.read(length := self.name_bytes + self.size_bytes)
        size = int.from_bytes(head[self.name_bytes :], self.order) - length * self.size_counts_itself
        return head[:4], position + length, max(0, size)

    def after(self, body: int, size: int) -> int:
        return body + size + -size % self.alignment


_WAV = _Layout(12, "little")
_LAYOUTS = {
    **dict.fromkeys([b"RIFF", b"RF64", b"BW64"], _WAV),
    b"RIFX": _Layout(12, "big"),
    b"riff": _Layout(40, "little", name_bytes=16, size_bytes=8, alignment=8, size_counts_itself=True),
    b"FORM": _Layout(12, "big", b"SSND", audio_prefix=8),
    b"caff": _Layout(8, "big", audio_prefix=4, size_bytes=8, alignment=1),
    b".snd": _Layout(0, "big", alignment=1),
}


def _stated_audio(file: BinaryIO, start: int, end: int, layout: _Layout) -> tuple[int, int]:
    """Return the position of the samples, and their size according to the header."""
    file.seek(start)
    if (head := file.read(36)).startswith(b".snd"):
        return start + int.from_bytes(head[4:8]), int.from_bytes(head[8:12])
    position = start + layout.first_chunk
    for _ in range(_MAX_CHUNKS):
        name, body, size = layout.chunk(file, position)
        if name == layout.audio_name:
            prefix = layout.audio_prefix + (int.from_bytes(file.read(4)) if name == b"SSND" else 0)
            size = int.from_bytes(head[28:], "little") if head[12:16] == b"ds64" else size
            return body + prefix, max(0, size - prefix)
        if (position := layout.after(body, size)) >= end:
            break
    raise Undecodable("its header is damaged")


def wav_notes(path: Path) -> dict[bytes, bytes]:
    """Read the small chunks of a WAV file by name. Recorders describe a recording in these."""
    notes: dict[bytes, bytes] = {}
    with path.open("rb") as file:
        if _LAYOUTS.get(file.read(4)) is not _WAV:
            return notes
        position = _WAV.first_chunk
        for _ in range(_MAX_CHUNKS):
            name, body, size = _WAV.chunk(file, position)
            if not CHUNK_NAME.fullmatch(name):
                break
            if name != _WAV.audio_name and size < MAX_NOTE_BYTES:
                notes[name] = notes.get(name, b"")[:MAX_NOTE_BYTES] + file.read(size)
            position = _WAV.after(body, size)
    return notes


def _next_part(file: BinaryIO, position: int, end: int, layout: _Layout) -> int | None:
    """Skip metadata, and return the file's end or a joined file's start. Return None if sound follows."""
    for count in range(_MAX_CHUNKS):
        file.seek(position)
        head, left = file.read(64), end - position
        if PCM_START.match(head):
            return position
        if left < 16 or TAGS.match(head) or (head.startswith(b"TAG") and left == ID3V1_BYTES):
            return end
        name, body, size = layout.chunk(file, position)
        if not CHUNK_NAME.fullmatch(name) or body + size > end:
            # Some programs pad the file, or misstate their last chunk's size.
            is_known = count > 0 or name in (b"LIST", b"id3 ", b"ID3 ", b"cue ", b"guan", b"wamd", b"iXML")
            return end if is_known and left < MAX_NOTE_BYTES else None
        position = layout.after(body, size)
    return None


def _is_padding(file: BinaryIO, position: int, end: int) -> bool:
    file.seek(position)
    return end - position <= 1 << 16 and not any(file.read())


class _Faulty(NamedTuple):
    track: Track
    fault: Fault

    def header(self) -> Header:
        return self.track.header()

    def blocks(self, start: float = 0, end: float = math.inf) -> Blocks:
        yield from self.track.blocks(start, end)
        if end > self.header().seconds:
            yield self.fault


def _true_size(file: BinaryIO, first: int, stated: int, end: int, layout: _Layout) -> tuple[int, int]:
    """Return the bytes of samples, and where the next joined file begins. Sizes wrap round at 4 GiB."""
    for size in range(stated, end - first + 1, 1 << 32):
        for position in (layout.after(first, size), first + size):  # not every program aligns its chunks
            if following := _next_part(file, position, end, layout):
                return size, following
    return stated if 0 < stated < end - first and _is_padding(file, first + stated, end) else end - first, end


def _decoder(span: Span, layout: _Layout, first: int, stated: int, size: int) -> Track:
    """Choose a decoder for the `size` bytes of samples at `first`, of which the header admits to `stated`."""
    track: Track = Ffmpeg(span)  # for codecs that libsndfile lacks, and MP3, where it may stop early
    with suppress(Undecodable), Sndfile(span).open() as sound:
        if size != stated and _PLAIN_SAMPLES.fullmatch(sound.subtype):
            endian = layout.order if sound.endian == "FILE" else sound.endian
            raw = {"samplerate": sound.samplerate, "channels": sound.channels, "subtype": sound.subtype}
            return Sndfile(Span(span.path, first, first + size), raw | {"format": "RAW", "endian": endian})
        if not sound.subtype.startswith("MPEG"):
            track = Sndfile(span)
    if size > stated > 0:
        return _Faulty(track, Fault("ends early", f"its header leaves out {size - stated} bytes"))
    return Ffmpeg(span) if size > stated else track  # which reads on from a size of zero


def _part(file: BinaryIO, path: Path, start: int, end: int) -> tuple[Track, int]:
    file.seek(start)
    layout = _LAYOUTS[file.read(4)]
    first, stated = _stated_audio(file, start, end, layout)
    size, following = _true_size(file, first, stated, end, layout)
    track = _decoder(Span(path, start, following), layout, first, stated, size)
    # Some field recorders count the header in the size.
    if stated - size > first - start and not is_unknown_size(stated):
        return _Faulty(track, Fault("is truncated", f"{size} of {stated} bytes of audio")), following
    return track, following


def pcm_track(span: Span) -> Track:
    tracks, start = [], span.start
    with span.path.open("rb") as file:
        while start < span.end:
            track, start = _part(file, span.path, start, span.end)
            tracks.append(track)
    return Joined(tracks) if tracks[1:] else tracks[0]
