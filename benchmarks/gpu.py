"""`train_gpu`: seconds a model-step of BS on a corpus of DESED's size, with data and the choice of epoch.

mrsed trains several seeds at once, as the workflow does, and is timed from the start of their processes.
The baseline trains one, from a DataLoader with as many workers, and is timed after its first epoch.
"""

import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import repeat
from multiprocessing import get_context

import h5py
import numpy as np
import plain
import torch
from networks import paper_training
from plain_model import PlainCRNN, plain_loss
from scoring_oracles import plain_sed_eval
from torch.utils.data import DataLoader, Dataset

from mrsed.core.events import label_table
from mrsed.core.manifest import clip_table
from mrsed.corpora.settings import TRAINING_SPLITS
from mrsed.features.cache import FeatureCache, write_cache
from mrsed.features.levels import LEVELS_PER_DB
from mrsed.model.device import best_device
from mrsed.training.data import TrainingData
from mrsed.training.loop import train

CLASSES = list("abcdefghij")
DESED_CLIPS = {"weak": 1578, "unlabelled": 14_412, "strong": 2584}
EPOCHS = 25


def write_corpus(folder, front_end, counts):
    shape = front_end.clip_frames, front_end.mel_bands
    levels = np.random.default_rng(0).integers(-40 * LEVELS_PER_DB, 0, shape, np.int16)
    for split, count in counts.items():
        clips = clip_table((f"{number}.wav", "", front_end.clip_seconds) for number in range(count))
        write_cache(folder / f"{split}.h5", front_end, clips, repeat(levels, count))


def corpus(folder, training):
    caches = {split: FeatureCache(folder / f"{split}.h5") for split in TRAINING_SPLITS}
    weak, strong = (
        label_table((name, 0.5, 1.5, label) for name in caches[split].filenames for label in "abc")
        for split in ("weak", "strong")
    )
    return TrainingData(training, CLASSES, caches, weak, strong)


def train_seed(folder, training, seed):
    torch.set_num_threads(1)
    training = training.model_copy(update={"seed": seed})
    with (device := best_device()).arithmetic():
        train(training, corpus(folder, training), folder / f"{seed}.pt", device)


class PlainClips(Dataset):
    """A (split, row) as the student hears it, and with the teacher's noise."""

    def __init__(self, folder):
        self.folder, self.levels = folder, {}

    def clean(self, split, row):
        if split not in self.levels:  # in each worker
            self.levels[split] = h5py.File(self.folder / f"{split}.h5", locking=False)["levels"]
        return 10 ** (self.levels[split][row] / np.float32(20 * LEVELS_PER_DB))

    def __getitem__(self, key):
        clip = self.clean(*key)
        noisy = clip + np.random.normal(0, np.sqrt((clip**2).mean(axis=0) / 1000), clip.shape)
        return plain.network_input([clip, np.abs(noisy)])


def plain_epoch_seconds(folder, training, data, workers):
    device, recipe, network = best_device().name, training.recipe, training.network
    sizes = {"filters": network.architecture.filters, "units": network.architecture.gru_units}
    student, teacher = (PlainCRNN(network.mel_pooling, **sizes).to(device) for _ in range(2))
    optimiser, random = torch.optim.Adam(student.parameters()), np.random.default_rng(0)
    _, tags, frame_labels, *_ = next(data.epoch(random))
    order = [
        [
            (split, row)
            for split, cache in data.caches.items()
            for row in random.choice(len(cache), getattr(recipe.batch, split))
        ]
        for _ in range(data.steps_per_epoch)
    ]
    options = {"num_workers": workers, "persistent_workers": True, "multiprocessing_context": "spawn"}
    loader = DataLoader(PlainClips(folder), batch_sampler=order, pin_memory=device == "cuda", **options)
    names = [data.caches["strong"].filenames[row] for row in data.held_out]
    held_out = plain.network_input([PlainClips(folder).clean("strong", row) for row in data.held_out])
    reference = data.strong_labels[data.strong_labels["filename"].isin(names)]
    decode = partial(plain.decode, frame_seconds=network.score_seconds, classes=CLASSES, threshold=0.5)

    for _ in range(2):
        started = time.perf_counter()
        student.train()
        for clips in loader:
            clean, noisy = clips.to(device, non_blocking=True).unbind(1)
            with torch.no_grad():
                guesses = teacher(noisy)
            targets = (torch.from_numpy(each).to(device) for each in (tags, frame_labels))
            optimiser.zero_grad()
            plain_loss(student(clean), guesses, *targets, 2).backward()
            optimiser.step()
            with torch.no_grad():
                for average, latest in zip(teacher.parameters(), student.parameters(), strict=True):
                    average.lerp_(latest, 0.001)
        student.eval()
        with torch.no_grad():
            scores = torch.cat([student(batch.to(device))[0] for batch in held_out.split(24)]).cpu().numpy()
        events = label_table(event for clip in zip(names, scores, strict=True) for event in decode(*clip))
        plain_sed_eval("event", reference, events, CLASSES)
    return time.perf_counter() - started


def train_gpu(folder, training=None, counts=DESED_CLIPS, seeds=4, epochs=EPOCHS):
    training = training or paper_training("BS")
    training = training.model_copy(update={"recipe": training.recipe.model_copy(update={"epochs": epochs})})
    write_corpus(folder, training.network.front_end, counts)
    data, started = corpus(folder, training), time.perf_counter()
    with ProcessPoolExecutor(seeds, get_context("spawn")) as pool:
        list(pool.map(partial(train_seed, folder, training), range(seeds)))
    return {
        "seconds": (time.perf_counter() - started) / (seeds * epochs * data.steps_per_epoch),
        "baseline_seconds": plain_epoch_seconds(folder, training, data, seeds) / data.steps_per_epoch,
    }
