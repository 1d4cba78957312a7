"""Files of every format open unchanged. Never regenerate them: add a folder for a new format."""

from unittest.mock import Mock

import numpy as np
import pytest
import torch
from networks import ROOT, small_training

from mrsed import Detector
from mrsed.core.scores import read_scores
from mrsed.errors import InputError
from mrsed.features.cache import FeatureCache
from mrsed.model import storage
from mrsed.model.device import Device
from mrsed.model.inference import score_recordings
from mrsed.training.mean_teacher import MeanTeacher


@pytest.fixture(params=["format1", "format2"])
def stored(request):
    return ROOT / "tests" / request.param


TONES = ROOT / "tests/format1/tones.flac"


@pytest.fixture
def scores():
    """The networks of format 2 are those of format 1, loaded and saved again."""
    return read_scores(ROOT / "tests/format1/scores.h5")


def test_a_detector_gives_the_same_scores_and_events(stored, scores):
    detector = Detector.load(stored / "detector.pt", Device())
    np.testing.assert_allclose(detector.frame_scores(TONES), scores.values, atol=1e-3)
    events = detector.detect(TONES)
    assert events["event_label"].tolist() == ["hum", "chord"]
    np.testing.assert_allclose(events[["onset", "offset"]], [[0.5, 1.3], [2.2, 3.0]], atol=0.11)


def test_a_detector_with_an_encoder_gives_the_same_scores():
    sample = ROOT / "tests/format2/with_encoder.pt"
    scores = Detector.load(sample, Device()).frame_scores(TONES)
    np.testing.assert_allclose(scores, np.load(sample.with_suffix(".npy")), atol=5e-3)


def test_a_model_gives_the_same_scores_from_its_features(stored, scores):
    network = storage.rebuild(storage.load(stored / "model.pt", "model")["network"])
    again = score_recordings(network, FeatureCache(stored / "features.h5"), [0], Device())
    np.testing.assert_allclose(again.values, scores.values, atol=1e-4)


def test_a_checkpoint_restores(stored):
    saved = storage.load(stored / "checkpoint.pt", "checkpoint")
    network = storage.rebuild(saved["outcome"]["kept_network"])
    learner = MeanTeacher(
        small_training().model_copy(update={"network": network.settings}), network.classes, Device()
    )
    learner.restore(saved["learner"])
    assert learner.steps_done == 75


def test_a_network_of_format_1_migrates_to_what_format_2_holds():
    old, new = (storage.load(ROOT / f"tests/format{n}/model.pt", "model")["network"] for n in (1, 2))
    assert storage.rebuild(old).settings == storage.rebuild(new).settings
    assert (new["settings"]["kind"], new["settings"]["time_pooling"]) == ("crnn", [2, 2])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content: content.pop("format_version"), "no format_version"),
        (lambda content: content.update(format_version=3), "later mrsed"),
        (lambda content: content["network"]["weights"]["band_mean"].fill_(torch.nan), "not finite"),
        (lambda content: content["network"]["weights"].popitem(), "do not fit"),
        (lambda content: content["network"].pop("classes"), "do not make a network"),
        (lambda content: content["network"]["settings"].update(kind="this:s"), "--network"),
        (lambda content: content["network"]["settings"].update(kind="later"), "there is no later"),
    ],
)
def test_a_damaged_model_is_named_with_the_cause(tmp_path, damage, message):
    damage(content := torch.load(ROOT / "tests/format2/model.pt"))
    torch.save(content, path := tmp_path / "model.pt")
    with pytest.raises(InputError, match=rf"model\.pt: .*{message}"):
        storage.rebuild(storage.load(path, "model")["network"], path)


def test_an_error_of_cuda_is_not_a_damaged_file(monkeypatch):
    monkeypatch.setattr(torch, "load", Mock(side_effect=torch.AcceleratorError("CUDA error")))
    with pytest.raises(torch.AcceleratorError):
        storage.load(ROOT / "tests/format2/model.pt", "model")
