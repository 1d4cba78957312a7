"""What each kind of job asks of a scheduler. These are allowances, set well above what jobs use."""

import csv
import math
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

from mrsed.training.recipe import Training

LONGEST_MINUTES = 24 * 60  # many partitions refuse more; a training carries on in its next attempt
_CACHE_MB_A_VALUE = 2e-6
# GPU memory grows with `expansion`. In float32, a BS step takes 1.6 GB and a scored batch 2.2 GB.
_STEP_MB_A_BATCH_MB, _SCORING_MB = 26, 140
_CUDA_MB = 1000  # its context, and cuDNN's workspace


class Needs(NamedTuple):
    mem_mb: float = 2000
    runtime: float = 10  # minutes
    gpu: int = 0
    gpu_mb: float = 0  # decides how many jobs share a GPU on one machine

    def on_attempt(self, attempt: int) -> dict[str, int]:
        """Return the resources of an attempt. Memory and time double with each retry."""
        factor = 2 ** (attempt - 1)
        return {
            "mem_mb": math.ceil(factor * self.mem_mb),
            "runtime": min(math.ceil(factor * self.runtime), LONGEST_MINUTES),
            "gpu": self.gpu,
            "gpu_mb": math.ceil(self.gpu_mb),
        }


@cache
def _listed_hours(clips: Path, _modified: int) -> float:
    with clips.open(encoding="utf-8", newline="") as file:
        return sum(float(row["duration"]) for row in csv.DictReader(file, delimiter="\t")) / 3600


def listed_hours(clips: Path) -> float:
    """Return the hours of audio in a list of clips, or 0 until the list is made.

    Snakemake asks again just before it submits a job.
    """
    return _listed_hours(clips, clips.stat().st_mtime_ns) if clips.exists() else 0


def reading() -> Needs:
    """Allow for one pass through audio that no manifest lists yet."""
    return Needs(4000, 120)


def synthesis(hours: float, workers: int) -> Needs:
    return Needs(2000 + 1000 * workers, 10 + 5 * hours / workers)


def features(hours: float) -> Needs:
    return Needs(2000, 10 + hours)


def embeddings(hours: float) -> Needs:
    """Allow for the largest encoders on a CPU."""
    return Needs(6000, 10 + 30 * hours, gpu=1, gpu_mb=_CUDA_MB + 3000)


def training(settings: Training, hours: Mapping[str, float]) -> Needs:
    """`hours` are those of each training split."""
    recipe, front_end = settings.recipe, settings.network.front_end
    batch = {split: size for split in hours if (size := getattr(recipe.batch, split))}
    clips = {split: 3600 * hours[split] / front_end.clip_seconds for split in batch}
    steps = recipe.epochs * (recipe.steps_per_epoch or min(clips[split] / batch[split] for split in batch))
    clip_mb = front_end.clip_frames * front_end.mel_bands * _CACHE_MB_A_VALUE
    batch_mb = clip_mb * recipe.batch.total
    width, cache_mb = settings.network.architecture.expansion, clip_mb * sum(clips.values())
    # The step's memory and the held-out batch's add up, as a CUDA graph keeps its own to itself.
    gpu_mb = _CUDA_MB + width * (_STEP_MB_A_BATCH_MB * batch_mb + _SCORING_MB) + cache_mb
    # Memory has room for the feature cache, which then stays in the system's file cache.
    return Needs(4000 + 50 * batch_mb * width + cache_mb, 10 + steps * batch_mb / 1000, 1, gpu_mb)


def prediction(hours: float) -> Needs:
    return Needs(4000 + 50 * hours, 10 + hours, gpu=1, gpu_mb=_CUDA_MB + 20 * _SCORING_MB)


def scoring(hours: float) -> Needs:
    return Needs(2000 + 200 * hours, 10 + 3 * hours)


def result(hours: float, runs: int) -> Needs:
    return Needs(2000 + 200 * hours, 10 + hours * runs)
