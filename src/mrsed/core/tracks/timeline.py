"""Places FFmpeg's frames in time, and notices the losses that FFmpeg passes over."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

import av
import numpy as np
from av.container import InputContainer

from mrsed.core.tracks.track import BLOCK_FRAMES, Block, Fault, Span

_JITTER_SECONDS = 0.075  # of timestamps, which rounding and recorders' clocks explain
_PADDING_SECONDS = 0.2  # between a stated length and the samples
_PICTURE_SECONDS = 2  # the last one of a video may not state how long it lasts
_MAX_GAP_SECONDS = 3600
_RESYNC_BYTES = 60_000  # FFmpeg gives up after a hole this long, but goes on if asked again
_OVERHEAD_BYTES = 100  # between consecutive packets
_MAX_MP3_FRAME_BYTES = 1441
_DECODER_OPTIONS = {
    "flac": {"err_detect": "crccheck+explode"},
    "alac": {"flags2": "skip_manual"},  # in CAF, FFmpeg would cut off padding that is not there
}
_ID3V2 = re.compile(rb"(?:TAG.{125})?ID3[\2-\4]\0.(....)", re.DOTALL)


def _silence(seconds: float, like: av.AudioFrame) -> Iterator[Block]:
    for left in range(round(seconds * like.sample_rate), 0, -BLOCK_FRAMES):
        yield Block(
            np.zeros((min(left, BLOCK_FRAMES), like.layout.nb_channels), np.float32), like.sample_rate
        )


class Timeline:
    """Of a container's first audio track."""

    def __init__(self, container: InputContainer, span: Span) -> None:
        self._container, self._span, self._track = container, span, container.streams.audio[0]
        self._format = container.format.name.split(",")[0]
        self._has_clock = self._format not in ("mp3", "aac") and (self._format, self._track.name[:3]) != (
            "wav",
            "mp3",
        )
        self._track.codec_context.options = {"threads": "1", **_DECODER_OPTIONS.get(self._track.name, {})}
        self._is_broken = False  # whether a packet since the last frame was bad
        self._lost_bytes = 0  # since the last frame
        self._packets, self._first_byte = 0, 0
        self._reach = 0.0  # the time at which the latest packet of any track ends
        self._frames = self._decoded()
        self._next = next(self._frames, None)
        self._origin, self._seconds = self._first_moment(), 0.0

    def _first_moment(self) -> float:
        """Time counts from the first sound, unless a picture or a lost sound came before it."""
        first = (self._next and self._next.time) or 0.0
        file_start = (self._container.start_time or 0) / av.time_base
        track_start = float((self._track.start_time or 0) * (self._track.time_base or 0))
        if self._format == "flac" and self._track.duration and first:
            self._is_broken = True
            return 0
        is_late = track_start > file_start + 0.001 or (self._is_broken and self._has_clock)
        return min(first, file_start) if is_late else first

    def seek(self, seconds: float) -> float:
        """Go to that time or somewhat before it, and return the time."""
        if not self._next or seconds <= (self._next.time or 0) - self._origin:
            return 0
        self._container.seek(int((self._origin + seconds) * av.time_base))
        self._frames, self._first_byte = self._decoded(), -1
        self._next = next(self._frames, None)
        self._seconds = (self._next.time or 0) - self._origin if self._next else seconds
        return self._seconds

    def _demuxed(self) -> Iterator["av.Packet[Any]"]:
        for _ in range(2 + self._span.end // _RESYNC_BYTES):
            try:
                yield from self._container.demux()
                return
            except av.InvalidDataError:
                self._is_broken = True

    def _decoded(self) -> Iterator[av.AudioFrame]:
        expected = tags_end = 0  # positions in the file
        index, has_clock, is_alone = self._track.index, self._has_clock, len(self._container.streams) == 1
        for packet in self._demuxed():
            position, size = packet.pos or 0, packet.size
            if expected and position - expected > _OVERHEAD_BYTES:
                self._lost_bytes += position - expected
            expected = max(position, expected if has_clock else 0) + size
            if not is_alone and packet.pts is not None:
                self._reach = max(
                    self._reach, float((packet.pts + (packet.duration or 0)) * packet.time_base)
                )
            if packet.stream_index != index:
                expected *= has_clock  # a cover picture lies elsewhere
                continue
            try:
                frames = packet.decode()
            except av.FFmpegError:
                frames, self._is_broken = [], True
            if not has_clock and size:
                self._packets, self._first_byte = self._packets + 1, self._first_byte or position
                # FFmpeg puts what is not audio at the start of the next packet.
                if not frames or memoryview(packet)[0] != 0xFF:
                    if tag := _ID3V2.match(bytes(packet)):
                        length = sum(byte << 7 * place for place, byte in enumerate(reversed(tag[1])))
                        tags_end = position + tag.end() + length
                    if position < tags_end or bytes(packet).startswith((b"TAG", b"APETAGEX")):
                        self._is_broken, frames = False, []
                    elif self._is_broken or frames:
                        self._is_broken, self._lost_bytes, frames = True, self._lost_bytes + size, []
            yield from frames  # type: ignore[misc]

    def _gap_before(self, frame: av.AudioFrame) -> tuple[float, Fault | None]:
        if not self._has_clock:
            if not self._seconds or not (self._is_broken or self._lost_bytes):
                return 0, None  # a capture of a broadcast may begin within a frame
            gap = 8 * self._lost_bytes / (self._track.bit_rate or self._container.bit_rate or 128_000)
            return gap, Fault("is damaged", "the format has no clock, so later times may be wrong")
        gap = (frame.time or 0) - self._origin - self._seconds
        if not self._seconds and not self._is_broken:
            return gap, None
        # Only these can pause with nothing lost.
        is_pause = self._format == "mov" or (self._format == "matroska" and not self._lost_bytes)
        if self._is_broken or (gap > _JITTER_SECONDS and not is_pause):
            return gap, Fault("is damaged", f"{max(0, gap):.2f} s lost")
        return gap if gap > _JITTER_SECONDS else 0, None

    def frames(self, end: float) -> Iterator[av.AudioFrame | Block | Fault]:
        """With silence for each gap, up to `end` seconds or just beyond."""
        if not self._next:
            return
        is_intact = True
        for frame in chain([self._next], self._frames):
            gap, fault = self._gap_before(frame)
            self._is_broken, self._lost_bytes = False, 0
            if gap > _MAX_GAP_SECONDS:
                self._origin += gap
                gap, fault = 0, Fault("is damaged", f"its clock jumps by {gap:.0f} s, which times leave out")
            if fault:
                is_intact = False
                yield fault
            if gap > 0:
                yield from _silence(gap, frame)
            yield frame
            self._seconds += max(0, gap) + frame.samples / frame.sample_rate
            if self._seconds > end:
                return
        if (is_intact or self._has_clock) and (stated := self._length_not_reached()):
            yield Fault("is truncated", f"it should last {stated:.1f} s")
        elif self._is_broken and self._has_clock:
            yield Fault("is truncated")

    def _length_not_reached(self) -> float:
        """Of the formats that state their length, where the others only let FFmpeg estimate it."""
        track, whole = self._track, (self._container.duration or 0) / av.time_base
        if self._format == "mp3" and self._first_byte > 0:
            with self._span.open() as file:  # the frame before the first that sounds may count them all
                file.seek(start := max(0, self._first_byte - _MAX_MP3_FRAME_BYTES))
                counted = re.search(
                    rb"(?:(?:Xing|Info)\0\0\0[\1\3\5\7\t\13\r\17]|VBRI.{10})(....)",
                    file.read(self._first_byte - start),
                    re.DOTALL,
                )
            return whole if counted and self._packets < int.from_bytes(counted[1]) - 1 else 0
        if self._format in ("mov", "flac", "wv"):
            stated = float((track.duration or 0) * (track.time_base or 0))
            return stated if self._seconds < stated - _PADDING_SECONDS else 0
        if self._format == "matroska":
            reach = max(
                self._seconds + max(0, self._origin) + _PADDING_SECONDS,
                self._reach + _PICTURE_SECONDS * bool(self._reach),
            )
            return whole if reach < whole else 0
        return 0
