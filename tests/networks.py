"""The paper's resolutions, and small networks and data to train on."""

from pathlib import Path

import numpy as np
import yaml

from mrsed.core.audio import write_audio
from mrsed.core.events import label_table
from mrsed.core.manifest import clip_table
from mrsed.features.cache import FeatureCache, write_cache
from mrsed.features.extraction import extract_features
from mrsed.features.mel import MelSpectrogram
from mrsed.features.settings import FrontEnd, Resolution
from mrsed.training.data import TrainingData
from mrsed.training.mixing import Mixer
from mrsed.training.recipe import Recipe, Training
from mrsed.workflow.plan import load_plan

ROOT = Path(__file__).parent.parent
RESOLUTIONS = ["T++", "T+", "BS", "F+", "F++"]
CLASSES = ["hum", "chord"]
SMALL_MEL = {"fft": 128, "window": 128, "hop": 50, "mel_bands": 8}
SMALL_FRONT_END = FrontEnd(**SMALL_MEL, sample_rate=2000, clip_seconds=2)


def default_config():
    return yaml.safe_load((ROOT / "config.yaml").read_text())


def paper_training(resolution):
    return load_plan(default_config()).training("paper", resolution, run=1, replica=1)


def small_training(seed=0, architecture=None, time_pooling=(2, 2), **given):
    defaults = {"epochs": 3, "batch": {"weak": 2, "unlabelled": 3, "strong": 4}}
    sizes = {} if "network" in given else {"filters": (8, 8), "gru_units": 8}
    recipe = Recipe(architecture=sizes | (architecture or {}), **defaults | given)
    resolution = Resolution(**SMALL_MEL, mel_pooling=(2, 4), time_pooling=time_pooling)
    return Training(network=recipe.network_at(resolution, SMALL_FRONT_END), recipe=recipe, seed=seed)


def tone_of(label, times):
    return 0.2 * sum(np.sin(2 * np.pi * hertz * times) for hertz in ([200], range(450, 900, 50))[label])


def tone_split(folder, split, count):
    """Clips of noise with one tone each, as a feature cache and its events."""
    random, mel = np.random.default_rng(count), MelSpectrogram(SMALL_FRONT_END)
    times = np.arange(SMALL_FRONT_END.clip_samples) / SMALL_FRONT_END.sample_rate
    rows, events = [], []
    for number in range(count):
        onset, label = round(random.uniform(0, 1), 3), number % 2
        tone = tone_of(label, times) * ((times >= onset) & (times < onset + 0.8))
        rows.append(mel((tone + random.normal(0, 0.02, len(times))).astype(np.float32)))
        events.append((f"{number}.wav", onset, onset + 0.8, CLASSES[label]))
    clips = clip_table((name, name, SMALL_FRONT_END.clip_seconds) for name, *_ in events)
    write_cache(folder / f"{split}.h5", SMALL_FRONT_END, clips, rows)
    return FeatureCache(folder / f"{split}.h5"), label_table(events)


def isolated_sounds(folder, front_end, sounds):
    """A feature cache and tags, from (class, samples) pairs. A background's class is empty."""
    clips, tags = [], []
    for number, (name, samples) in enumerate(sounds):
        write_audio(
            path := folder / f"sound{number}.wav", samples.astype("f"), front_end.sample_rate, "FLOAT"
        )
        clips.append((path.name, path, len(samples) / front_end.sample_rate))
        tags.append((path.name, None, None, name))
    extract_features(clip_table(clips), front_end, folder / "isolated.h5")
    return FeatureCache(folder / "isolated.h5"), label_table(tags)


def tone_data(folder, training, weak=8, unlabelled=15, strong=40, left_out=None):
    recipe = training.recipe
    counts = {"weak": weak, "unlabelled": unlabelled, "strong": strong}
    splits = {split: tone_split(folder, split, count) for split, count in counts.items()}
    tags, mixer = splits["weak"][1].assign(onset=np.nan, offset=np.nan), None
    if recipe.batch.mixed:
        sounds = [(name, tone_of(label, np.arange(1600) / 2000)) for label, name in enumerate(CLASSES)]
        sounds.append(("", np.random.default_rng(0).normal(0, 0.02, 6000)))
        mixer = Mixer(recipe.mixing, *isolated_sounds(folder, SMALL_FRONT_END, sounds), CLASSES)
    caches = {split: each[0] for split, each in splits.items()}
    return TrainingData(training, CLASSES, caches, tags, splits["strong"][1], mixer, left_out)
