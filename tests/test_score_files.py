import numpy as np
import pytest
from scoring_oracles import events_in

from mrsed.core.events import label_table
from mrsed.core.scores import Scores
from mrsed.errors import InputError
from mrsed.metrics.score_files import TimedScores, read_score_folder, score_file, write_score_file

CLEAN = "onset\toffset\t7\tOwl\n0\t0.5\t0.25\t1e-3\n0.5\t2\t-3\t1\n"
REFERENCE = events_in("a.wav", (0, 1, "Owl"), (0, 1, "7"))


def read(folder, **files):
    for name, text in files.items():
        (folder / name.replace("_", ".")).write_text(text, newline="")
    return read_score_folder(folder, REFERENCE, "truth.tsv")


def test_written_scores_are_read_back_exactly(tmp_path):
    classes, names = ["=1+1", 'a "b"', "onset"], ["north/a.wav", "south/a.wav", "b.1.flac"]
    values = np.random.default_rng(0).random((9, 3), np.float32) ** 9
    scores = Scores(values, 0.06375, classes, names, np.array([0.3, 0.01, 0.19125]))
    for index, name in enumerate(names):
        write_score_file(score_file(tmp_path, name), scores, index)
    reference = label_table((name, 0, 1, label) for name, label in zip(names, classes, strict=True))
    found, notes = read_score_folder(tmp_path, reference, "truth.tsv")
    assert (found.filenames, found.classes, notes) == (names, classes, [])
    assert np.array_equal(found.values.astype(np.float32), values)
    assert np.array_equal(found.frames, TimedScores.of(scores).frames)


@pytest.mark.parametrize("name", ["/data/a.wav", "../../data/a.wav"])
def test_a_score_file_stays_in_its_folder(tmp_path, name):
    assert score_file(tmp_path, name) == tmp_path / "data/a.tsv"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeffMy scores\n\n" + CLEAN.replace("\n", "\r\n") + "\t\t\t\n",
        CLEAN.replace("\t", ";").replace(".", ","),
        ",Onset (s),Offset (s),owl,7\n0,0,0.500001,1e-3,0.25\n1,0.5,2,1,-3\n",
    ],
)
def test_files_as_people_save_them(tmp_path, text):
    scores, _ = read(tmp_path, a_wav_tsv=text)
    assert scores.values.tolist() == [[0.25, 0.001], [-3, 1]]
    assert (scores.frames.start.tolist(), scores.frames.end.tolist()) == ([0, 0.5], [0.5, 2])


def test_what_is_left_out_is_noted(tmp_path):
    _, notes = read(tmp_path, a_tsv="onset\toffset\t7\tBat\tOwl\n0\t1\t0\t0\t0\n", notes_md="")
    assert "notes.md" in notes[0]
    assert "'Bat'" in notes[1]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "has no scores for a.wav"),
        ({"a_tsv": CLEAN, "b_tsv": CLEAN}, "'b' matches no recording"),
        ({"a_tsv": CLEAN, "a_wav_tsv": CLEAN}, "scores of one recording"),
        ({"a_tsv": CLEAN.replace("Owl", "Owls")}, "one column for the class 'Owl'"),
        ({"a_tsv": CLEAN.replace("\t-3", "\tnan")}, "line 3: holds a value that is not a finite"),
        ({"a_tsv": CLEAN.replace("\t-3", "\t")}, "line 3: needs a number"),
        ({"a_tsv": CLEAN.replace("0\t0.5", "0\t1")}, "line 2: does not end where the next"),
        ({"a_tsv": CLEAN.replace("\t2\t", "\t0.5\t")}, "line 3: does not end after"),
        ({"a_tsv": CLEAN.partition("\n")[0]}, "has no frames"),
        ({"a_tsv": CLEAN.partition("\n")[2]}, "has no header"),
    ],
)
def test_faults_are_named(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, **files)
