"""Decoding with libsndfile, which opens files quickly and seeks to the sample, but believes any header."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import soundfile

from mrsed.core.tracks.track import BLOCK_FRAMES, Block, Blocks, Header, Span, Undecodable


class Sndfile(NamedTuple):
    span: Span
    raw: dict[str, Any] | None = None  # describes samples that have no header

    @contextmanager
    def open(self) -> Iterator[soundfile.SoundFile]:
        path, start, end = self.span
        try:
            if not start and end == path.stat().st_size:
                # Given a name, soundfile would go by its suffix.
                with soundfile.SoundFile(os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))) as sound:
                    yield sound
            else:
                with self.span.open() as file, soundfile.SoundFile(file, **self.raw or {}) as sound:
                    yield sound
        except soundfile.LibsndfileError as error:
            raise Undecodable(error.error_string) from error

    def header(self) -> Header:
        with self.open() as sound:
            return Header(sound.samplerate, sound.frames / sound.samplerate)

    def blocks(self, start: float = 0, end: float = math.inf) -> Blocks:
        with self.open() as sound:
            yield from read_blocks(sound, start, end)


def read_blocks(sound: soundfile.SoundFile, start: float, end: float) -> Iterator[Block]:
    rate = sound.samplerate
    first, last = int(min(start * rate, sound.frames)), int(min(end * rate, sound.frames))
    if first and sound.seekable():
        sound.seek(first)
    elif first:
        sound.read(first, "int16")
    # libsndfile converts plain 16-bit samples more slowly than NumPy does.
    kind = "int16" if sound.subtype == "PCM_16" and sound.format != "FLAC" else "float32"
    for position in range(first, last, BLOCK_FRAMES):
        if not len(samples := sound.read(min(BLOCK_FRAMES, last - position), kind, always_2d=True)):
            return
        yield Block(samples * np.float32(2**-15) if kind == "int16" else samples, rate)
