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


def scores_of(reference, estimate, *options):
    """Each side is a table's text, or the texts of a folder's files."""
    for side, texts in (("reference", reference), ("estimate", estimate)):
        for name, text in (texts if isinstance(texts, dict) else {"": texts}).items():
            Path(side, name).parent.mkdir(parents=True, exist_ok=True)
            Path(side, name).write_text(text)
    return json.loads(run("reference", "estimate", "--json", *options).stdout)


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
    assert {key: scores[key] for key in expected} == pytest.approx(expected, abs=1e-15, rel=0)


def test_the_official_labels_are_accepted_with_their_overlaps(test_data):
    folder = test_data / "scoring/dcase2021"
    scores = json.loads(
        run(test_data / "desed/metadata/validation.tsv", folder / "estimate.csv", "--json").stdout
    )
    assert sum(counts["Nref"] for counts in scores["event_counts"].values()) == 4236
    of_merged_labels = json.loads((folder / "expected.json").read_text())
    assert scores["intersection_f1_macro"] == of_merged_labels["intersection_f1_macro"]


def test_the_table():
    table, _, hint = run("truth.csv", "found.csv").stdout.split("\n\n")
    assert [line.split() for line in table.splitlines()[1:]] == [
        ["Cat", "1", "1", "1", "100.0", "100.0", "100.0", "100.0", "100.0"],
        ["[Dog]", "1", "0", "0", "0.0", "0.0", "0.0", "0.0", "0.0"],
        ["macro", "50.0", "50.0", "50.0", "50.0", "50.0"],
        ["micro", "2", "1", "1", "66.7", "66.7", "-", "100.0", "50.0"],
    ]
    assert "--durations" in hint


def test_psds_from_files_and_folders_of_operating_points():
    result = run("truth.csv", "found.csv", "--durations", "lengths.csv", "--operating-points", "points")
    # Dog is found only at 180 false positives an hour, which is past the limit.
    assert ["psds", "0.5000", "thresholded"] in [line.split() for line in result.stdout.splitlines()]


def test_exact_psds_from_frame_scores():
    Path("frames").mkdir()
    for name, dog in (("a", "0 0 0 .8 0"), ("b", "0 .9 0 0 0")):
        cat = "0 .7 0 0 0" if name == "a" else "0 0 0 0 0"
        rows = zip((0, 1, 2, 3, 4), (1, 2, 3, 4, 10), cat.split(), dog.split(), strict=True)
        lines = ["onset\toffset\tCat\t[Dog]", *("\t".join(map(str, row)) for row in rows)]
        Path(f"frames/{name}.tsv").write_text("\n".join(lines))
    arguments = ("truth.csv", "--scores", "frames", "--durations", "lengths.csv")
    scores = json.loads(run(*arguments, "--json").stdout)
    # The dog comes after a false alarm, which is past the limit for PSDS and 1 of 19 segments for mpAUC.
    assert (scores["psds"], scores["psds_kind"]) == (0.5, "exact")
    assert 0.5 < scores["mpauc"] < 1
    assert "psds 0.5000 exact" in " ".join(run(*arguments, "found.csv").stdout.split())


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
        ("found.csv", HEADER + "a.wav,100,102,Cat", "'Cat' begins at 100 s of a.wav, which lasts 10 s"),
        (
            "truth.csv",
            "file,start,end,label,prob\na.wav,1,2,Cat,.9\nb.wav,1,2,Cat,.1",
            "'prob' goes down to 0.1",
        ),
        ("truth.csv", HEADER + "a.wav,,,Cat", "'Cat' in 'a.wav' has no onset"),
        ("truth.csv", HEADER + "a.wav", "holds no events"),
        ("lengths.csv", "filename,duration\na.wav,10", "'b.wav' matches no recording in lengths.csv"),
    ],
)
def test_files_that_do_not_fit_together(name, text, message):
    Path(name).write_text(text)
    with pytest.raises(InputError, match=message):
        run("truth.csv", "found.csv", "--durations", "lengths.csv", "--operating-points", "points")


