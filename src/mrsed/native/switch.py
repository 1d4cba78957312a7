"""When the kernels run. This module does not import the compiler."""

import os
from typing import Literal

from mrsed.errors import InputError

# A network's kernels take about a second to compile, and save that on this many values of spectrogram.
WORTH_COMPILING = 2_000_000


def kernel_mode() -> Literal["on", "off", "checked"]:
    match mode := os.environ.get("MRSED_KERNELS") or "on":
        case "on" | "off" | "checked":
            return mode
    raise InputError(f"MRSED_KERNELS is {mode!r}, but must be on, off or checked")


def repays_compiling(values: float) -> bool:
    """Whether a job that puts that many values of spectrogram through networks should ask for kernels."""
    return values >= WORTH_COMPILING
