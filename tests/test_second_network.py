"""The worked network of docs/code.md, from its one file to a detector that also holds a CRNN."""

import subprocess
import sys

import numpy as np
import pytest
import torch
import yaml
from manual import named_example
from networks import CLASSES, default_config, small_training, tone_data, tone_of

from mrsed import Detector
from mrsed.decoding.median import MedianRule
from mrsed.decoding.settings import Decoder
from mrsed.errors import InputError
from mrsed.model import networks, storage
from mrsed.model.device import Device
from mrsed.training.loop import train
from mrsed.workflow.plan import load_plan

CONFIG, KIND = yaml.safe_load(named_example("dilated.yaml")), "dilated:Dilated"


@pytest.fixture(autouse=True)
def example(tmp_path, monkeypatch):
    (tmp_path / "dilated.py").write_text(named_example("dilated.py"))
    monkeypatch.syspath_prepend(tmp_path)
    yield
    for name in ("dilated", "mrsed.model.networks.dilated"):
        sys.modules.pop(name, None)


def config_with(**changes):
    config = default_config()
    for section, entries in CONFIG.items():
        config[section] = (config.get(section) or {}) | entries
    config["recipes"]["dilated"] = config["recipes"]["dilated"] | changes
    return config


def trained(folder, training):
    folder.mkdir()
    outcome = train(training, tone_data(folder, training), folder / "checkpoint.pt", Device())
    return storage.rebuild(outcome.kept_network, trusted=[KIND])


def test_it_trains_fuses_with_a_crnn_detects_and_reloads_only_when_named(tmp_path):
    recipe = CONFIG["recipes"]["dilated"] | {"training_share": 1}
    crnn = recipe | {"architecture": {"dropout": 0, "batch_norm_momentum": 0.1, "linear_deviation": 0.3}}
    del crnn["network"]
    members = [
        trained(tmp_path / "second", small_training(time_pooling=(2,), **recipe)),
        trained(tmp_path / "first", small_training(**crnn)),
    ]
    decoder = Decoder(rules=dict.fromkeys(CLASSES, MedianRule()))
    times = np.arange(14_000) / 2000
    audio = np.random.default_rng(0).normal(0, 0.02, len(times))
    audio += tone_of(0, times) * (abs(times - 1) < 0.4) + tone_of(1, times) * (abs(times - 5.5) < 0.4)
    for networks_used in (members[:1], members):
        detector = Detector(networks_used, decoder, device=Device())
        events = detector.detect(audio, 2000)
        assert detector.frame_seconds == 0.05
        assert events["event_label"].tolist() == CLASSES
        np.testing.assert_allclose(events[["onset", "offset"]], [[0.6, 1.4], [5.1, 5.9]], atol=0.11)

    detector.save(path := tmp_path / "detector.pt")
    del sys.modules["dilated"]
    with pytest.raises(InputError, match=r"detector\.pt: .*dilated:Dilated.*--network"):
        Detector.load(path, Device())
    assert "dilated" not in sys.modules
    assert Detector.load(path, Device(), networks=[KIND]).detect(audio, 2000).equals(events)


def test_in_mrseds_package_its_name_finds_it_and_muon_and_the_teacher_train_it(tmp_path, monkeypatch):
    monkeypatch.setattr(networks, "__path__", [*networks.__path__, str(tmp_path)])
    training = small_training(network="dilated", optimiser="muon", epochs=1)
    network = storage.rebuild(storage.describe(trained(tmp_path / "run", training)))
    state = storage.load(tmp_path / "run/checkpoint.pt", "checkpoint")["learner"]
    assert [momentum.any() for momentum in state["optimiser"]["momenta"]] == [True] * 3
    assert torch.equal(state["teacher"]["band_mean"], network.band_mean)


def test_planning_with_it_imports_no_torch(tmp_path):
    program = """
import sys, yaml
from mrsed.workflow.plan import load_plan
training = load_plan(yaml.safe_load(sys.stdin)).training("demo", "dilated", 1, 1)
assert type(training).model_validate_json(training.model_dump_json()).network.architecture.channels == 16
assert "torch" not in sys.modules
"""
    config = yaml.safe_dump(config_with())
    subprocess.run([sys.executable, "-c", program], input=config, text=True, cwd=tmp_path, check=True)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"architecture": {"chanels": 8}}, "recipes.dilated.architecture: .*did you mean channels"),
        ({"architecture": {"layers": 0}}, "recipes.dilated.architecture.layers: "),
        ({"network": "crn"}, "recipes.dilated.network: there is no crn; choose from crnn"),
        ({"network": "dilated:Dilatd"}, "recipes.dilated.network: .*cannot be imported"),
    ],
)
def test_a_mistake_is_refused_while_planning(changes, message):
    with pytest.raises(InputError, match=message):
        load_plan(config_with(**changes))
