import jams
import pandas as pd
import pytest
from crowsetta.formats.bbox import Raven
from crowsetta.formats.seq import AudSeq
from dcase_util.containers import MetaDataContainer
from pandas.testing import assert_frame_equal

from mrsed.core.events import COLUMNS, label_table, timed_events
from mrsed.errors import InputError
from mrsed.labels.combined import combine
from mrsed.labels.formats import format_events, write_per_recording
from mrsed.labels.names import Recordings
from mrsed.labels.reader import read_label_files

DURATIONS = {"quiet.wav": 100.0004, "site/a.wav": 10.0, "site/a.flac": 20.0}
EVENTS = label_table(
    [("site/a.wav", 0.1, 0.3, "Dog"), ("site/a.wav", 2.25, 9.999, "Café noise"), ("site/a.flac", 1, 2, "Dog")]
).assign(confidence=[0.5, 0.75, 1.0])
FIRST = [[0.1, 0.3, "Dog"], [2.25, 9.999, "Café noise"]]


@pytest.fixture
def write(tmp_path):
    def write(form, name, events=EVENTS, durations=DURATIONS):
        (tmp_path / name).write_text(format_events(events, durations, form, 32_000), encoding="utf-8")
        return tmp_path / name

    return write


def test_dcase_util_reads_the_tsv(write):
    theirs = MetaDataContainer().load(str(write("tsv", "events.csv")), delimiter="\t")
    assert [[event[column] for column in COLUMNS] for event in theirs] == EVENTS[COLUMNS].to_numpy().tolist()


def test_crowsetta_reads_the_audacity_labels(write):
    theirs = AudSeq.from_file(write("audacity", "a.txt", EVENTS[:2], {"site/a.wav": 10}))
    assert [
        list(row) for row in zip(theirs.start_times, theirs.end_times, theirs.labels, strict=True)
    ] == FIRST


def test_crowsetta_reads_the_raven_table_whose_times_run_on_across_recordings(write):
    boxes = Raven.from_file(write("raven", "all.txt")).to_bbox()
    assert [(box.onset, box.offset, box.high_freq, box.label) for box in boxes] == [
        (100.1, 100.3, 16_000, "Dog"),
        (102.25, 109.999, 16_000, "Café noise"),
        (111, 112, 16_000, "Dog"),
    ]


def test_jams_validates_and_reads_the_jams(write):
    theirs = jams.load(
        str(write("jams", "a.jams", EVENTS[:2], {"site/a.wav": 10})), validate=True, strict=True
    )
    seen = theirs.annotations[0].data
    assert [[one.time, pytest.approx(one.time + one.duration), one.value] for one in seen] == FIRST
    assert ([one.confidence for one in seen], theirs.file_metadata.duration) == ([0.5, 0.75], 10)


@pytest.mark.parametrize("form", ["tsv", "raven", "audacity", "jams"])
@pytest.mark.parametrize("count", [0, 3])
@pytest.mark.parametrize("label", ["NA", '=cmd("x")'])
def test_our_reader_reads_every_format(tmp_path, write, form, count, label):
    events = EVENTS[:count].assign(event_label=pd.Series([label] * count, dtype=str))
    if form in ("audacity", "jams"):
        write_per_recording(tmp_path, events, DURATIONS, form, 16_000)
        assert {path.stem for path in tmp_path.rglob("*.*")} == {"quiet", "a.wav", "a.flac"}
    else:
        assert "\t=" not in write(form, "all.txt", events).read_text().replace('"', "")
    labels = combine(Recordings(DURATIONS).match_files(read_label_files(tmp_path, []))).labels
    assert_frame_equal(
        timed_events(labels).sort_values("onset", ignore_index=True),
        events[COLUMNS].sort_values("onset", ignore_index=True),
    )


@pytest.mark.parametrize("form", ["audacity", "jams"])
def test_several_recordings_are_not_mixed_in_a_file_for_one(write, form):
    with pytest.raises(InputError, match="describes one recording"):
        write(form, "all.txt")


def test_nothing_is_written_outside_the_folder(tmp_path):
    with pytest.raises(InputError, match="outside"):
        write_per_recording(tmp_path / "out", EVENTS[:0], {"../a.wav": 1.0}, "jams", 16_000)
