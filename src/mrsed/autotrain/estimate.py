"""How long the workflow will take, from timing a few real steps on this machine."""

import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from statistics import mean

import numpy as np
import torch

from mrsed.autotrain.choices import FOLDS
from mrsed.autotrain.findings import Findings
from mrsed.corpora.folder.settings import FolderCorpus
from mrsed.corpora.settings import SCORED_SPLITS, SPLITS, Split
from mrsed.features.levels import Levels
from mrsed.features.mel import MelSpectrogram
from mrsed.features.windows import window_starts
from mrsed.model.device import Device, job_device, keep_freed_memory
from mrsed.model.embeddings import embed
from mrsed.model.encoders.loading import load_encoder
from mrsed.model.gpus import was_given_a_gpu
from mrsed.training.data import Batch
from mrsed.training.mean_teacher import MeanTeacher
from mrsed.training.recipe import Training

_TIMED_CALLS = 3
_RENDERED: tuple[Split, ...] = ("strong", *SCORED_SPLITS)
_STARTING_JOBS_SECONDS = 30
# Seconds to render a second of a scene at 16 kHz, and to mix one frame of a fresh one.
_RENDERING, _MIXING = 2e-3, 3e-6


def _seconds(work: Callable[[], object]) -> float:
    work()  # the first call also allocates memory and picks kernels
    started = time.monotonic()
    for _ in range(_TIMED_CALLS):
        work()
    return (time.monotonic() - started) / _TIMED_CALLS


def _step_seconds(training: Training, classes: Sequence[str], levels: Levels, device: Device) -> float:
    recipe, network = training.recipe, training.network
    heard = min(recipe.crop_seconds or math.inf, network.front_end.clip_seconds)
    scores = int(heard / network.score_seconds)
    batch = Batch(
        np.stack([levels[: scores * network.frames_per_score]] * recipe.batch.total),
        np.zeros((recipe.batch.weak, len(classes)), np.float32),
        np.zeros((recipe.batch.strong + recipe.batch.mixed, scores, len(classes)), np.float32),
    )
    learner = MeanTeacher(training, classes, device)
    mixing = recipe.batch.mixed * scores * network.frames_per_score * _MIXING
    return _seconds(lambda: learner.step(batch, 0).tolist()) + mixing


def _expected_seconds(
    findings: Findings,
    corpus: FolderCorpus,
    trainings: Sequence[Training],
    encoder: str | None,
    threads: int,
    device: Device,
) -> float:
    """The `trainings` share a front end, and a step takes about as long in each."""
    survey, front_end = findings.survey, trainings[0].network.front_end
    mel = MelSpectrogram(front_end)
    noise = np.random.default_rng(0).standard_normal(front_end.clip_samples, np.float32)
    torch.set_num_threads(1)
    # Reading a window takes about as long as its spectrogram.
    window_seconds = 2 * _seconds(lambda: mel(noise))
    if encoder:  # a bad one is thus refused before any work
        loaded = load_encoder(encoder).to(device.name)
        window_seconds += _seconds(lambda: embed(loaded, [noise], front_end))
    torch.set_num_threads(max(1, threads // FOLDS))
    step_seconds = _step_seconds(trainings[0], survey.classes, mel(noise), device)

    scenes = sum(corpus.of_scenes(split, "").total for split in _RENDERED if survey.has_scenes(split))
    heard_whole = [each for split in SPLITS for each in survey.of_split(split)] + survey.ingredients("strong")
    windows = scenes + sum(
        len(window_starts(round(each * corpus.sample_rate), front_end))
        for each in findings.lengths(heard_whole)
    )
    rendering = scenes * front_end.clip_samples / 16_000 * _RENDERING
    # The models train side by side.
    rounds = math.ceil(len(trainings) / threads)
    steps = rounds * mean(each.recipe.stated_steps for each in trainings)
    return _STARTING_JOBS_SECONDS + rendering / threads + windows * window_seconds + steps * step_seconds


def _on_this_device(expected_seconds: Callable[[Device], float]) -> tuple[str, float]:
    with job_device() as device:
        return str(device), expected_seconds(device)


def estimate(
    findings: Findings, corpus: FolderCorpus, trainings: Sequence[Training], encoder: str | None, threads: int
) -> tuple[str, float]:
    """Return the device and the seconds that the work should take."""
    expected_seconds = partial(_expected_seconds, findings, corpus, trainings, encoder, threads)
    if was_given_a_gpu():  # it is timed in a child, since it may take only one process at a time
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            return pool.submit(_on_this_device, expected_seconds).result()
    keep_freed_memory()
    return str(Device()), expected_seconds(Device())
