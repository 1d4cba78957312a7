"""MP3 and raw AAC have no clock, so only their bytes show what is lost. FFmpeg skips junk in silence."""

import re
from typing import Any

import av

from mrsed.core.tracks.track import Span, tag_bytes

_SYNC = 0xFF  # the first byte of every frame
_MAX_FRAME_BYTES = 1441
_PADDING_BYTES = 1 << 14  # at the end of a file
_FRAME_COUNT = re.compile(rb"(?:(?:Xing|Info)\0\0\0[\1\3\5\7\11\13\15\17]|VBRI.{10})(....)", re.DOTALL)


class Clockless:
    """Tells a file's packets of sound from its tags and its damage."""

    def __init__(self, span: Span) -> None:
        with span.open() as file:
            self._start = file.seek(tag_bytes(file.read(10)))
            head = file.read(64)
        self._stated = int.from_bytes(counted[1]) if (counted := _FRAME_COUNT.search(head)) else 0
        self.begins_with_frame = head[:1] == bytes([_SYNC])
        self.lost_bytes = 0  # since whoever fills the gaps last reset it
        self._size, self._packets, self._tags_end, self._good_end = span.end - span.start, 0, 0, 0

    def is_sound(self, packet: "av.Packet[Any]", is_decoded: bool) -> bool:
        position = packet.pos or 0
        if not self._packets and position - self._start > 2 * _MAX_FRAME_BYTES:
            self.lost_bytes = position - self._start
        self._packets += 1
        # What is not sound comes at the start of the next packet.
        if is_decoded and memoryview(packet)[0] == _SYNC:
            self._good_end = position + packet.size
            return True
        if length := tag_bytes(data := bytes(packet)):
            self._tags_end = position + length
        elif data.startswith(b"APETAGEX"):  # which ends the file, and may hold a picture
            self._tags_end = self._size
        if position >= self._tags_end and not data.startswith(b"TAG"):
            self.lost_bytes += packet.size
        return False

    def lose_count(self) -> None:
        self._stated = 0

    @property
    def is_short(self) -> bool:
        """Tell whether the file was cut short. This is known only once all packets are read."""
        unused = self._size - max(self._good_end, self._tags_end)
        return self._packets < self._stated - 1 or unused > _PADDING_BYTES
