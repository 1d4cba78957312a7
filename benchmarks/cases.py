"""Each case prepares its data in a folder, and returns mrsed's way and the alternatives."""

import os
from collections.abc import Callable
from functools import partial
from itertools import chain, repeat
from typing import NamedTuple
from unittest.mock import patch

import h5py
import numpy as np
import onnxruntime
import plain
import soundfile
import torch
from networks import RESOLUTIONS, default_config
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
from mrsed.detector.onnx_model import write_onnx
from mrsed.features.cache import FeatureCache
from mrsed.features.extraction import extract_features
from mrsed.model.block import random_bits
from mrsed.model.crnn import CRNN
from mrsed.model.device import Device
from mrsed.training.data import TrainingData
from mrsed.training.mean_teacher import MeanTeacher
from mrsed.workflow.plan import load_plan

CLASSES = list("abcdefghij")
without_kernels = patch.dict(os.environ, MRSED_KERNELS="off")


class Case(NamedTuple):
    ours: Callable[[], object]
    alternatives: dict[str, Callable[[], object]]
    share: float = 1  # of the work that the alternatives do, where all of it would take minutes


def against_pytorch(work):
    return Case(work, {"mrsed's PyTorch path": without_kernels(work)})


def training_of(recipe, resolution, **changes):
    """On clips like DESED's. The `changes` are to the resolution."""
    config = default_config()
    config["experiments"]["timed"] = {"corpus": "desed", "recipe": recipe}
    config["resolutions"][resolution] |= changes
    return load_plan(config).training("timed", resolution, run=1, replica=1)


FIVE = [training_of("paper", name).network for name in RESOLUTIONS]
# What `mrsed train` made in version 0.2.0, whose architecture the `quick` recipe still has.
EARLIER = training_of("quick", "practical", window_overlap=0.5, remove_offset=False).network


def noise_clips(folder, count, seconds=10):
    random, paths = np.random.default_rng(0), [folder / f"{number}.wav" for number in range(count)]
    for path in paths:
        write_audio(path, random.normal(0, 0.1, seconds * 16_000).astype(np.float32), 16_000, "PCM_16")
    return clip_table((path.name, path, seconds) for path in paths)


def trainer(folder, training):
    """A learner, and work that assembles a batch and takes a step on it."""
    clips = noise_clips(folder, 24)
    extract_features(clips, training.network.front_end, folder / "cache.h5")
    caches = dict.fromkeys(("weak", "unlabelled", "strong"), FeatureCache(folder / "cache.h5"))
    labels = label_table((name, 1.0, 3.0, "a") for name in clips["filename"])
    data, random = TrainingData(training, CLASSES, caches, labels, labels), np.random.default_rng(0)
    learner, batches = (
        MeanTeacher(training, CLASSES, Device()),
        chain.from_iterable(map(data.epoch, repeat(random))),
    )
    return learner, lambda: learner.step(next(batches), 1)


def train_step(folder, recipe, resolution):
    return against_pytorch(trainer(folder, training_of(recipe, resolution))[1])


def train_step_fp32(folder):
    training = training_of("paper", "BS")
    network, batch, (_, ours) = training.network, training.recipe.batch, trainer(folder, training)
    mel = plain.librosa_mel(network.front_end)
    spectrograms = [mel(read_audio(path, 16_000)) for path in sorted(folder.glob("*.wav"))]
    targets = torch.zeros(batch.weak, 10), torch.zeros(batch.strong, network.clip_scores, 10)
    return Case(ours, {"standard layers": plain.trainer(network.mel_pooling, spectrograms, *targets)})


