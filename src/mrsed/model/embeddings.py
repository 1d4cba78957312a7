"""An encoder's embeddings of the windows that a network hears, and their cache."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from mrsed.core.audio import Samples
from mrsed.core.manifest import Clips
from mrsed.features.cache import write_cache
from mrsed.features.extraction import windows_of
from mrsed.features.levels import Embeddings
from mrsed.features.settings import FrontEnd
from mrsed.model.encoders.encoder import Encoder

_WINDOWS_AT_ONCE = 16


def _frames(encoder: Encoder, front_end: FrontEnd) -> int:
    return max(1, round(front_end.clip_seconds / encoder.frame_seconds))


def embed(encoder: Encoder, windows: Sequence[Samples], front_end: FrontEnd) -> Embeddings:
    """Return (windows, frames, width). Each embedding has a length of 1, so that it fits in 16 bits."""
    values = encoder.embed(np.stack(windows), front_end.sample_rate, _frames(encoder, front_end))
    return (values / np.linalg.norm(values, axis=2, keepdims=True).clip(min=1e-12)).astype(np.float16)


def extract_embeddings(clips: Clips, front_end: FrontEnd, encoder: Encoder, cache: Path) -> None:
    """Write a cache whose rows are the same windows as those of the feature cache."""

    def rows() -> Iterator[Embeddings]:
        windows = windows_of(clips, front_end)
        while batch := list(islice(windows, _WINDOWS_AT_ONCE)):
            yield from embed(encoder, batch, front_end)

    write_cache(cache, front_end, clips, rows(), (_frames(encoder, front_end), encoder.width), np.float16)
