"""When a recording began, from what its recorder wrote. A file's own dates are never used."""

import re
from datetime import UTC, datetime, timedelta
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from mrsed.core.tracks.pcm import wav_notes

# AudioMoth's, with T if triggered; and Song Meter's, with a prefix, and with $ if its clock follows GPS.
_NAME = re.compile(r"(?:.*_)?(\d{8})[_$](\d{6})(?:T|_000)?", re.ASCII)
# Early AudioMoths' seconds since 1970 in UTC. With no letter, it could be any counter.
_HEXADECIMAL_NAME = re.compile(r"(?=.*[A-F])[56][0-9A-F]{7}")
_AUDIOMOTH_COMMENT = re.compile(
    r"Recorded at (\d\d:\d\d:\d\d(?:\.\d+)?) (\d\d)/(\d\d)/(\d{4}) \(UTC([-+]\d+(?::\d\d)?)?\)"
)
_SHORT_OFFSET = re.compile(r"([-+])(\d(?::\d\d)?)$")  # as in -4:00, where ISO 8601 needs two digits
_UNSET_YEAR = 1970
_AGREEMENT = timedelta(seconds=2)
_BLOCK_SAMPLES, _COUNT_SAMPLES = 256, 32  # of the block that an AudioMoth writes in place of quiet audio


class Stated(NamedTuple):
    """What a recorder wrote inside a file."""

    start: str = ""
    expansion: int = 1  # how many times slower than life it plays
    is_abridged: bool = False


class NoClock(Exception):
    """A file has a time that cannot be trusted. The message says why."""


def _is_abridged(path: Path) -> bool:
    """Look for the block that replaces quiet audio. It holds a count, as samples of 1 and -1, then zeros."""
    shape = (path.stat().st_size // (2 * _BLOCK_SAMPLES), _BLOCK_SAMPLES)
    blocks = np.memmap(path, "<i2", "r", shape=shape) if shape[0] else np.empty(shape)
    counts = blocks[np.isin(blocks[:, 0], (1, -1)) & (blocks[:, -1] == 0)]
    return bool((abs(counts) == (np.arange(_BLOCK_SAMPLES) < _COUNT_SAMPLES)).all(axis=1).any())


def read_stated(path: Path) -> Stated:
    """Read the file's GUANO, or else an AudioMoth's comment."""
    notes = {name: body.decode(errors="replace") for name, body in wav_notes(path).items()}
    lines = (line.partition(":") for line in notes.get(b"guan", "").replace("\0", "").split("\n"))
    guano = {key.strip(): value.strip() for key, _, value in lines}
    start, expansion = guano.get("Timestamp", ""), re.match(r"[1-9][0-9]{0,3}", guano.get("TE", ""))
    if not start and (comment := _AUDIOMOTH_COMMENT.search(notes.get(b"LIST", ""))):
        time, day, month, year, offset = comment.groups("Z")
        start = f"{year}-{month}-{day}T{time}{offset}"
    is_triggered = path.stem.endswith("T") and b"fmt " in notes
    return Stated(start, int(expansion[0]) if expansion else 1, is_triggered and _is_abridged(path))


def _parsed(text: str, where: str) -> datetime:
    try:
        time = datetime.fromisoformat(_SHORT_OFFSET.sub(r"\g<1>0\2", text))
    except ValueError:
        time = None
    # A date alone would pass for midnight.
    if not time or len(text) <= len("2024-05-01") or not 1900 < time.year < 2200:
        raise NoClock(f"{text} in its {where} is not a date and time")
    if time.year == _UNSET_YEAR:
        raise NoClock(f"its {where} says {_UNSET_YEAR}, so the recorder's clock was not set")
    return time


def _named(name: str) -> datetime | None:
    stem = PurePosixPath(name).stem
    if _HEXADECIMAL_NAME.fullmatch(stem):
        return datetime.fromtimestamp(int(stem, 16), UTC)
    return _parsed(f"{found[1]}T{found[2]}", "name") if (found := _NAME.fullmatch(stem)) else None


def start_time(name: str, stated: Stated, source: str | None = None) -> datetime | None:
    """Return the start on the recorder's clock, with its offset from UTC if that is stated.

    The name and the header must agree, unless `source` chooses one of them.
    """
    if stated.is_abridged:
        raise NoClock("its quiet parts were left out; expand it with AudioMoth's Configuration App")
    named = None if source == "header" else _named(name)
    inside = _parsed(stated.start, "header") if stated.start and source != "name" else None
    if named and inside:
        readings = [inside, inside.astimezone(UTC)] if inside.tzinfo else [inside]
        if all(abs(each.replace(tzinfo=None) - named.replace(tzinfo=None)) > _AGREEMENT for each in readings):
            raise NoClock(f"its name and its header ({stated.start}) disagree; choose with --times-from")
    return inside or named
