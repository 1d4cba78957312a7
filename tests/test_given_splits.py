"""Corpora whose splits are given, a corpus from one new file, and a colleague's model among the members."""

import os

import pytest
from detectors import FINE, random_detector
from soundbanks import noise, save
from workflows import PROJECT, Folder, by_rule, small_config

from mrsed import Detector
from mrsed.core.events import read_labels
from mrsed.core.manifest import read_clips
from mrsed.core.scores import read_scores
from mrsed.corpora.listed import checked_listings
from mrsed.corpora.manifests import Manifests
from mrsed.errors import InputError
from mrsed.model import storage
from mrsed.workflow.steps.listed import listed_clips, listed_labels


@pytest.fixture
def maestro(tmp_path):
    """One folder of audio, with soft labels for training and hard ones for testing."""
    for number, name in enumerate(["cafe_00", "cafe_01", "park_00", "unused"]):
        save(tmp_path / "audio" / name.partition("_")[0] / f"{name}.wav", noise(3, number))
    (tmp_path / "train.csv").write_text(
        "filename,onset,offset,event_label,confidence\n"
        "cafe_00.wav,0,1,people talking,0.9\ncafe_00.wav,1,2,people talking,0.2\npark_00.wav,2,4,car,0.6\n"
    )
    (tmp_path / "test.tsv").write_text("filename\tonset\toffset\tevent_label\ncafe_01.wav\t1\t2\tCar\n")
    audio = str(tmp_path / "audio")
    splits = {
        "strong": {"audio": audio, "labels": str(tmp_path / "train.csv"), "soft": True},
        "evaluation": {"audio": audio, "labels": str(tmp_path / "test.tsv")},
    }
    return {"kind": "manifests", "title": "Made up", "splits": splits}


def test_soft_labels_and_given_splits_reach_the_manifest(maestro, tmp_path, caplog):
    caplog.set_level("INFO", "mrsed")
    listings, classes = checked_listings(Manifests(**maestro))
    assert classes == ["car", "people talking"]
    assert listings["evaluation"].labels.values.tolist() == [["cafe/cafe_01.wav", 1, 2, "car"]]

    listed_clips(maestro, "strong", clips := tmp_path / "clips.tsv")
    listed_labels(maestro, "strong", clips, labels := tmp_path / "labels.tsv")
    assert read_clips(clips)["filename"].tolist() == ["cafe/cafe_00.wav", "park/park_00.wav"]
    assert read_labels(labels)[["offset", "certainty"]].values.tolist() == [[1, 0.9], [2, 0.2], [3, 0.6]]
    assert "skipped 1" in caplog.text
    assert "unused.wav" in caplog.text


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("cafe_00.wav\t1\t2\tcar", "is in both the strong and the evaluation split"),
        ("cafe_01.wav\t1\t2\ttram", "has classes that training lacks: tram"),
        ("cafe_01.wav\t\t\tcar", "gives no times for cafe/cafe_01.wav"),
        ("cafe_09.wav\t1\t2\tcar", "matches no recording"),
    ],
)
def test_a_faulty_split_is_named(maestro, tmp_path, rows, message):
    (tmp_path / "test.tsv").write_text(f"filename\tonset\toffset\tevent_label\n{rows}\n")
    with pytest.raises(InputError, match=message):
        checked_listings(Manifests(**maestro))


def test_the_documented_corpus_trains_and_a_colleagues_model_joins_its_system(tmp_path):
    example = (PROJECT / "docs/code.md").read_text().split("```python\n# beeps.py")[1].split("```")[0]
    (tmp_path / "beeps.py").write_text(f"#{example}")
    for number, name in enumerate(["train/hum_0.5", "train/chord_1.0", "test/hum_1.0"]):
        save(tmp_path / "beeps" / f"{name}.wav", noise(2, number))
    theirs = storage.describe(random_detector([FINE], ["chord", "hum"]).networks[0])
    storage.save(tmp_path / "theirs.pt", "model", {"network": theirs, "provenance": {}})
    config = small_config(recipe={"epochs": 1, "steps_per_epoch": 2}) | {
        "models": {"theirs": {"file": "theirs.pt"}},
        "systems": {"both": {"members": ["BS", "theirs"], "fusion": {"weights": [1, 3]}}},
    }
    config["corpora"]["small"] = {
        "kind": "beeps:Beeps",
        "title": "Beeps",
        "folder": "beeps",
        "clip_seconds": 2,
    }
    path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    folder = Folder(tmp_path, config, environment=os.environ | {"PYTHONPATH": path})
    targets = [f"results/small/systems/both/run1/{name}" for name in ("detector.pt", "validation.scores.h5")]
    folder.run(*targets)

    expected = Detector.load(folder / targets[0]).frame_scores(folder / "beeps/test/hum_1.0.wav")
    assert read_scores(folder / targets[1]).values == pytest.approx(expected.to_numpy(), abs=1e-3)
    (folder / "beeps/test/hum_1.0.wav").rename(folder / "beeps/test/hum_0.8.wav")
    assert "train" not in (reruns := by_rule(folder.planned(*targets)))
    assert reruns["predict"] == 2
