"""Each case prepares its data in a folder, and returns mrsed's way and the baseline's."""

import os
from collections.abc import Callable
from functools import partial
from typing import NamedTuple
from unittest.mock import patch

import h5py
import librosa
import numpy as np
import plain
import torch
from networks import RESOLUTIONS, paper_training
from plain_model import PlainCRNN
from scipy.ndimage import gaussian_filter1d
from scipy.special import expit
from scoring_oracles import plain_sed_eval

from mrsed import Detector
from mrsed.core.audio import read_audio, write_audio
from mrsed.core.events import label_table
from mrsed.core.manifest import clip_table
from mrsed.core.scores import Scores
from mrsed.decoding import tuning
from mrsed.decoding.median import MedianRule
from mrsed.decoding.settings import THRESHOLDS, Decoder
from mrsed.features.cache import FeatureCache
from mrsed.features.extraction import extract_features
from mrsed.model.crnn import CRNN
from mrsed.model.device import Device
from mrsed.training.data import TrainingData
from mrsed.training.mean_teacher import MeanTeacher

CLASSES = list("abcdefghij")
NETWORKS = [paper_training(name).network for name in RESOLUTIONS]


class Case(NamedTuple):
    ours: Callable[[], object]
    baseline: Callable[[], object]
    baseline_share: float = 1  # of the work that the baseline does, where all would take minutes


def noise_clips(folder, count, seconds=10):
    random, paths = np.random.default_rng(0), [folder / f"{number}.wav" for number in range(count)]
    for path in paths:
        write_audio(path, random.normal(0, 0.1, seconds * 16_000).astype(np.float32), 16_000, "PCM_16")
    return clip_table((path.name, path, seconds) for path in paths)


def train_step(folder, resolution):
    training, clips = paper_training(resolution), noise_clips(folder, 24)
    front_end = training.network.front_end
    extract_features(clips, front_end, folder / "cache.h5")
    caches = dict.fromkeys(("weak", "unlabelled", "strong"), FeatureCache(folder / "cache.h5"))
    labels = label_table((name, 1.0, 3.0, "a") for name in clips["filename"])
    data = TrainingData(training, CLASSES, caches, labels, labels)
    learner = MeanTeacher(training, CLASSES, Device())
    random = np.random.default_rng(0)
    batch = next(data.epoch(random))
    spectrograms = [
        plain.magnitudes(read_audio(folder / name, 16_000), front_end) for name in clips["filename"]
    ]
    targets = torch.from_numpy(batch.tags), torch.from_numpy(batch.frame_labels)
    return Case(
        lambda: learner.step(next(data.epoch(random)), 100),
        plain.trainer(training.network.mel_pooling, spectrograms, *targets),
    )


def train_step_torch(folder):
    """The baseline is mrsed's own step with the kernels off."""
    ours = train_step(folder, "BS").ours
    return Case(ours, patch.dict(os.environ, MRSED_KERNELS="off")(ours))


def features(folder):
    clips = noise_clips(folder, 50)

    def ours():
        for network in NETWORKS:
            extract_features(clips, network.front_end, folder / "cache.h5")

    def baseline():
        with h5py.File(folder / "plain.h5", "w") as file:
            for path in clips["path"]:
                samples, _ = librosa.load(path, sr=16_000)
                for network in NETWORKS:
                    decibels = librosa.amplitude_to_db(plain.magnitudes(samples, network.front_end))
                    file[f"{path}/{network.front_end.hop}"] = decibels

    return Case(ours, baseline)


def detect(folder):
    path = folder / noise_clips(folder, 1, seconds=600)["filename"][0]
    decoder = Decoder(rules=dict.fromkeys(CLASSES, MedianRule()))
    detector = Detector([CRNN(network, CLASSES) for network in NETWORKS], decoder, device=Device())
    members = [(network.front_end, PlainCRNN(network.mel_pooling).eval()) for network in NETWORKS]
    return Case(partial(detector.detect, path), partial(plain.detect, path, members, CLASSES))


def threshold_sweep(_):
    """Scores that wander slowly, and as reference their own events: about four a clip, as in DESED."""
    clips, frames, seconds = 1168, 157, 0.06375
    wander = gaussian_filter1d(np.random.default_rng(0).normal(size=(clips, frames, 10)), 8, axis=1)
    values, names = expit(3 * wander / wander.std() - 5).astype(np.float32), list(map(str, range(clips)))
    scores = Scores(values.reshape(-1, 10), seconds, CLASSES, names, np.full(clips, frames * seconds))

    def events(threshold):
        clips = zip(names, values, strict=True)
        return label_table(row for clip in clips for row in plain.decode(*clip, seconds, CLASSES, threshold))

    reference, sampled = events(0.5), THRESHOLDS[5::10]
    return Case(
        partial(tuning.threshold_sweep, scores, reference, [MedianRule()] * 10),
        lambda: [plain_sed_eval("event", reference, events(each), CLASSES) for each in sampled],
        len(sampled) / len(THRESHOLDS),
    )


CASES = {
    **dict.fromkeys(("train_step_fp32", "train_step"), partial(train_step, resolution="BS")),
    **{f"train_step_{name}": partial(train_step, resolution=name) for name in ("T++", "T+", "F+", "F++")},
    "train_step_torch": train_step_torch,
    "features": features,
    "detect": detect,
    "threshold_sweep": threshold_sweep,
}
