"""MP4 and its relatives. Of several files joined end to end, FFmpeg would read only the first."""

import re
from itertools import pairwise

from mrsed.core.tracks.ffmpeg import Ffmpeg
from mrsed.core.tracks.track import Joined, Span, Track

FIRST_BOX = b"ftyp"
# An iPhone stores the same sound again as spatial audio. PyAV cannot name a codec that it has no decoder for.
_SPATIAL_TRACK = re.compile(rb"stsd.{12}apac", re.DOTALL)
_MAX_INDEX_BYTES = 1 << 26


def mp4_track(span: Span) -> Track:
    """Walk the file's boxes. Each starts with its size and name. A size of 1 announces a wider size."""
    starts, spatial_tracks, position = [], {}, 0
    with span.path.open("rb") as file:
        while position < span.end:
            file.seek(position)
            head = file.read(16)
            starts += [position] * (head[4:8] == FIRST_BOX)
            size = int.from_bytes(head[8:] if head[:4] == b"\0\0\0\1" else head[:4])
            if head[4:8] == b"moov":
                index = file.read(min(size, _MAX_INDEX_BYTES))
                spatial_tracks[starts[-1]] = len(_SPATIAL_TRACK.findall(index))
            position += size if size >= 8 else span.end
    tracks = [
        Ffmpeg(Span(span.path, start, end), spatial_tracks.get(start, 0))
        for start, end in pairwise([*starts, span.end])
    ]
    return Joined(tracks) if tracks[1:] else tracks[0]
