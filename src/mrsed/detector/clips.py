"""Each event as a short sound file, in a folder for its class."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from mrsed.core.audio import Samples
from mrsed.errors import InputError

_MARGIN_SECONDS = 0.25


def clip_file(folder: Path, label: str, recording: str, onset: float) -> Path:
    """A class's name stays one folder, whatever it holds."""
    safe = re.sub(r"[^\w ,'()+&-]", lambda found: f"%{ord(found[0]):02X}", label)
    return folder / safe / f"{recording}_{onset:.3f}.wav"


def cut_clips(
    blocks: Iterable[Samples], rate: int, spans: Sequence[Sequence[float]], margin: float = _MARGIN_SECONDS
) -> Iterator[tuple[int, Samples]]:
    """Yield each span's index and samples, in one pass. The spans must be in order of onset."""
    bounds = [(int((onset - margin) * rate), int((offset + margin) * rate)) for onset, offset in spans]
    begun: dict[int, list[Samples]] = {}
    position = following = 0
    with suppress(InputError):  # which was reported when the file was searched
        for block in blocks:
            while following < len(bounds) and bounds[following][0] < position + len(block):
                begun[following], following = [], following + 1
            for index in list(begun):
                first, last = bounds[index]
                begun[index].append(block[max(0, first - position) : last - position])
                if last <= position + len(block):
                    yield index, np.concatenate(begun.pop(index))
            position += len(block)
            if following == len(bounds) and not begun:
                return
    yield from ((index, np.concatenate(parts)) for index, parts in begun.items())
