"""How long the workflow will take, from timing a few real steps on this machine."""

import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import torch

from mrsed.autotrain.findings import Findings
from mrsed.corpora.folder.settings import FolderCorpus
from mrsed.corpora.settings import SPLITS
from mrsed.features.mel import MelSpectrogram
from mrsed.features.windows import window_starts
from mrsed.model.device import Device, job_device, keep_freed_memory
from mrsed.model.gpus import was_given_a_gpu
from mrsed.training.data import Batch
from mrsed.training.mean_teacher import MeanTeacher
from mrsed.training.recipe import Training

_TIMED_CALLS = 3
_STARTING_JOBS_SECONDS = 30
# Seconds to render a second of a scene at 16 kHz, and to mix one frame of a fresh one.
_RENDERING, _MIXING = 1e-3, 2e-6


def _seconds(work: Callable[[], object]) -> float:
    work()  # the first call also allocates memory and picks kernels
    started = time.monotonic()
    for _ in range(_TIMED_CALLS):
        work()
    return (time.monotonic() - started) / _TIMED_CALLS


def _expected_seconds(
    findings: Findings, corpus: FolderCorpus, trainings: Sequence[Training], device: Device, threads: int
) -> float:
    """The `trainings` differ only in what they hold out."""
    training = trainings[0]
    survey, recipe, front_end = findings.survey, training.recipe, training.network.front_end
    mel = MelSpectrogram(front_end)
    noise = np.random.default_rng(0).standard_normal(front_end.clip_samples, np.float32)
    torch.set_num_threads(1)
    window_seconds = _seconds(lambda: mel(noise))

    heard = min(recipe.crop_seconds or front_end.clip_seconds, front_end.clip_seconds)
    scores, classes = int(heard / training.network.score_seconds), len(survey.classes)
    batch = Batch(
        np.stack([mel(noise)[: scores * training.network.frames_per_score]] * recipe.batch.total),
        np.zeros((recipe.batch.weak, classes), np.float32),
        np.zeros((recipe.batch.strong + recipe.batch.mixed, scores, classes), np.float32),
    )
    learner = MeanTeacher(training, survey.classes, device)
    torch.set_num_threads(max(1, threads // len(trainings)))
    step_seconds = _seconds(lambda: learner.step(batch, 0).tolist())
    step_seconds += recipe.batch.mixed * scores * training.network.frames_per_score * _MIXING

    scenes = sum(getattr(corpus.clips, split) for split in SPLITS if survey.has_scenes(split))
    heard_whole = [each for split in SPLITS for each in survey.of_split(split)] + survey.ingredients("strong")
    windows = scenes + sum(
        len(window_starts(round(each * corpus.sample_rate), front_end))
        for each in findings.lengths(heard_whole)
    )
    rendering = scenes * front_end.clip_samples / 16_000 * _RENDERING
    steps = recipe.stated_steps * math.ceil(len(trainings) / threads)  # they train side by side
    # Reading a window takes about as long as its spectrogram.
    return _STARTING_JOBS_SECONDS + rendering / threads + 2 * windows * window_seconds + steps * step_seconds


def _on_the_gpu(
    findings: Findings, corpus: FolderCorpus, trainings: Sequence[Training], threads: int
) -> tuple[str, float]:
    with job_device() as device:
        return str(device), _expected_seconds(findings, corpus, trainings, device, threads)


def estimate(
    findings: Findings, corpus: FolderCorpus, trainings: Sequence[Training], threads: int
) -> tuple[str, float]:
    """The device and the seconds. A GPU is timed in a child, since it may take only one process at a time."""
    if was_given_a_gpu():
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            return pool.submit(_on_the_gpu, findings, corpus, trainings, threads).result()
    keep_freed_memory()
    return str(Device()), _expected_seconds(findings, corpus, trainings, Device(), threads)