BOX = "Selection\tBegin Time (s)\tEnd Time (s)\tBegin File\tSpecies\n1\t{}\t9\trec.wav\tOwl"
OWL = HEADER + "a.wav,1,2,Owl\n"
SITE = "file,site,start,end,label\na.wav,{},{},9,Owl"
# A reference, an estimate, and the numbers of reference, detected and matched events.
COUNTS = {
    "file names under any title": (
        "take,start,end,label\na.wav,1,2,Owl\nb.wav,5,6,Owl",
        "take,start,end,label\nb.wav,1,2,Owl\na.wav,5,6,Owl",
        (2, 2, 0),
    ),
    "one base name at two sites": (
        {"north/t.txt": BOX.format(1), "south/t.txt": BOX.format(5)},
        {"north/t.txt": BOX.format(5), "south/t.txt": BOX.format(1)},
        (2, 2, 0),
    ),
    "one recording in two spellings": ({"all.csv": OWL, "a.txt": "1\t2\tOwl"}, OWL, (1, 1, 1)),
    "a class in several spellings": (
        OWL + "a.wav,3,4,owl",
        HEADER + "a.wav,1,2,OWL\na.wav,3,4,Owl",
        (2, 2, 2),
    ),
    "syllables that differ in case": (HEADER + "a.wav,1,2,a", HEADER + "a.wav,1,2,A", (1, 1, 0)),
    "an unnamed box": (OWL + "a.wav,3,4,", OWL + "a.wav,3.1,4.2,Owl\na.wav,3.9,5,Owl", (1, 2, 1)),
    "a reviewed span": (
        OWL + "a.wav,0,5,[Reviewed]\na.wav,20,21,Owl\nb.wav",
        OWL + "a.wav,3,4,Owl\na.wav,7,8,Owl\nb.wav,7,8,Owl",
        (1, 3, 1),
    ),
    "one class not annotated": (
        OWL + "a.wav,,,[unsure] cat",
        OWL + "a.wav,3,4,Cat\na.wav,3,4,Dog",
        (1, 2, 1),
    ),
    "one class reviewed": (OWL + "a.wav,,,[reviewed] Owl", OWL + "a.wav,3,4,Cat\na.wav,3,4,Owl", (1, 2, 1)),
    "verdicts": (
        "file,start,end,label,valid\na.wav,1,2,Owl,Y\na.wav,3,4,Owl,FALSE\na.wav,5,6,Owl,",
        OWL + "a.wav,3,4,Owl\na.wav,5,6,Owl\na.wav,7,8,Owl",
        (1, 2, 1),
    ),
    "onsets alone": ("1.0\tkick\n2.0\tkick", "1.05\t1.9\tkick\n2.5\t2.6\tkick", (2, 2, 1)),
    "no class in the reference": ("start,end\n1,2\n3,4", "1\t2\tOwl\n3\t4\tCat", (2, 2, 2)),
    "no class in the estimate": ("1\t2\tOwl\n3\t4\tCat", "start,end\n1,2", (2, 1, 1)),
    "numbered rows": ("id,start,end,label\n1,1,2,Owl\n2,5,6,Owl", "1\t2\tOwl", (2, 1, 1)),
    "a measurement": ("peak,start,end,label\n0.5,1,2,Owl\n0.7,5,6,Owl", "1\t2\tOwl", (2, 1, 1)),
    "one site in two files": (SITE.format("North", 1), SITE.format("north", 1), (1, 1, 1)),
    "a rating": ("start,end,label,score\n1,2,Owl,2\n5,6,Owl,5", "1\t2\tOwl", (2, 1, 1)),
    "a reference by annotator": ({"ann/t.csv": OWL}, HEADER + "field/a.wav,1,2,Owl", (1, 1, 1)),
    "an estimate by month": (HEADER + "field/a.wav,1,2,Owl", {"may/t.csv": OWL}, (1, 1, 1)),
    "no detections": (OWL, HEADER, (1, 0, 0)),
}


@pytest.mark.parametrize(("reference", "estimate", "expected"), COUNTS.values(), ids=COUNTS)
def test_what_counts(reference, estimate, expected):
    counts = scores_of(reference, estimate)["event_counts"].values()
    assert tuple(sum(each[key] for each in counts) for key in ("Nref", "Nsys", "Ntp")) == expected


