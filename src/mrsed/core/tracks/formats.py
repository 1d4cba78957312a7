"""Tells audio from other files, and one format from another, by the first bytes."""

import re
from pathlib import Path

from mrsed.core.tracks.ffmpeg import Ffmpeg
from mrsed.core.tracks.flac import flac_track
from mrsed.core.tracks.mp4 import FIRST_BOX, mp4_track
from mrsed.core.tracks.ogg import ogg_track
from mrsed.core.tracks.pcm import PCM_START, pcm_track
from mrsed.core.tracks.track import Span, Track, tag_bytes

_OTHER_AUDIO = re.compile(
    rb"fLaC|OggS\0|wvpk|ID3[\2-\4]\0|NIST_1A|\x1a\x45\xdf\xa3"
    rb"|#!AMR|RIFF....AVI |\x30\x26\xb2\x75"  # the last is Windows Media
    rb"|....ftyp(M4[ABV]|mp4|iso|qt|dash|3gp)"  # photographs use this container too
    rb"|\xff[\xfb\xfa\xf3\xf2\xe3\xf1\xf9]",  # MP3 and AAC, but not UTF-16's FF FE
    re.DOTALL,
)


def _head(path: Path, start: int = 0) -> bytes:
    with path.open("rb", buffering=0) as file:
        file.seek(start)
        return file.read(32)


def looks_like_audio(path: Path) -> bool:
    head = _head(path)
    return bool(PCM_START.match(head) or _OTHER_AUDIO.match(head))


def open_track(path: Path) -> Track:
    span, head = Span(path, 0, path.stat().st_size), _head(path)
    start = tag_bytes(head)  # some programs put an MP3's tag before any file
    if PCM_START.match(_head(path, start) if start else head):
        return pcm_track(span._replace(start=start))
    if head.startswith(b"fLaC"):
        return flac_track(span, head)
    if head[4:8] == FIRST_BOX:
        return mp4_track(span)
    return ogg_track(span) if head.startswith(b"OggS") else Ffmpeg(span)
