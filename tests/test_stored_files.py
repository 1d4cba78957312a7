"""Files that version 0.1.0 wrote open unchanged. Never regenerate them: add a folder for a new format."""

import numpy as np
import pytest
from networks import ROOT, small_training

from mrsed import Detector
from mrsed.core.scores import read_scores
from mrsed.features.cache import FeatureCache
from mrsed.model import storage
from mrsed.model.device import Device
from mrsed.model.inference import score_recordings
from mrsed.training.mean_teacher import MeanTeacher

STORED = ROOT / "tests/format1"


@pytest.fixture
def scores():
    return read_scores(STORED / "scores.h5")


def test_a_detector_gives_the_same_scores_and_events(scores):
    detector = Detector.load(STORED / "detector.pt", Device())
    np.testing.assert_allclose(detector.frame_scores(STORED / "tones.flac"), scores.values, atol=1e-3)
    events = detector.detect(STORED / "tones.flac")
    assert events["event_label"].tolist() == ["hum", "chord"]
    np.testing.assert_allclose(events[["onset", "offset"]], [[0.5, 1.3], [2.2, 3.0]], atol=0.11)


def test_a_model_gives_the_same_scores_from_its_features(scores):
    network = storage.rebuild(storage.load(STORED / "model.pt", "model")["network"])
    again = score_recordings(network, FeatureCache(STORED / "features.h5"), [0], Device())
    np.testing.assert_allclose(again.values, scores.values, atol=1e-4)


def test_a_checkpoint_restores():
    saved = storage.load(STORED / "checkpoint.pt", "checkpoint")
    network = storage.rebuild(saved["outcome"]["kept_network"])
    learner = MeanTeacher(
        small_training().model_copy(update={"network": network.settings}), network.classes, Device()
    )
    learner.restore(saved["learner"])
    assert learner.steps_done == 75
