"""Where networks run, and in what precision."""

import ctypes
import logging
import os
import platform
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from importlib import import_module
from importlib.metadata import version
from typing import Any

import numpy.typing as npt
import torch

from mrsed.errors import InputError
from mrsed.features.levels import LEVELS_PER_DB, Levels
from mrsed.model.gpus import Precision, claiming_gpu, was_given_a_gpu

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Device:
    name: str = "cpu"
    bfloat16: bool = False  # for the convolutions; all else is float32
    tf32: bool = False  # lets cuDNN round the float32 products of the convolutions and the GRU
    cuda_graph: bool = True

    def __str__(self) -> str:
        return f"{self.name} in {self.precision}"

    @property
    def precision(self) -> Precision:
        return "bfloat16" if self.bfloat16 else "tf32" if self.tf32 else "float32"

    @property
    def is_cuda(self) -> bool:
        return self.name.startswith("cuda")

    def conditions(self) -> dict[str, Any]:
        """Lists, for the provenance, all that decides the last digits of what is computed here and now."""
        return {
            "device": f"cuda ({torch.cuda.get_device_name(self.name)})" if self.is_cuda else self.name,
            "precision": self.precision,
            "threads": torch.get_num_threads(),
            "versions": {"mrsed": version("mrsed"), "torch": str(torch.__version__)},
        }

    @property
    def replays_steps(self) -> bool:
        return self.is_cuda and self.cuda_graph

    def has_room_for(self, size: int) -> bool:
        """Whether to hold features of that many bytes. A job's share of its GPU allows for them."""
        return self.is_cuda and size <= torch.cuda.mem_get_info(self.name)[0] / 3

    def arithmetic(self) -> AbstractContextManager[Any]:
        """Holds cuDNN to repeatable results, and keeps it from TF32, its default. It affects all threads."""
        if not self.is_cuda:
            return nullcontext()
        return torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=self.tf32)

    def autocast(self) -> torch.autocast:
        # A CUDA graph would go on using the cached weights.
        kind = torch.device(self.name).type
        return torch.autocast(kind, torch.bfloat16, enabled=self.bfloat16, cache_enabled=False)

    def tensor(self, values: npt.NDArray[Any] | torch.Tensor) -> torch.Tensor:
        """Moves the values here. The host does not wait for a GPU, so it can prepare the next batches."""
        tensor = torch.as_tensor(values)
        if self.is_cuda and tensor.is_cpu:
            tensor = tensor.pin_memory()
        return tensor.to(self.name, non_blocking=True)

    def decibels(self, levels: Levels | torch.Tensor) -> torch.Tensor:
        return self.tensor(levels).to(torch.float32, copy=True).div_(LEVELS_PER_DB)


def _gpu_fault(name: str) -> str | None:
    """Says why PyTorch cannot use that GPU, and the cure. PyTorch itself only warns, or fails much later."""
    if not torch.backends.cuda.is_built():
        return f"this PyTorch is a build for CPUs only. {_reinstall('13.0')}"
    try:
        with warnings.catch_warnings(action="ignore"):
            torch.cuda.init()
            if (torch.device(name).index or 0) >= (count := torch.cuda.device_count()):
                return f"there are only {count} GPUs, numbered from 0"
            major, minor = torch.cuda.get_device_capability(name)
            built_for = [int(each) for each in re.findall(r"sm_(\d+)", " ".join(torch.cuda.get_arch_list()))]
            if 10 * major + minor < (lowest := min(built_for, default=0)):
                return (
                    f"its compute capability is {major}.{minor}, "
                    f"and this PyTorch needs {lowest / 10} or more. {_reinstall('12.6')}"
                )
            ones = torch.ones(1, 1, 1, 1, device=name)
            torch.conv2d(ones, ones).item()  # needs a context, a kernel and cuDNN
    except RuntimeError as error:
        said = str(error).partition("\n")[0]
        if "too old" in said:
            return (
                f"the NVIDIA driver is too old for this PyTorch's CUDA {torch.version.cuda}. "
                f"CUDA 13 needs driver 580 or later, and CUDA 12 needs 525. {_reinstall('12.6')}"
            )
        if "no kernel image" in said:
            return f"it is newer than this PyTorch's CUDA {torch.version.cuda}. {_reinstall('13.0')}"
        if "busy or unavailable" in said:
            return (
                "it is in exclusive-process mode, and another process has it. Stop that process "
                "(nvidia-smi lists it), or choose another GPU with CUDA_VISIBLE_DEVICES"
            )
        return f"{said.rstrip('.')}. See whether nvidia-smi works on {platform.node()}"
    return None


def _reinstall(cuda: str) -> str:
    return (
        f"Replace torch and torchaudio as a pair, with `make setup CUDA={cuda}` or as docs/cluster.md shows"
    )


def gpu_device(name: str = "cuda", precision: Precision = "auto") -> Device:
    """Returns a GPU that has been seen to work, or raises an `InputError` that gives the cure."""
    if fault := _gpu_fault(name):
        raise InputError(
            f"the GPU cannot be used: {fault}. To use the CPU, set CUDA_VISIBLE_DEVICES to nothing."
        )
    has_bfloat16 = torch.cuda.get_device_capability(name) >= (8, 0)
    if precision == "bfloat16" and not has_bfloat16:
        raise InputError(f"{torch.cuda.get_device_name(name)} has no bfloat16; set the precision to auto")
    return Device(
        name, has_bfloat16 and precision in ("auto", "bfloat16"), has_bfloat16 and precision == "tf32"
    )


def _has_gpu() -> bool:
    return was_given_a_gpu() or torch.cuda.is_available()


def best_device() -> Device:
    """Returns a GPU that works, or else the CPU. A GPU that is present but does not work gives a warning."""
    try:
        return gpu_device() if _has_gpu() else Device()
    except InputError as error:
        log.warning("Running on the CPU, as %s", error)
        return Device()


def named_device(name: str) -> Device:
    """The name is `auto`, `cpu`, `cuda` or `cuda:N`."""
    if name in ("auto", "cpu"):
        return best_device() if name == "auto" else Device()
    if not re.fullmatch(r"cuda(:(0|[1-9][0-9]?))?", name):
        raise InputError(f"there is no device {name}; choose from auto, cpu, cuda, cuda:0, cuda:1 and so on")
    return gpu_device(name)


@contextmanager
def job_device(precision: Precision = "auto", cuda_graph: bool = True) -> Iterator[Device]:
    """The device of a job of the workflow. A job that was given a GPU uses it or fails.

    Its rule passes the job's resources in MRSED_GPU and MRSED_GPU_MB.
    """
    keep_freed_memory()
    if os.environ.get("MRSED_GPU") == "0":
        yield Device()
        return
    with claiming_gpu(int(os.environ.get("MRSED_GPU_MB", "0"))):
        device = replace(gpu_device(precision=precision), cuda_graph=cuda_graph) if _has_gpu() else Device()
        with device.arithmetic():
            yield device


def keep_freed_memory() -> None:
    """Stop glibc from handing each large tensor back to the kernel, which then zeroes it page by page.

    This affects the whole process, so only programs call it, never the library.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
        libc.mallopt(_M_ARENA_MAX, 1)  # the heaps of other threads would be handed back all the same


if __name__ == "__main__":
    try:
        with job_device() as found:
            import_module("mrsed.features.mel")  # for torchaudio, which must match PyTorch
            print("Jobs here run on {device} in {precision}.".format(**found.conditions()))
    except InputError as fault:
        sys.exit(f"Error: {fault}")
