"""Places FFmpeg's frames in time, and notices the losses that FFmpeg passes over."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import av
import numpy as np
from av.container import InputContainer

from mrsed.core.tracks.clockless import Clockless
from mrsed.core.tracks.track import BLOCK_FRAMES, Block, Fault, Span

_JITTER_SECONDS = 0.075  # of timestamps, which rounding and recorders' clocks explain
_PADDING_SECONDS = 0.2  # between a stated length and the samples
_PICTURE_SECONDS = 2  # the last one of a video may not state how long it lasts
_MAX_GAP_SECONDS = 3600
_RESYNC_BYTES = 60_000  # FFmpeg gives up after a hole this long, but goes on if asked again
_OVERHEAD_BYTES = 100  # between consecutive packets
_AMR_PAUSE_BYTES, _AMR_FRAMES_A_SECOND = 6, 50
_AMR_INTACT = 4  # a bit of each packet's first byte, which FFmpeg ignores
_DECODER_OPTIONS = {
    "flac": {"err_detect": "crccheck+explode"},
    "alac": {"flags2": "skip_manual"},  # in CAF, FFmpeg would cut off padding that is not there
}


def _silence(seconds: float, like: av.AudioFrame) -> Iterator[Block]:
    for left in range(round(seconds * like.sample_rate), 0, -BLOCK_FRAMES):
        yield Block(
            np.zeros((min(left, BLOCK_FRAMES), like.layout.nb_channels), np.float32), like.sample_rate
        )


def _amr_pause(packet: "av.Packet[Any]") -> list[av.AudioFrame]:
    """In quiet stretches an AMR encoder sends short packets or empty ones, which FFmpeg takes for damage."""
    if not 0 < packet.size <= _AMR_PAUSE_BYTES or not packet.duration:
        return []
    rate = packet.stream.codec_context.sample_rate
    frame = av.AudioFrame.from_ndarray(
        np.zeros((1, rate // _AMR_FRAMES_A_SECOND), np.float32), "fltp", "mono"
    )
    frame.sample_rate, frame.time_base, frame.pts = rate, packet.time_base, packet.pts
    return [frame]


class Timeline:
    """Follows a container's first audio track."""

    def __init__(self, container: InputContainer, span: Span) -> None:
        self._container, self._span, self._track = container, span, container.streams.audio[0]
        self._format = container.format.name.split(",")[0]
        self._codec = self._track.name or ""
        is_mp3_in_wav = self._format == "wav" and self._codec.startswith("mp3")
        self._clockless = Clockless(span) if self._format in ("mp3", "aac") or is_mp3_in_wav else None
        self._track.codec_context.options = {"threads": "1", **_DECODER_OPTIONS.get(self._codec, {})}
        self._is_broken = False  # whether a packet since the last frame was bad
        self._has_skipped = False  # whether bytes since the last frame were in no packet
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
        is_late = track_start > file_start + 0.001 or (self._is_broken and not self._clockless)
        return min(first, file_start) if is_late else first

    def seek(self, seconds: float) -> float:
        """Go to that time or somewhat before it, and return the time."""
        if not self._next or seconds <= (self._next.time or 0) - self._origin:
            return 0
        self._container.seek(int((self._origin + seconds) * av.time_base))
        if self._clockless:
            self._clockless.lose_count()
        self._frames = self._decoded()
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
        expected, index, is_alone = 0, self._track.index, len(self._container.streams) == 1
        is_amr = self._codec.startswith("amr")
        for packet in self._demuxed():
            position = packet.pos or 0
            self._has_skipped |= position - expected > _OVERHEAD_BYTES
            expected = max(position, expected) + packet.size  # several packets may share a position
            if not is_alone and packet.pts is not None:
                ends = (packet.pts + (packet.duration or 0)) * packet.time_base
                self._reach = max(self._reach, float(ends))
            if packet.stream.index != index:  # the `stream_index` of every track's closing packet is 0
                continue
            if is_amr and packet.size > _AMR_PAUSE_BYTES and not memoryview(packet)[0] & _AMR_INTACT:
                self._is_broken = True
                continue
            try:
                frames, is_decoded = (is_amr and _amr_pause(packet)) or packet.decode(), True
            except av.FFmpegError:
                frames, is_decoded, self._is_broken = [], False, True
            if not self._clockless or not packet.size or self._clockless.is_sound(packet, is_decoded):
                yield from frames

    def _gap_before(self, frame: av.AudioFrame) -> tuple[float, Fault | None]:
        if self._clockless:
            lost, self._clockless.lost_bytes = self._clockless.lost_bytes, 0
            # A capture of a broadcast may begin within a frame.
            if not lost or not (self._seconds or self._clockless.begins_with_frame):
                return 0, None
            self._clockless.lose_count()
            gap = 8 * lost / (self._track.bit_rate or self._container.bit_rate or 128_000)
            return gap, Fault("is damaged", "the format has no clock, so later times may be wrong")
        gap = (frame.time or 0) - self._origin - self._seconds
        if not self._seconds and not self._is_broken:
            return gap, None
        # Only these can pause with nothing lost.
        is_pause = self._format == "mov" or (self._format == "matroska" and not self._has_skipped)
        if self._is_broken or (gap > _JITTER_SECONDS and not is_pause):
            return gap, Fault("is damaged", f"{max(0, gap):.2f} s lost")
        return gap if gap > _JITTER_SECONDS else 0, None

    def frames(self, end: float) -> Iterator[av.AudioFrame | Block | Fault]:
        """Yield the frames up to `end` seconds or just beyond, with silence for each gap."""
        if not self._next:
            return
        for frame in chain([self._next], self._frames):
            gap, fault = self._gap_before(frame)
            self._is_broken = self._has_skipped = False
            if gap > _MAX_GAP_SECONDS:
                self._origin += gap
                gap, fault = 0, Fault("is damaged", f"its clock jumps by {gap:.0f} s, which times leave out")
            if fault:
                yield fault
            if gap > 0:
                yield from _silence(gap, frame)
            yield frame
            self._seconds += max(0, gap) + frame.samples / frame.sample_rate
            if self._seconds > end:
                return
        if self._is_short():
            doubt = "or has a hole, after which times are early" * (self._format == "avi")  # it has no clock
            yield Fault("is truncated", doubt)

    def _is_short(self) -> bool:
        """Only some formats state their length; of the others, FFmpeg estimates it."""
        if self._clockless:
            return self._clockless.is_short
        stated, reach = 0.0, self._seconds + _PADDING_SECONDS
        if self._format in ("mov", "flac", "wv"):
            stated = float((self._track.duration or 0) * (self._track.time_base or 0))
        elif self._format == "avi":
            stated = float(self._track.frames * (self._track.time_base or 0))
        elif self._format in ("matroska", "asf"):  # which state only the length of their longest track
            stated = (self._container.duration or 0) / av.time_base
            reach = max(reach + max(0, self._origin), self._reach and self._reach + _PICTURE_SECONDS)
        return self._is_broken or reach < stated