def train_step_compiled(folder):
    """The blocks are compiled whole. PyTorch's compiler takes no GRU, and cannot trace the dropout's bits."""
    draw = torch.library.custom_op(
        "timed::random_bits", random_bits, mutates_args=(), tags=torch.Tag.nondeterministic_seeded
    )
    draw.register_fake(lambda count, steps, device: torch.empty(-(-count // 64) * 8, dtype=torch.uint8))
    training = training_of("paper", "BS")
    (folder / "other").mkdir()
    (_, ours), (learner, compiled) = trainer(folder, training), trainer(folder / "other", training)
    for network in (learner.student, learner.teacher):
        network.blocks.compile(fullgraph=True, dynamic=False)
    compiled = without_kernels(patch("mrsed.model.block.random_bits", draw)(compiled))
    return Case(ours, {"torch.compile": compiled, **against_pytorch(ours).alternatives})


def features(folder):
    clips = noise_clips(folder, 50)

    def ours():
        for network in FIVE:
            extract_features(clips, network.front_end, folder / "cache.h5")

    def with_library(mel_of):
        mels = [mel_of(network.front_end) for network in FIVE]
        with h5py.File(folder / "plain.h5", "w") as file:
            for path in clips["path"]:
                samples, _ = soundfile.read(path, dtype="float32")
                for number, mel in enumerate(mels):
                    file[f"{path}/{number}"] = 20 * np.log10(mel(samples).clip(min=1e-5))

    libraries = {"librosa": plain.librosa_mel, "torchaudio": plain.torchaudio_mel}
    return Case(ours, {name: partial(with_library, mel_of) for name, mel_of in libraries.items()})


def exported(folder, networks):
    """A detector with random weights, and a function from samples to frame scores through onnxruntime."""
    decoder = Decoder(rules=dict.fromkeys(CLASSES, MedianRule()))
    detector = Detector([CRNN(network, CLASSES) for network in networks], decoder, device=Device())
    write_onnx(detector, folder / "detector.onnx")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(folder / "detector.onnx", options)
    return detector, lambda samples: session.run(None, {"waveform": samples})[0]


def frame_scores(folder, networks, seconds):
    detector, through_onnx = exported(folder, networks)
    samples = np.random.default_rng(0).normal(0, 0.1, seconds * 16_000).astype(np.float32)
    ours, alternatives, _ = against_pytorch(lambda: detector.frame_scores(samples, 16_000))
    return Case(ours, {"onnxruntime": partial(through_onnx, samples), **alternatives})


def detect(folder):
    path = folder / noise_clips(folder, 1, seconds=120)["filename"][0]
    detector, through_onnx = exported(folder, FIVE)

    def plainly():
        scores = through_onnx(soundfile.read(path, dtype="float32")[0])
        return label_table(plain.decode(path.name, scores, detector.frame_seconds, CLASSES, 0.5))

    ours, alternatives, _ = against_pytorch(lambda: detector.detect(path))
    return Case(ours, {"onnxruntime and SciPy": plainly, **alternatives})


def threshold_sweep(_):
    """Scores that wander slowly, and as reference their own events: about four a clip, as in DESED."""
    clips, frames, seconds = 1168, 157, 0.06375
    wander = gaussian_filter1d(np.random.default_rng(0).normal(size=(clips, frames, 10)), 8, axis=1)
    values, names = expit(3 * wander / wander.std() - 5).astype(np.float32), list(map(str, range(clips)))
    scores = Scores(values.reshape(-1, 10), seconds, CLASSES, names, np.full(clips, frames * seconds))

    def events(threshold):
        clips = zip(names, values, strict=True)
        return label_table(row for clip in clips for row in plain.decode(*clip, seconds, CLASSES, threshold))

    reference, sampled = events(0.5), THRESHOLDS[25:26]
    return Case(
        partial(tuning.threshold_sweep, scores, reference, [MedianRule()] * 10),
        {
            "SciPy and sed_eval": lambda: [
                plain_sed_eval("event", reference, events(each), CLASSES) for each in sampled
            ]
        },
        len(sampled) / len(THRESHOLDS),
    )


CASES = {
    "train_step_fp32": train_step_fp32,
    **{
        "train_step_torch" if name == "BS" else f"train_step_{name}": partial(
            train_step, recipe="paper", resolution=name
        )
        for name in RESOLUTIONS
    },
    "train_step_practical": partial(train_step, recipe="practical", resolution="practical"),
    "features": features,
    "frame_scores_0.2.0": partial(frame_scores, networks=[EARLIER], seconds=600),
    "frame_scores_5res": partial(frame_scores, networks=FIVE, seconds=120),
    "detect": detect,
    "threshold_sweep": threshold_sweep,
}
