"""Training with embeddings beside the spectrogram."""

import numpy as np
import pytest
from networks import CLASSES, SMALL_FRONT_END, small_training

from mrsed.core.events import label_table
from mrsed.core.manifest import clip_table
from mrsed.features.cache import FeatureCache, write_cache
from mrsed.model import storage
from mrsed.model.device import Device
from mrsed.model.inference import score_windows
from mrsed.model.settings import Embedded
from mrsed.training.data import TrainingData
from mrsed.training.loop import train

FRAMES, WIDTH, CLIPS = 10, 12, 60


def told_only_by_embeddings(folder, **recipe):
    """The spectrograms are noise. An embedding's first two values say which class sounds in its frame."""
    training = small_training(
        encoder="oracle",
        batch={"weak": 0, "unlabelled": 0, "strong": 8},
        consistency_weight=0,
        training_share=1,
        label_encoding="share",
        **recipe,
    )
    network = training.network.model_copy(update={"embedded": Embedded(encoder="oracle", width=WIDTH)})
    training, random = training.model_copy(update={"network": network}), np.random.default_rng(0)
    embeddings, events = np.zeros((CLIPS, FRAMES, WIDTH), np.float16), []
    for clip, first in enumerate(random.integers(7, size=CLIPS)):
        embeddings[clip, first : first + 4, clip % 2] = 1
        events.append((str(clip), first / 5, (first + 4) / 5, CLASSES[clip % 2]))
    clips = clip_table((name, name, 2) for name, *_ in events)
    levels = random.integers(-999, 0, (CLIPS, SMALL_FRONT_END.clip_frames, 8), np.int16)
    write_cache(folder / "levels.h5", SMALL_FRONT_END, clips, levels)
    write_cache(folder / "embeddings.h5", SMALL_FRONT_END, clips, embeddings, (FRAMES, WIDTH), np.float16)
    caches = dict.fromkeys(
        ["weak", "unlabelled", "strong"], FeatureCache(folder / "levels.h5", folder / "embeddings.h5")
    )
    return training, TrainingData(training, CLASSES, caches, label_table([]), label_table(events))


@pytest.mark.parametrize("kernels", ["on", "off"])
def test_a_network_learns_what_only_its_encoder_hears(tmp_path, monkeypatch, kernels):
    if kernels == "off":
        monkeypatch.setenv("MRSED_KERNELS", "off")
    architecture = {"dropout": 0, "batch_norm_momentum": 0.1, "linear_deviation": 0.3}
    training, data = told_only_by_embeddings(
        tmp_path,
        architecture=architecture,
        epochs=1,
        steps_per_epoch=80,
        schedule="cosine",
        learning_rate=0.03,
    )
    network = storage.rebuild(train(training, data, tmp_path / "checkpoint.pt", Device()).kept_network)
    scores = score_windows(network, data.caches["strong"].inputs(rows := np.arange(CLIPS)), Device())
    assert np.mean((scores > 0.5) != (data.frame_labels(rows) > 0.5)) < 0.03


def test_a_crop_takes_the_embeddings_of_its_own_stretch(tmp_path):
    _, data = told_only_by_embeddings(tmp_path, crop_seconds=1.2)
    for batch in data.epoch(np.random.default_rng(0)):
        # An embedding lasts two score frames, and agrees with the label of the second wherever a crop starts.
        np.testing.assert_allclose(batch.embeddings[..., :2], batch.frame_labels[:, 1::2], atol=1e-3)
