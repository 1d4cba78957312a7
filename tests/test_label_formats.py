import re
from pathlib import Path

import jams
import pandas as pd
import pytest
from crowsetta.formats.bbox import Raven
from crowsetta.formats.seq import AudSeq
from dcase_util.containers import MetaDataContainer
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from mrsed.core.events import COLUMNS, label_table, timed_events
from mrsed.core.files import write_text
from mrsed.core.outputs import own_output
from mrsed.errors import InputError
from mrsed.labels.combined import combine
from mrsed.labels.formats import ONE_RECORDING_SUFFIXES, Searched, format_events, recording_paths
from mrsed.labels.names import Recordings
from mrsed.labels.reader import read_label_file, read_label_files

SEARCHED = {
    name: Searched(Path(name), seconds)
    for name, seconds in [("quiet.wav", 100.0004), ("site/a.wav", 10), ("site/a.flac", 20)]
}
ONE = {"site/a.wav": SEARCHED["site/a.wav"]}
EVENTS = label_table(
    [("site/a.wav", 0.1, 0.3, "Dog"), ("site/a.wav", 2.25, 9.999, "Café noise"), ("site/a.flac", 1, 2, "Dog")]
).assign(confidence=[0.5, 0.75, 1.0], low_hertz=100.0, high_hertz=[16_000, 16_000, 4000.0])
FIRST = [[0.1, 0.3, "Dog"], [2.25, 9.999, "Café noise"]]


@pytest.fixture
def write(tmp_path):
    def write(form, name, events=EVENTS, searched=SEARCHED):
        (tmp_path / name).write_text(format_events(events, searched, form), encoding="utf-8")
        return tmp_path / name

    return write


def test_dcase_util_reads_the_tsv(write):
    theirs = MetaDataContainer().load(str(write("tsv", "events.csv")), delimiter="\t")
    assert [[event[column] for column in COLUMNS] for event in theirs] == EVENTS[COLUMNS].to_numpy().tolist()


def test_crowsetta_reads_the_audacity_labels(write):
    theirs = AudSeq.from_file(write("audacity", "a.txt", EVENTS[:2], ONE))
    assert [
        list(row) for row in zip(theirs.start_times, theirs.end_times, theirs.labels, strict=True)
    ] == FIRST


def test_crowsetta_reads_the_raven_table_whose_times_run_on_across_recordings(write):
    boxes = Raven.from_file(write("raven", "all.txt")).to_bbox()
    assert [(box.onset, box.offset, box.high_freq, box.label) for box in boxes] == [
        (100.1, 100.3, 16_000, "Dog"),
        (102.25, 109.999, 16_000, "Café noise"),
        (111, 112, 4000, "Dog"),
    ]


def test_jams_validates_and_reads_the_jams(write):
    theirs = jams.load(str(write("jams", "a.jams", EVENTS[:2], ONE)), validate=True, strict=True)
    seen = theirs.annotations[0].data
    assert [[one.time, pytest.approx(one.time + one.duration), one.value] for one in seen] == FIRST
    assert ([one.confidence for one in seen], theirs.file_metadata.duration) == ([0.5, 0.75], 10)


def test_raven_gets_whole_paths(write):
    table = pd.read_csv(write("raven", "all.txt"), sep="\t")
    assert table["Begin Path"].tolist() == [str(Path.cwd() / name) for name in EVENTS["filename"]]


AWKWARD = [
    *"\t\r\n\"',;|%=@-(# \\\u2028\xa0é1a",
    "NA",
    "nocall",
    ".wav",
    ".selections",
    "README",
    "'%0D",
    "file",
]
NAMES = st.lists(st.sampled_from(AWKWARD) | st.characters(codec="utf-8"), min_size=1, max_size=4).map("".join)


@pytest.mark.parametrize("form", ["tsv", "raven", "audacity", "jams"])
@example(label="call.wav", stem="a.selections", count=1)
@settings(derandomize=True, max_examples=40, deadline=None)
@given(
    label=NAMES, stem=NAMES.filter(lambda name: not re.search(r"^[.~]|[/\0]", name)), count=st.integers(0, 2)
)
def test_any_class_and_file_name_survives(tmp_path_factory, form, label, stem, count):
    folder, name = tmp_path_factory.mktemp(form), f"site/{stem}.wav"
    events = label_table([(name, 1 + n, 1.5 + n, label) for n in range(count)])
    searched = {name: Searched(Path(name), 10)}
    path = (
        recording_paths(folder, [name], form)[name] if form in ONE_RECORDING_SUFFIXES else folder / "all.txt"
    )
    write_text(
        path, text := format_events(events.assign(confidence=0.25, low_hertz=0, high_hertz=1), searched, form)
    )
    [file] = Recordings(searched).match_files(read_label_files(folder, []))
    assert_frame_equal(timed_events(combine([file]).labels), events)
    assert file.detector == "mrsed" or (form, count) == ("audacity", 0)
    if form != "jams":
        assert len(text.splitlines()) == count + (form != "audacity")
    if form in ("audacity", "raven"):
        assert text.count('"') == count * (label.count('"') + (form == "raven") * 2 * stem.count('"'))


def test_recordings_with_one_stem_get_a_file_each():
    paths = recording_paths(Path(), list(SEARCHED), "audacity")
    assert [path.name for path in paths.values()] == ["quiet.txt", "a.wav.txt", "a.flac.txt"]


def test_our_audacity_labels_are_known_as_detections_until_audacity_saves_them(write):
    path = write("audacity", "a.txt", EVENTS[:2], ONE)
    assert read_label_file(path).detector == "mrsed"
    for labels in (
        "0.100000\t0.300000\tDog\n",
        "0.100\t0.300\tDog\n",
        path.read_text("utf-8") + "4\t5\tCat\n",
    ):
        path.write_text(labels, "utf-8")
        assert read_label_file(path).detector == ""


def test_our_empty_audacity_file_does_not_say_that_a_recording_is_silent(tmp_path):
    with own_output(tmp_path / "a.txt") as path:
        write_text(path, format_events(EVENTS[:0], ONE, "audacity"))
    assert read_label_file(path).detector == "mrsed"


@pytest.mark.parametrize("form", ["audacity", "jams"])
def test_several_recordings_are_not_mixed_in_a_file_for_one(write, form):
    with pytest.raises(InputError, match="describes one recording"):
        write(form, "all.txt")


def test_nothing_is_written_outside_the_folder(tmp_path):
    with pytest.raises(InputError, match="outside"):
        recording_paths(tmp_path, ["../a.wav"], "jams")
