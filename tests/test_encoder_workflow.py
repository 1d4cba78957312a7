"""A small twin of `pretrained-desed`: its recipe in miniature, on two tones, with a filterbank as encoder."""

import numpy as np
import pytest
from encoders import write_filterbank_encoder
from networks import default_config
from workflows import Folder, by_rule, small_config

from mrsed import Detector
from mrsed.core.audio import read_audio
from mrsed.core.manifest import read_clips
from mrsed.core.scores import read_scores
from mrsed.detector.live import Listener
from mrsed.detector.onnx_model import write_onnx
from mrsed.errors import InputError
from mrsed.model import storage
from mrsed.workflow.plan import load_plan

SYSTEM = "results/small/systems/both/run1"
TARGETS = [f"{SYSTEM}/detector.pt", f"{SYSTEM}/validation.scores.h5"]


def twin(**changes):
    recipe = default_config()["recipes"]["pretrained-desed"]
    small = {"filters": [8] * 5, "gru_units": 8, "gru_layers": 1}
    config = small_config(corpus={"clips": {"strong": 10, "weak": 4, "unlabelled": 4, "validation": 4}})
    config["recipes"]["twin"] = (
        recipe
        | {"encoder": "private/bank.onnx", "architecture": recipe["architecture"] | small, "epochs": 2}
        | {"steps_per_epoch": 4, "batch": {"weak": 1, "unlabelled": 1, "strong": 2}}
        | changes
    )
    config["models"] = {"pretrained": {"resolution": "practical", "recipe": "twin"}}
    config["systems"] = {"both": {"members": ["pretrained", "practical"]}}
    config["recipes"]["small"] |= {"epochs": 1, "steps_per_epoch": 2}
    return config


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = Folder.with_sounds(tmp_path_factory.mktemp("twin"), twin())
    (folder / "private").mkdir()
    write_filterbank_encoder(folder / "private/bank.onnx")
    folder.run(*TARGETS)
    return folder


@pytest.fixture
def scene(built):
    return built / read_clips(built / "results/corpora/small/validation/clips.tsv")["path"][0]


def test_the_detector_is_whole_and_scores_as_the_workflow_did(built, scene):
    (source := built / "private/bank.onnx").rename(hidden := built / "hidden")
    try:
        detector = Detector.load(built / TARGETS[0])
    finally:
        hidden.rename(source)
    cached = read_scores(built / TARGETS[1]).of_recording(0)
    np.testing.assert_allclose(detector.frame_scores(scene), cached, atol=1e-4)
    assert b"private" not in (built / TARGETS[0]).read_bytes()

    detector.networks[0].embedding_mean += 1
    assert abs(detector.frame_scores(scene).to_numpy() - cached).max() > 1e-3


def test_live_audio_gives_the_events_of_a_file(built, scene):
    detector, samples = Detector.load(built / TARGETS[0]), np.tile(read_audio(scene, 16000), 3)
    detector = detector.with_threshold(float(np.median(detector.frame_scores(samples, 16000))))
    expected = detector.detect(samples, 16000)
    heard = [row.onset for each in Listener(detector, "").events([samples]) for row in each.itertuples()]
    assert len(expected)
    assert sorted(heard) == pytest.approx(expected["onset"].tolist())


def test_only_a_change_of_the_encoder_embeds_again(built):
    built.configure(twin(learning_rate=0.5))
    assert not {"fetch_encoder", "embeddings"} & set(planned := by_rule(built.planned(*TARGETS)))
    assert planned["train"] == 1

    built.configure(twin())
    write_filterbank_encoder(built / "private/bank.onnx", bands=12)
    planned = by_rule(built.planned(*TARGETS))
    assert (planned["fetch_encoder"], planned["embeddings"], planned["train"]) == (1, 4, 1)
    assert "features" not in planned


def test_export_refuses_the_encoder_by_name(built, tmp_path):
    with pytest.raises(InputError, match=r"encoder.*bank"):
        write_onnx(Detector.load(built / TARGETS[0]), tmp_path / "a.onnx")


def test_a_detector_that_lost_its_encoder_is_damaged(built, tmp_path):
    storage.save(
        tmp_path / "a.pt", "detector", storage.load(built / TARGETS[0], "detector") | {"encoders": {}}
    )
    with pytest.raises(InputError, match=r"a\.pt: is damaged"):
        Detector.load(tmp_path / "a.pt")


def test_fresh_scenes_cannot_have_an_encoder():
    config = default_config()
    config["recipes"]["brief"]["encoder"] = "a.onnx"
    with pytest.raises(InputError, match=r"recipes\.brief: .*batch\.strong"):
        load_plan(config)
