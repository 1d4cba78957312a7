"""What every format's decoder gives: blocks of samples, with each fault at its place among them."""

import io
import math
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
import numpy.typing as npt

Samples: TypeAlias = npt.NDArray[np.float32]

BLOCK_FRAMES = 1 << 19
ID3V1_BYTES = 128  # of a tag that some programs append to any file
RUN_IN_SECONDS = 1.0  # a lossy decoder gives wrong samples for a moment after a seek
_ID3V2 = re.compile(rb"(?:TAG.{125})?ID3[\2-\4]\0.(....)", re.DOTALL)


def tag_bytes(data: bytes) -> int:
    """Return the length of the ID3 tag at the start, or 0. The tag states it with seven bits to a byte."""
    if not (tag := _ID3V2.match(data)):
        return 0
    return tag.end() + sum(byte << 7 * place for place, byte in enumerate(reversed(tag[1])))


class Header(NamedTuple):
    sample_rate: int
    seconds: float  # an estimate, in some formats


class Block(NamedTuple):
    samples: Samples  # (frames, channels)
    rate: float

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.rate


class Fault(NamedTuple):
    what: str
    detail: str = ""


class Undecodable(Exception):
    """Nothing more can be read. The message is the decoding library's."""


Blocks: TypeAlias = Iterator[Block | Fault]


class Track(Protocol):
    def header(self) -> Header: ...

    def blocks(self, start: float = 0, end: float = math.inf) -> Blocks: ...


class Span(NamedTuple):
    """Some of a file's bytes."""

    path: Path
    start: int
    end: int

    def open(self) -> io.BufferedReader:
        return io.BufferedReader(_SpanFile(self))


class _SpanFile(io.RawIOBase):
    def __init__(self, span: Span) -> None:
        self._span, self._file = span, span.path.open("rb", buffering=0)
        self.seek(0)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origin = (self._span.start, self._file.tell(), self._span.end)[whence]
        return self._file.seek(max(self._span.start, origin + offset)) - self._span.start

    def readinto(self, buffer: Any) -> int:
        return self._file.readinto(memoryview(buffer)[: max(0, self._span.end - self._file.tell())])

    def close(self) -> None:
        self._file.close()
        super().close()


def between(blocks: Iterable[Block | Fault], position: float, start: float, end: float) -> Blocks:
    """Keep what lies from `start` to `end` of blocks that begin at `position`. All three are in seconds."""
    for block in blocks:
        if isinstance(block, Fault):
            if position >= start - 1e-6:
                yield block
            continue
        samples, rate = block
        here = round(position * rate)
        last = len(samples) if end == math.inf else max(0, int(end * rate) - here)
        if len(wanted := samples[max(0, int(start * rate) - here) : last]):
            yield Block(wanted, rate)
        if end < math.inf and last <= len(samples):
            return
        position += block.seconds


class Joined(NamedTuple):
    """Plays tracks in turn, each at its own rate. A bad track does not hide those after it."""

    tracks: Sequence[Track]

    def header(self) -> Header:
        rates, seconds = zip(*(track.header() for track in self.tracks), strict=True)
        return Header(max(rates), sum(seconds))

    def blocks(self, start: float = 0, end: float = math.inf) -> Blocks:
        for track in self.tracks:
            try:
                seconds = track.header().seconds if start or end < math.inf else math.inf
                if start < seconds:
                    yield from track.blocks(start, end)
            except Undecodable as error:
                yield Fault("has a part that cannot be read", f"{error}; later times are early")
                continue
            if seconds < math.inf:
                start, end = max(0, start - seconds), end - seconds
            if end <= 0:
                return
