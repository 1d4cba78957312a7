"""Shares the GPUs of one machine among its jobs. Snakemake counts their memory, but does not assign them.

Planning uses this module too, so it does not import PyTorch.
"""

import logging
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple
from uuid import uuid4

from filelock import FileLock, Timeout

# The precision of the convolutions on a GPU, where `auto` is bfloat16 if the GPU has it. CPUs use float32.
Precision = Literal["auto", "bfloat16", "tf32", "float32"]
_QUERY = ["--query-gpu=uuid,memory.total,memory.free,compute_mode", "--format=csv,noheader,nounits"]
_SECONDS_BETWEEN_LOOKS = 5

log = logging.getLogger(__name__)


class Gpu(NamedTuple):
    name: str  # as CUDA_VISIBLE_DEVICES takes it
    uuid: str
    # 0 if it takes one job at a time, because its memory is unknown or it allows only one process.
    total_mb: int = 0
    free_mb: int = 0


@cache
def _report_broken_driver(said: str) -> None:
    """This is no fault, as machines with no GPU often have the tool too."""
    log.warning("No GPU will be used here, as nvidia-smi says: %s", said)


def _installed() -> list[Gpu]:
    if not (tool := shutil.which("nvidia-smi")):
        return []
    answer, gpus = subprocess.run([tool, *_QUERY], capture_output=True, text=True), []
    if answer.returncode:
        _report_broken_driver(answer.stdout.strip())
        return []
    for uuid, total, free, mode in (
        cells for line in answer.stdout.splitlines() if len(cells := line.split(", ")) == 4
    ):
        # The clients of a Multi-Process Service all count as its one process.
        is_shared = mode == "Default" or "CUDA_MPS_PIPE_DIRECTORY" in os.environ
        sizes = (int(total) if is_shared else 0, int(free)) if total.isdigit() and free.isdigit() else ()
        gpus.append(Gpu(uuid, uuid, *sizes))
    return gpus


def visible_gpus() -> list[Gpu]:
    installed = _installed()
    if not installed or (chosen := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return installed
    gpus = []
    for name in map(str.strip, chosen.split(",")):
        named = [
            gpu._replace(name=name)
            for index, gpu in enumerate(installed)
            if name == str(index) or (name and gpu.uuid.startswith(name))
        ]
        if name.startswith("MIG-"):  # a slice, which the query does not list
            named = [Gpu(name, name.replace("/", "-"))]
        if not named:  # CUDA reads up to the first invalid entry, which by custom is -1
            break
        gpus.append(named[0])
    return gpus


def was_given_a_gpu() -> bool:
    """SLURM's word counts too, since on a node with a broken driver nvidia-smi lists nothing."""
    chosen = os.environ.get("CUDA_VISIBLE_DEVICES", "")
    by_slurm = os.environ.get("SLURM_JOB_GPUS") or os.environ.get("SLURM_STEP_GPUS")
    return bool((by_slurm and chosen not in ("", "-1")) or visible_gpus())


def gpu_limits() -> dict[str, int]:
    """Gives the GPUs as Snakemake's resources, so that jobs which would wait for a GPU do not hold a core."""
    gpus = visible_gpus()
    if not gpus:
        return {}
    if all(gpu.total_mb for gpu in gpus):
        return {"gpu_mb": sum(gpu.total_mb for gpu in gpus)}
    return {"gpu": len(gpus)}


def _claimed(folder: Path, gpu: Gpu) -> list[int]:
    """Lists the megabytes of each job on the GPU. The system frees a job's lock however the job ends."""
    sizes = []
    for path in folder.glob(f"{gpu.uuid}.*"):
        try:
            with FileLock(path, blocking=False):
                path.unlink(missing_ok=True)
        except Timeout:
            sizes.append(int(path.suffix[1:]))
    return sizes


def _roomiest(folder: Path, megabytes: int) -> Gpu | None:
    """A GPU with none of our jobs is always tried, as the estimate may be too high."""
    fitting = {}
    for gpu in visible_gpus():
        claimed = _claimed(folder, gpu)
        room = min(gpu.total_mb - sum(claimed), gpu.free_mb)
        if not claimed or (gpu.total_mb and room >= megabytes):
            fitting[gpu] = (room >= megabytes, -len(claimed), gpu.free_mb)
    return max(fitting, key=fitting.__getitem__, default=None)


@contextmanager
def claiming_gpu(megabytes: int) -> Iterator[None]:
    """Limits this process to one GPU, and waits for one with that much room. Enter it before CUDA starts."""
    # PyTorch's manual asks for this, if cuDNN's recurrent layers are to repeat their results.
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:2")
    with ExitStack() as held:
        has_waited = False
        while visible_gpus():
            (folder := Path(tempfile.gettempdir(), f"mrsed-gpus-{os.getuid()}")).mkdir(0o700, exist_ok=True)
            with FileLock(folder / "choosing"):
                if gpu := _roomiest(folder, megabytes):
                    held.enter_context(FileLock(folder / f"{gpu.uuid}.{uuid4().hex}.{megabytes}"))
                    os.environ["CUDA_VISIBLE_DEVICES"] = gpu.name
                    break
            if not has_waited:
                log.info("Waiting for a GPU with room for %d MB", megabytes)
            has_waited = True
            time.sleep(_SECONDS_BETWEEN_LOOKS)
        yield