@pytest.mark.parametrize(
    ("reference", "estimate", "message"),
    [
        (",start,end,label\nn,1,2,Owl\ns,5,6,Owl", "1\t2\tOwl", "If 'column 1' tells recordings apart"),
        ("take,start,end,label\n1,1,2,Owl\n2,5,6,Owl", "1\t2\tOwl", "If 'take' tells recordings apart"),
        ("begun,start,end,label\n05:30,1,2,Owl\n06:30,5,6,Owl", "1\t2\tOwl", "If 'begun' tells"),
        ("hour,start,end,label\n5.5,1,2,Owl\n5.5,3,4,Owl\n6.5,5,6,Owl", "1\t2\tOwl", "If 'hour' tells"),
        ("id,start,end,label\n1042,1,2,Owl\n2077,5,6,Owl", "1\t2\tOwl", "If 'id' tells"),
        ("id,start,end,label\n1,1,2,Owl\n1,3,4,Owl\n2,5,6,Owl", "1\t2\tOwl", "If 'id' tells"),
        (SITE.format("n", 1), SITE.format("s", 1), "both 'n' and 's' as its site"),
        (
            "site,start,end,label\nn,1,2,Owl",
            "Site,start,end,label\ns,1,2,Owl",
            "both 'n' and 's' as its site",
        ),
        ({"1.csv": SITE.format("n", 9), "2.csv": SITE.format("s", 1)}, OWL, "both 'n' and 's' as its site"),
        ({"earlier.Table.1.selections.txt": BOX.format(1)}, BOX.format(1), "add its File Offset"),
        ("start,end,label,confidence\n1,2,Owl,95\n5,6,Owl,2", "1\t2\tOwl", "goes down to 0.02"),
        ({"n/t.csv": OWL, "s/b.txt": "3\t4\tOwl"}, HEADER + "s/a.wav,1,2,Owl", "matches no recording"),
        (
            {"north/t.txt": BOX.format(1)},
            {"south/t.txt": BOX.format(1)},
            "'south/rec.wav' matches no recording",
        ),
        (HEADER + "rec.wav,1,9,Owl", {"n/t.txt": BOX.format(1), "s/t.txt": BOX.format(1)}, "would both be"),
        ({"a.txt": "1\t2\tOwl", "a - Copy.txt": "1\t2\tOwl"}, OWL, "same events twice"),
        ({"a.txt": "1\t2\tOwl", "Kopie von a.txt": "1\t2\tOwl\n3\t4\tOwl"}, OWL, "same events twice"),
        ({"t.csv": OWL, "old/t.csv": OWL}, OWL, "same events twice"),
    ],
)
def test_recordings_are_not_pooled_or_doubled(reference, estimate, message):
    with pytest.raises(InputError, match=message):
        scores_of(reference, estimate)


def test_a_recording_that_the_estimate_never_names_gets_a_note():
    Path("truth.csv").write_text(OWL + "A.WAV,5,6,Owl\n")
    assert "never names A.WAV" in run("truth.csv", "found.csv").stderr


def test_spellings_that_word_processors_make_are_one_class():
    scores = scores_of("1\t2\tCetti\u2019s\u200b", "1\t2\tCetti's")
    assert scores["event_f1_micro"] == 1


def test_labels_that_are_all_late_show_in_a_quick_series():
    def series(lag):
        return "".join(f"{0.16 * n + lag:.3f}\t{0.16 * n + 0.08 + lag:.3f}\ta\n" for n in range(30))

    scores = scores_of(series(0), series(0.1))
    assert (scores["event_f1_micro"], scores["edit_distance"]) == (1, 0)
    assert [scores[key] for key in ("onset_bias", "offset_bias", "onset_error")] == [0.1, 0.1, 0.1]
    assert "bias +100.0 ms" in run("reference", "estimate").stdout
    assert scores_of(series(0), series(0.1), "--collar", 0.01)["event_f1_micro"] == 0


def test_both_ends_within_the_collar():
    pair = ("1\t2\tOwl", "1\t2.1\tOwl", "--collar", 0.01)
    assert scores_of(*pair)["event_f1_micro"] == 1
    assert scores_of(*pair, "--offset-fraction", 0)["event_f1_micro"] == 0


def test_every_score_ignores_unannotated_time():
    def scores(rows, detections, seconds):
        Path("lengths.csv").write_text(f"filename,duration\na.wav,{seconds}")
        Path("points").joinpath("high", "a.txt").write_text("")
        Path("points/low.csv").write_text(estimate := HEADER + detections)
        return scores_of(
            HEADER + rows, estimate, "--durations", "lengths.csv", "--operating-points", "points"
        )

    whole = scores("a.wav,1,2,Owl", "a.wav,1,2,Owl\na.wav,40,41,Owl", 72)
    partial = scores(
        "a.wav,0,30,[unsure]\na.wav,31,32,Owl\na.wav,0,102,[reviewed]",
        "a.wav,3,9,Owl\na.wav,31,32,Owl\na.wav,70,71,Owl\na.wav,200,300,Owl",
        3600,
    )
    assert partial == whole
    assert whole["psds"] == 0.5  # one false positive in 72 s is half of the limit


def test_psds_says_that_it_needs_durations():
    with pytest.raises(InputError, match="add --durations FILE"):
        run("truth.csv", "found.csv", "--operating-points", "points")


def test_importing_the_command_imports_no_numpy():
    program = "import sys, mrsed.cli.evaluate; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"
