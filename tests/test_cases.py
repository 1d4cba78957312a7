"""The smallest forms of what recorders and other tools really write, each through its command."""

import io
import json
import re
import shutil
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from detectors import tone_detector
from folders import survey
from typer.testing import CliRunner

from mrsed.cli.main import app
from mrsed.core.audio import read_audio, read_excerpt
from mrsed.corpora.synthesis.soundbank import checked_sounds

BEEPS = [[1, 1.5], [3, 3.5], [5, 5.5]]  # each a sweep, which the detector hears a little late


def mrsed(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def cases(test_data):
    return test_data / "cases"


@pytest.fixture(scope="module")
def detect(tmp_path_factory):
    tone_detector({"beep": 1400, "other": 6000}).save(model := tmp_path_factory.mktemp("cases") / "beeps.pt")

    def detect(path):
        result = mrsed("detect", model, path)
        return result, pd.read_csv(io.StringIO(result.stdout), sep="\t")[["onset", "offset"]].to_numpy()

    return detect


@pytest.mark.parametrize(
    "name",
    [
        *("whole.flac", "no-length.flac", "opposed.flac", "offset.flac", "chained.ogg"),
        *("stale-size.wav", "zero-size.wav", "size-44-over.wav"),
    ],
)
def test_a_whole_recording_gives_all_its_beeps(cases, detect, name):
    result, events = detect(path := cases / "audio" / name)
    assert result.exit_code == 0
    np.testing.assert_allclose(events, BEEPS, atol=0.15)
    np.testing.assert_allclose(events, detect(cases / "audio/whole.flac")[1], atol=0.04)
    whole = read_audio(cases / "audio/whole.flac", 8000)
    np.testing.assert_allclose(read_excerpt(path, 1, 5, 8000), whole[8000:], atol=0.1)


@pytest.mark.parametrize("name", ["cut.rf64", "cut.mp3", "hole.ogg"])
def test_a_damaged_recording_is_named_and_keeps_its_events(cases, detect, name):
    result, events = detect(cases / "audio" / name)
    assert result.exit_code == 1
    assert name in result.stderr
    np.testing.assert_allclose(events[0], BEEPS[0], atol=0.15)


def test_a_soundbank_has_all_of_a_chained_file(cases, tmp_path):
    for folder in ("foreground/beep", "background"):
        (tmp_path / folder).mkdir(parents=True)
        shutil.copy(cases / "audio/chained.ogg", tmp_path / folder)
    assert [sound.duration for sound in checked_sounds(tmp_path)] == pytest.approx([6, 6])


@pytest.mark.parametrize(
    ("name", "f1"),
    {"file-column": 0, "same-name": 0, "copy": 1, "file-offset": 1, "class-case": 1, "nocall": 1}.items(),
)
def test_scores(cases, name, f1):
    folder = cases / "evaluate" / name
    result = mrsed("evaluate", *folder.glob("ref*"), *folder.glob("est*"), "--json")
    assert json.loads(result.stdout)["event_f1_micro"] == f1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("evaluate evaluate/soft/ref.csv evaluate/soft/est.csv", "'confidence'"),
        ("evaluate {0}/ref.csv {0}/ref.csv --durations {0}/durations.csv", "begins at 100 s"),
        ("train train/wrong-site -n -o {1}", "north/rec1.txt.* matches no recording"),
        ("train train/unreadable-labels -n -o {1}", "c.txt.* save it as UTF-8"),
    ],
)
def test_refusals(cases, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(cases)
    result = mrsed(*(each.format("evaluate/past-the-end", tmp_path / "m.pt") for each in arguments.split()))
    assert result.exit_code == 1
    assert re.search(message, result.stderr)


@pytest.mark.parametrize(
    ("name", "counts"),
    {
        **{name: {"Owl": 1} for name in ("das.csv", "tut.txt", "birdnet-audacity.txt", "unnamed-box.txt")},
        "crowsetta.csv": {"Owl": 2},
        "clock-times.csv": {"Owl": 2},
        "quoted.txt": {'"kee" call': 1, '12" saw': 1},
    }.items(),
)
def test_other_tools_labels(cases, name, counts):
    result = mrsed("evaluate", *[cases / "labels" / name] * 2, "--json")
    assert {name: each["Ntp"] for name, each in json.loads(result.stdout)["event_counts"].items()} == counts


# Rows of what `train -n` prints: a kind, its side and its files; or a class, its sounds, events and tags.
@pytest.mark.parametrize(
    ("name", "rows"),
    {
        "textgrid": ["Owl 0 2 0"],
        "wrapper": ["Owl 3 0 0", "Wren 3 0 0"],
        "lost-class": ["Owl 3 0 0", "Wren 3 0 0"],
        "unlabelled-neighbour": ["unlabelled recordings training 1", "Owl 0 2 0"],
        "labelled-background": ["Owl 0 3 0"],
        "empty-raven": ["recordings with timed labels training 3"],
        "rejected": ["Owl 0 3 0"],
        "padded": [r"Owl 3 0 0 \d 0.0[56]\d*", r".* frames of (8|16) ms\."],
        "long-tags": ["clips with tags training 2"],
        "given-splits": [f"recordings with timed labels {side} 3" for side in ("training", "test")],
    }.items(),
)
def test_what_a_folder_is_taken_as(cases, tmp_path, name, rows):
    with patch("mrsed.autotrain.job.estimate", return_value=("the CPU", 60)):
        result = mrsed("train", cases / "train" / name, "-n", "-o", tmp_path / "m.pt")
    for row in rows:
        assert re.search(f"(?m)^{row.replace(' ', ' +')}( |$)", result.stdout), result.output


def test_a_folder_corpus_only_scores_its_test(cases):
    found = survey(cases / "train/given-splits")
    for split, folder in {"strong": "train", "validation": "train", "evaluation": "test"}.items():
        assert {each.file.split("/")[0] for each in found.of_split(split)} == {folder}
