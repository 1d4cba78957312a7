"""Audio with a constant offset, and audio that has lost its upper frequencies."""

import numpy as np
import pytest
import soundfile
import soxr
import torch
from detectors import MIDDLE, random_detector, tone_detector
from recordings import tones
from scipy.signal import lfilter
from typer.testing import CliRunner

from mrsed.cli.main import app
from mrsed.detector.bandwidth import upper_limit
from mrsed.training.augmentation import low_pass


@pytest.fixture(scope="module")
def detector():
    return random_detector([MIDDLE.model_copy(update={"remove_offset": True})])


@pytest.mark.parametrize("seconds", [0.7, 5])
def test_an_offset_moves_no_score(detector, seconds):
    sound = tones(seconds, [(0.1, 0.4, "low")])
    sound[6000:9000] = 0
    moved = detector.frame_scores(sound + 0.05, 16000)
    np.testing.assert_allclose(moved, detector.frame_scores(sound, 16000), atol=0.02)


@pytest.mark.parametrize(
    ("seconds", "rate", "level"), [(0.7, 16000, 0.9), (5, 16000, -0.013), (5, 44100, 0.3)]
)
def test_a_constant_is_silence(detector, seconds, rate, level):
    scores = detector.frame_scores(np.full(round(seconds * rate), level), rate).to_numpy()
    # Resampling makes a click of each end.
    assert not (scores if rate == 16000 else scores[2:-2]).any()


def test_the_upper_limit_is_that_of_the_earlier_rate_and_not_of_a_dull_sound():
    dull = lfilter([1], np.poly([0.9, 0.9]), np.random.default_rng(0).normal(0, 1e-3, 32000))
    assert upper_limit(dull, 16000) == upper_limit(0 * dull, 16000) == 8000
    assert upper_limit(soxr.resample(soxr.resample(dull, 16000, 48000), 48000, 16000), 16000) == 8000
    narrowed = soxr.resample(soxr.resample(dull, 16000, 8000), 8000, 16000)
    assert 3500 < upper_limit(narrowed, 16000) < 4200


def test_detect_names_the_classes_that_a_file_is_too_narrow_for(tmp_path):
    detector = tone_detector()
    detector.provenance["needs_hertz"] = {"low": 600, "high": 5000}
    detector.save(tmp_path / "a.pt")
    for rate in (8000, 16000):
        soundfile.write(tmp_path / f"{rate}.wav", tones(1, [(0, 1, "low")], rate), rate)
    notes = CliRunner().invoke(app, ["detect", f"{tmp_path}/a.pt", str(tmp_path)]).stderr
    assert "8000.wav has no sound above about 4 kHz, where much of high lies" in notes
    assert "16000.wav" not in notes


def test_the_low_pass_spares_the_lower_bands_and_most_clips():
    torch.manual_seed(0)
    filtered = low_pass(torch.zeros(500, 2, 64), 40)
    assert not filtered[..., :41].any()
    assert 0.1 < (filtered[:, 0, -1] < -15).float().mean() < 0.3
