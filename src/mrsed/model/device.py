"""Where networks run, and in what precision."""

import ctypes
import platform
from dataclasses import dataclass
from typing import Any

import numpy.typing as npt
import torch

from mrsed.features.levels import LEVELS_PER_DB, Levels
from mrsed.model.gpus import JOBS_A_GPU

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


@dataclass(frozen=True)
class Device:
    name: str = "cpu"
    bfloat16: bool = False  # for the convolutions; all else is float32

    def __str__(self) -> str:
        return f"{self.name} in {'bfloat16' if self.bfloat16 else 'float32'}"

    @property
    def replays_steps(self) -> bool:
        return self.name == "cuda"

    def has_room_for(self, size: int) -> bool:
        """Whether to hold features of that many bytes. All of a GPU's jobs then take at most half of it."""
        return self.name == "cuda" and size <= torch.cuda.mem_get_info()[0] / (2 * JOBS_A_GPU)

    def autocast(self) -> torch.autocast:
        # A CUDA graph would go on using the cached weights.
        kind = torch.device(self.name).type
        return torch.autocast(kind, torch.bfloat16, enabled=self.bfloat16, cache_enabled=False)

    def tensor(self, values: npt.NDArray[Any] | torch.Tensor) -> torch.Tensor:
        """On this device. The host does not wait for a GPU, so it goes on to prepare the next batches."""
        tensor = torch.as_tensor(values)
        if self.name == "cuda" and tensor.is_cpu:
            tensor = tensor.pin_memory()
        return tensor.to(self.name, non_blocking=True)

    def decibels(self, levels: Levels | torch.Tensor) -> torch.Tensor:
        return self.tensor(levels).to(torch.float32, copy=True).div_(LEVELS_PER_DB)


def best_device() -> Device:
    """CUDA when present, in bfloat16 if it has that. The CPU's kernels are float32."""
    if torch.cuda.is_available():
        return Device("cuda", torch.cuda.is_bf16_supported(including_emulation=False))
    return Device()


def keep_freed_memory() -> None:
    """Stop glibc from handing each large tensor back to the kernel, which then zeroes it page by page.

    This affects the whole process, so only programs call it, never the library.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
