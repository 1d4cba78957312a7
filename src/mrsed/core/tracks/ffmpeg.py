"""Decoding with FFmpeg. What is missing becomes silence, so that times are those that a player shows."""

import math
from bisect import bisect
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from itertools import chain, groupby
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from mrsed.core.tracks.track import RUN_IN_SECONDS, Block, Blocks, Fault, Header, Span, Undecodable, between

if TYPE_CHECKING:
    from av import AudioFrame
    from av.container import InputContainer

_QUEUED_FRAMES = 1 << 16
_LANDMARK_SECONDS = 20
_ROUNDING = 1e-9  # of a difference of times, which could otherwise cost a sample
# No playlists, which would open other files.
_DEMUXERS = "mp3,ogg,mov,matroska,aac,wav,w64,aiff,caf,au,flac,wv,nistsphere,ircam,voc,asf,amr,avi"


class Ffmpeg(NamedTuple):
    span: Span
    repeated_tracks: int = 0  # which hold the same sound as the first

    @contextmanager
    def open(self) -> Iterator["InputContainer"]:
        import av

        path, start, end = self.span
        try:
            with ExitStack() as stack:
                is_whole = not start and end == path.stat().st_size
                source = str(path.absolute()) if is_whole else stack.enter_context(self.span.open())
                options = {"format_whitelist": _DEMUXERS}
                with av.open(source, "r", container_options=options, metadata_errors="ignore") as container:
                    if not container.streams.audio or not container.streams.audio[0].codec_context:
                        raise Undecodable("it has no audio track of a known kind")
                    yield container
        except av.FFmpegError as error:
            raise Undecodable(error.strerror) from error

    def header(self) -> Header:
        with self.open() as container:
            track = container.streams.audio[0]
            stated = container.format.name != "amr" and container.duration  # AMR's is a poor estimate
            seconds = (stated or 0) / 1e6 or sum(
                float((packet.duration or 0) * packet.time_base) for packet in container.demux(track)
            )
            return Header(track.rate, seconds)

    def blocks(self, start: float = 0, end: float = math.inf) -> Blocks:
        from mrsed.core.tracks.timeline import Timeline

        with self.open() as container:
            # In these formats, FFmpeg seeks by reading the file from its start.
            if container.format.name in ("mp3", "aac") and start > 2 * _LANDMARK_SECONDS:
                path, first, last = self.span
                landmarks = _landmarks(self, path.stat().st_ctime_ns)
                seconds, byte = landmarks[bisect(landmarks, (start - 2 * RUN_IN_SECONDS, 0)) - 1]
                if byte:
                    rest = Ffmpeg(Span(path, first + byte, last))
                    yield from rest.blocks(start - seconds + _ROUNDING, end - seconds + _ROUNDING)
                    return
            if end == math.inf and (count := len(container.streams.audio) - self.repeated_tracks) > 1:
                yield Fault(f"has {count} audio tracks, and only the first was read", "save each as a file")
            timeline = Timeline(container, self.span)
            position = timeline.seek(start - RUN_IN_SECONDS) if start > RUN_IN_SECONDS else 0
            yield from between(_as_blocks(timeline.frames(end)), position, start, end)


@lru_cache(maxsize=256)
def _landmarks(track: Ffmpeg, _modified: int) -> list[tuple[float, int]]:
    """Find the times and positions of regularly spaced frames, in a file that has no index of its own."""
    landmarks = [(0.0, 0)]
    with track.open() as container, suppress(StopIteration):
        audio = container.streams.audio[0]
        origin = float((audio.start_time or 0) * (audio.time_base or 0))
        while True:
            container.seek(round((origin + landmarks[-1][0] + _LANDMARK_SECONDS) * 1e6))
            packet = next(container.demux(audio))
            if packet.pts is None or packet.pos is None or packet.pos <= landmarks[-1][1]:
                break
            landmarks.append((float(packet.pts * packet.time_base) - origin, packet.pos))
    return landmarks[:-2] or landmarks[:1]  # FFmpeg could not recognise the few frames after the last ones


def _converted(frames: Iterable["AudioFrame"]) -> Blocks:
    """Convert frames of one rate and layout to floats. Doing many at a time is far quicker."""
    import av

    # A converter's threads would last until it is collected, and a forked process then hangs on them.
    queue, to_float = av.AudioFifo(), av.AudioResampler("flt", threads=1)
    for frame in chain(frames, [None]):
        if frame:
            frame.pts = None  # or the queue would check it
            queue.write(frame)
        while queue.samples >= (_QUEUED_FRAMES if frame else 1):
            for floats in to_float.resample(queue.read(_QUEUED_FRAMES, partial=True)):
                samples = np.asarray(floats.to_ndarray(), np.float32)
                yield Block(samples.reshape(floats.samples, -1), floats.sample_rate)


def _kind(each: "AudioFrame | Block | Fault") -> tuple[int, str, str] | None:
    """Return a frame's rate, format and layout, any of which may change along a stream."""
    return None if isinstance(each, tuple) else (each.sample_rate, each.format.name, each.layout.name)


def _as_blocks(frames: Iterable["AudioFrame | Block | Fault"]) -> Blocks:
    runs: Iterator[tuple[object, Iterator[Any]]] = groupby(frames, _kind)
    for kind, run in runs:
        if kind:
            yield from _converted(run)
        else:
            yield from run
