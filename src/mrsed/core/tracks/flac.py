"""FLAC. libsndfile reads an intact file, and FFmpeg whatever that leaves of a damaged or misstated one."""

import math
import os
import re
import sys
from typing import NamedTuple

from mrsed.core.tracks.ffmpeg import Ffmpeg
from mrsed.core.tracks.sndfile import Sndfile, read_blocks
from mrsed.core.tracks.track import ID3V1_BYTES, Blocks, Header, Span, Track, Undecodable, between


class _Flac(NamedTuple):
    span: Span
    frames: int
    block_frames: int
    block_bytes: int  # at most

    def header(self) -> Header:
        return Sndfile(self.span).header()

    def _ends_as_stated(self) -> bool:
        """Check that the last block has the number that the header implies. FLAC codes numbers as UTF-8."""
        if (number := (self.frames - 1) // self.block_frames) > sys.maxunicode:
            return False
        with self.span.path.open("rb") as file:
            file.seek(max(0, self.span.end - self.block_bytes - ID3V1_BYTES))
            coded = re.escape(chr(number).encode(errors="surrogatepass"))
            return bool(re.search(rb"\xff\xf8.." + coded, file.read(), re.DOTALL))

    def blocks(self, start: float = 0, end: float = math.inf) -> Blocks:
        read, rate = 0, 1
        try:
            with Sndfile(self.span).open() as sound:
                rate = sound.samplerate
                for block in read_blocks(sound, start, end):
                    read += len(block.samples)
                    yield block
                is_used_up = os.lseek(sound.name, 0, os.SEEK_CUR) == self.span.end
                if end * rate <= self.frames or (is_used_up and self._ends_as_stated()):
                    return
        except Undecodable:
            pass
        # From the beginning, as a seek would rely on what has proved wrong.
        yield from between(Ffmpeg(self.span).blocks(), 0, (int(start * rate) + read + 1e-3) / rate, end)


def flac_track(span: Span, head: bytes) -> Track:
    """`head` is the start of the file, which states its length unless it was written to a pipe."""
    frames, block_frames = int.from_bytes(head[21:26]) % (1 << 36), int.from_bytes(head[10:12])
    if not frames or not block_frames:
        return Ffmpeg(span)
    return _Flac(span, frames, block_frames, int.from_bytes(head[15:18]) or 1 << 16)
