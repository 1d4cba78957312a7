"""When the kernels run. This module does not import the compiler."""

import os
from collections.abc import Iterable
from typing import Literal

import torch

from mrsed.errors import InputError

_FEWEST_LANES = 8


def kernel_mode() -> Literal["on", "off", "checked"]:
    match mode := os.environ.get("MRSED_KERNELS") or "on":
        case "on" | "off" | "checked":
            return mode
    raise InputError(f"MRSED_KERNELS is {mode!r}, but must be on, off or checked")


def suits_kernels(x: torch.Tensor, widths: Iterable[int]) -> bool:
    """Whether the kernels should take `x` through layers of those widths."""
    # A trace, such as the ONNX export's, sees only PyTorch's own operations.
    if torch.jit.is_tracing() or torch.compiler.is_compiling():  # type: ignore[attr-defined]
        return False
    fills_vectors = not any(width % _FEWEST_LANES for width in widths)
    return x.is_cpu and x.dtype == torch.float32 and fills_vectors and kernel_mode() != "off"
