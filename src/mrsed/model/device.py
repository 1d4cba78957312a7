"""Where networks run, and in what precision."""

import ctypes
import platform
from dataclasses import dataclass

import torch

from mrsed.features.levels import LEVELS_PER_DB, Levels

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


@dataclass(frozen=True)
class Device:
    name: str = "cpu"
    bfloat16: bool = False  # for the convolutions; all else is float32

    def __str__(self) -> str:
        return f"{self.name} in {'bfloat16' if self.bfloat16 else 'float32'}"

    def autocast(self) -> torch.autocast:
        return torch.autocast(torch.device(self.name).type, torch.bfloat16, enabled=self.bfloat16)

    def decibels(self, levels: Levels) -> torch.Tensor:
        return torch.from_numpy(levels).to(self.name).float().div_(LEVELS_PER_DB)


def cpu_device() -> Device:
    return Device("cpu", torch.cpu._is_avx512_bf16_supported())


def best_device() -> Device:
    """CUDA when present, and bfloat16 where the hardware has it."""
    if torch.cuda.is_available():
        return Device("cuda", torch.cuda.is_bf16_supported(including_emulation=False))
    return cpu_device()


def keep_freed_memory() -> None:
    """Stop glibc from handing each large tensor back to the kernel, which then zeroes it page by page.

    This affects the whole process, so only programs call it, never the library.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
