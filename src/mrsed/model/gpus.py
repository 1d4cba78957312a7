"""Spreads the jobs on one machine over its GPUs. Snakemake counts devices, but does not assign them."""

import fcntl
import itertools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

# One model leaves most of a GPU idle, while many at once would fill its memory.
JOBS_A_GPU = 4


def visible_gpus() -> list[str]:
    """As CUDA_VISIBLE_DEVICES takes them. Planning asks too, so this does without PyTorch."""
    if not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    installed = subprocess.run(query, capture_output=True, text=True)
    if installed.returncode:
        return []
    if (chosen := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return installed.stdout.split()
    # CUDA reads up to the first invalid entry, by custom -1.
    return list(itertools.takewhile(lambda name: name not in ("", "-1"), chosen.split(",")))


def claim_gpu() -> None:
    """Limit this process to a GPU with room, until it ends in any way. Call it before CUDA starts."""
    # PyTorch's manual asks for this, if cuDNN's recurrent layers are to repeat their results.
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:2")
    gpus = visible_gpus()
    if len(gpus) < 2:
        return
    # Every GPU's first place is tried before any GPU's second.
    for place, gpu in ((place, gpu) for place in itertools.count() for gpu in gpus):
        name = f"mrsed-{os.getuid()}-{gpu.replace('/', '-')}-{place}.lock"
        lock = os.open(Path(tempfile.gettempdir(), name), os.O_CREAT | os.O_WRONLY | os.O_NOFOLLOW, 0o600)
        try:
            fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            os.close(lock)
        else:
            os.environ["CUDA_VISIBLE_DEVICES"] = gpu
            return
