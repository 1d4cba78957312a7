"""Ogg. A file may chain several streams, and the decoders pass over bad pages in silence."""

import math
import re
import zlib
from contextlib import suppress
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from mrsed.core.tracks.ffmpeg import Ffmpeg
from mrsed.core.tracks.sndfile import Sndfile
from mrsed.core.tracks.track import (
    RUN_IN_SECONDS,
    Block,
    Blocks,
    Fault,
    Header,
    Joined,
    Span,
    Track,
    Undecodable,
    between,
)

_PAGE_START = b"OggS\0"
_FIRST_PAGE = _PAGE_START + b"\2" + bytes(8)  # of a stream, at time zero
_ENDS_STREAM = 4  # a bit of a page's sixth byte
_HEAD_BYTES = 27  # the last counts the bytes after it, whose sum is the size of the body
_REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
_SEARCH_BYTES = 1 << 18
# FFmpeg and opusenc always mark the last page of Opus. Other writers, such as Android, may not.
_MARKS_ITS_END = re.compile(rb"Lavf|opusenc")


def _is_whole(page: bytes) -> bool:
    """Ogg's checksum is zlib's, with the bits in the other order and none inverted."""
    checksum = zlib.crc32((page[:22] + bytes(4) + page[26:]).translate(_REVERSED_BITS), 0xFFFFFFFF)
    return (checksum ^ 0xFFFFFFFF).to_bytes(4).translate(_REVERSED_BITS) == page[22:26]


def _damage(span: Span) -> Fault | None:
    with span.path.open("rb") as file:
        file.seek(span.start)
        headers = file.read(512)
        has_ended = needs_no_mark = b"OpusHead" in headers and not _MARKS_ITS_END.search(headers)
        file.seek(span.start)
        while (left := span.end - file.tell()) > 0:
            head = file.read(_HEAD_BYTES)
            if head.startswith((b"TAG", b"ID3", b"APETAGEX")):
                break
            page = head + (sizes := file.read(head[-1])) + file.read(sum(sizes))
            if not (head.startswith(_PAGE_START) and _is_whole(page)):
                if left <= _HEAD_BYTES + head[-1] + sum(sizes):
                    return Fault("is truncated")
                return Fault(
                    "is damaged before its end", f"from byte {span.end - left}, so times may be early"
                )
            has_ended = needs_no_mark or bool(head[5] & _ENDS_STREAM)
    return None if has_ended else Fault("is truncated", "its last page is not marked as the end")


class _Stream(NamedTuple):
    span: Span

    def header(self) -> Header:
        rate, seconds = Ffmpeg(self.span).header()
        with suppress(Undecodable):
            exact = Sndfile(self.span).header().seconds
            seconds = exact if abs(exact - seconds) < 1 else seconds
        return Header(rate, seconds)

    def blocks(self, start: float = 0, end: float = math.inf) -> Blocks:
        if end < math.inf:
            # After a seek, FFmpeg's times are wrong by some milliseconds.
            with suppress(Undecodable):
                first = max(0, start - RUN_IN_SECONDS)
                blocks = list(Sndfile(self.span).blocks(first, end))
                rate = next((block.rate for block in blocks if isinstance(block, Block)), 1)
                yield from between(blocks, int(first * rate) / rate, start, end)
                return
        is_sound = True
        for block in Ffmpeg(self.span).blocks(start, end):
            is_sound &= isinstance(block, Block)
            yield block
        if is_sound and end == math.inf and (fault := _damage(self.span)):
            yield fault


@lru_cache(maxsize=4096)
def _stream_starts(span: Span, _modified: int) -> list[int]:
    """Streams that play together begin on consecutive pages; those that play in turn do not."""
    starts, expected = [], 0
    with span.path.open("rb") as file:
        for position in range(0, span.end, _SEARCH_BYTES):
            file.seek(position)
            data, found = file.read(_SEARCH_BYTES + _HEAD_BYTES + 255), -1
            while 0 <= (found := data.find(_FIRST_PAGE, found + 1)) < _SEARCH_BYTES:
                if position + found != expected:
                    starts.append(position + found)
                sizes = data[found + _HEAD_BYTES :][: sum(data[found + _HEAD_BYTES - 1 :][:1])]
                expected = position + found + _HEAD_BYTES + len(sizes) + sum(sizes)
    return [0, *starts]


def ogg_track(span: Span) -> Track:
    starts = _stream_starts(span, span.path.stat().st_ctime_ns)
    tracks = [_Stream(Span(span.path, start, end)) for start, end in pairwise([*starts, span.end])]
    return Joined(tracks) if tracks[1:] else tracks[0]
