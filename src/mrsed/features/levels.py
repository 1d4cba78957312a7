"""Mel spectrograms as they are stored and passed around: decibels in 16-bit fixed point."""

import math
from typing import TypeAlias

import numpy as np
import numpy.typing as npt

Levels: TypeAlias = npt.NDArray[np.int16]  # (..., frames, bands)
Embeddings: TypeAlias = npt.NDArray[np.float16]  # (..., frames, width), from a pretrained encoder

# Eight times finer than float16 at -100 dB, in the same two bytes.
LEVELS_PER_DB = 128
SILENCE_DB = -100.0
MIN_MAGNITUDE = 10 ** (SILENCE_DB / 20)
NEPERS_PER_DB = math.log(10) / 20  # of a magnitude; twice this for a power
DYNAMIC_RANGE_DB = 80.0  # what a model hears under a clip's peak
