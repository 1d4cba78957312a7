import json
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from mrsed.cli.evaluate import evaluate
from mrsed.errors import InputError

HEADER = "filename,onset,offset,event_label\n"
FILES = {
    "truth.csv": HEADER + "a.wav,1,2,Cat\na.wav,3,4,[Dog]\nb.wav\n",
    "found.csv": HEADER + "a,1,2,Cat\n",
    "lengths.csv": "filename,duration\nclips/a.wav,10\nclips/b.wav,10\n",
    "points/low.csv": HEADER + "a.wav,1,2,Cat\na.wav,3,4,[Dog]\nb.wav,1,2,[Dog]\n",
    "points/high/a.txt": "1\t2\tCat\n",
}


def run(*arguments):
    app = typer.Typer()
    app.command()(evaluate)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


@pytest.mark.parametrize("estimate", ["dcase2020/estimate.tsv", "dcase2021/estimate.csv"])
def test_the_baselines_published_scores(test_data, estimate):
    estimate = test_data / "scoring" / estimate
    with tarfile.open(estimate.with_name("operating_points.tar.xz")) as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (path := Path("unpacked", member.name)).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(archive.extractfile(member).read())
    options = ["--durations", estimate.with_name("durations.tsv"), "--operating-points", "unpacked", "--json"]
    scores = json.loads(run(estimate.with_name("reference.tsv"), estimate, *options).stdout)
    expected = json.loads(estimate.with_name("expected.json").read_text())
    assert scores.pop("event_counts") == expected.pop("event_counts")
    assert scores == pytest.approx(expected, abs=1e-15, rel=0)


def test_the_official_labels_are_accepted_with_their_overlaps(test_data):
    folder = test_data / "scoring/dcase2021"
    scores = json.loads(
        run(test_data / "desed/metadata/validation.tsv", folder / "estimate.csv", "--json").stdout
    )
    assert sum(counts["Nref"] for counts in scores["event_counts"].values()) == 4236
    of_merged_labels = json.loads((folder / "expected.json").read_text())
    assert scores["intersection_f1_macro"] == of_merged_labels["intersection_f1_macro"]


def test_the_table():
    *table, _, hint = run("truth.csv", "found.csv").stdout.splitlines()
    assert [line.split() for line in table[1:]] == [
        ["Cat", "1", "1", "1", "100.0", "100.0", "100.0"],
        ["[Dog]", "1", "0", "0", "0.0", "0.0", "0.0"],
        ["macro", "50.0", "50.0", "50.0"],
        ["micro", "2", "1", "1", "66.7", "66.7", "-"],
    ]
    assert "--durations" in hint


def test_psds_from_files_and_folders_of_operating_points():
    result = run("truth.csv", "found.csv", "--durations", "lengths.csv", "--operating-points", "points")
    # Dog is found only at 180 false positives an hour, which is past the limit.
    assert ["psds", "0.5000"] in [line.split() for line in result.stdout.splitlines()]


def test_two_files_that_name_no_recording_are_compared():
    Path("mine.txt").write_text("1\t2\tCat\n5\t6\tOwl\n")
    result = run("points/high/a.txt", "mine.txt", "--json")
    assert json.loads(result.stdout)["event_f1_macro"] == 1
    assert "the same one" in result.stderr
    assert "'Owl'" in result.stderr


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("found.csv", HEADER + "Ya.wav,1,2,Cat", "'Ya.wav' matches no recording in truth.csv.*'a.wav'"),
        ("points/low.csv", HEADER + "c.wav,1,2,Cat", "low.csv: 'c.wav' matches no recording"),
        ("found.csv", HEADER + "a.wav,1,2,cat", "class 'cat' is spelt 'Cat'"),
        ("truth.csv", HEADER + "a.wav,,,Cat", "'Cat' in 'a.wav' has no onset"),
        ("truth.csv", HEADER + "a.wav", "holds no events"),
        ("lengths.csv", "filename,duration\na.wav,10", "'b.wav' matches no recording in lengths.csv"),
    ],
)
def test_files_that_do_not_fit_together(name, text, message):
    Path(name).write_text(text)
    with pytest.raises(InputError, match=message):
        run("truth.csv", "found.csv", "--durations", "lengths.csv", "--operating-points", "points")


def test_psds_says_that_it_needs_durations():
    with pytest.raises(InputError, match="add --durations FILE"):
        run("truth.csv", "found.csv", "--operating-points", "points")


def test_importing_the_command_imports_no_numpy():
    program = "import sys, mrsed.cli.evaluate; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"
