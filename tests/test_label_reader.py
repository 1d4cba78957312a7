import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from mrsed.core.events import label_table, timed_events, write_labels
from mrsed.errors import InputError
from mrsed.labels import sheet
from mrsed.labels.reader import read_durations, read_user_labels

HEADER = "filename\tonset\toffset\tevent_label\n"
CLEAN = HEADER + "a.wav\t0.5\t1.25\tNA\na.wav\t1\t12.5\t1\nquiet.wav\t\t\t\ncafé.wav\t2\t3\tRunning water\n"
ROWS = [
    ("a.wav", 0.5, 1.25, "NA"),
    ("a.wav", 1, 12.5, "1"),
    ("quiet.wav", None, None, ""),
    ("café.wav", 2, 3, "Running water"),
]
RAVEN = "Selection\tView\tBegin Time (s)\tEnd Time (s)\t"


@pytest.fixture
def read(tmp_path):
    def read(text, name="day.txt", reader=read_user_labels):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return reader(tmp_path / name)

    return read


def jams(*observations, namespaces=("tag_open",)):
    return json.dumps({"annotations": [{"namespace": name, "data": observations} for name in namespaces]})


SAVED_FORMS = {
    "clean": CLEAN,
    "commas": CLEAN.replace("\t", ","),
    "commas and spaces": CLEAN.replace("\t", " , "),
    "semicolons and decimal commas": CLEAN.replace("\t", ";").replace(".5", ",5").replace(".25", ",25"),
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "header case": CLEAN.replace(HEADER, "File Name\tONSET (s)\tOffset_s\tEvent Label\n"),
    "other names": CLEAN.replace(HEADER, "file\tstart\tend\tspecies\n"),
    "blank rows": CLEAN.replace("\n", "\n\n\t\t\t\n"),
    "title": "Start and end of each event, by file\nFile\t\t\t\n\n" + CLEAN,
    "quoted": "\n".join(",".join(f'"{cell}"' for cell in line.split("\t")) for line in CLEAN.splitlines()),
    "index column": "".join(f"{n or ''}\t{line}\n" for n, line in enumerate(CLEAN.splitlines())),
    "short row": CLEAN.replace("\t\t\t", ""),
    "no header": CLEAN.removeprefix(HEADER),
    "repeated header and comment": CLEAN.replace("quiet", HEADER + "# second day\nquiet"),
}


@pytest.mark.parametrize("text", SAVED_FORMS.values(), ids=SAVED_FORMS)
def test_a_table_however_it_was_saved(read, text):
    assert_frame_equal(read(text), label_table(ROWS))


ONE_RECORDING = {
    "day.txt": "0.5\t1.5\tDog\n\\\t100.0\t900.0\n2\t3\t1\n",
    "day.csv": "Labels\n0,5;1,5;Dog\n2;3;1",
    "day.lab": "0.5  1.5 Dog\n2 3 1\n",
    "day.tsv": "label\tstart\tduration\nDog\t0.5\t1\n1\t2\t1\n",
    "day.Table.1.selections.txt": RAVEN
    + "Annotation\t\n1\tWaveform 1\t0.5\t1.5\tDog\n1\tSpectrogram 1\t0.5\t1.5\tDog\n2\tWaveform 1\t2\t3\t1",
    "day.jams": jams(
        {"time": 0, "duration": 9, "value": {"label": "rain", "role": "background"}},
        {"time": 0.5, "duration": 1, "value": {"label": "Dog", "role": "foreground"}},
        {"time": 2, "duration": 1, "value": "1"},
        namespaces=("scaper", "beat"),
    ),
}


@pytest.mark.parametrize("name", ONE_RECORDING)
def test_a_file_with_no_file_names_describes_its_own_stem(read, name):
    expected = label_table([("day", 0.5, 1.5, "Dog"), ("day", 2, 3, "1")])
    assert_frame_equal(read(ONE_RECORDING[name], name), expected)


@pytest.mark.parametrize(("name", "text"), [("a.txt", ""), ("a.txt", RAVEN + "Species"), ("a.jams", jams())])
def test_a_recording_with_no_events_is_still_named(read, name, text):
    assert_frame_equal(read(text, name), label_table([("a", None, None, "")]))


def test_tags_and_names_alone(read):
    tags = [("a.wav", None, None, "Dog"), ("a.wav", None, None, "Cat"), ("b.wav", None, None, "")]
    assert_frame_equal(read("filename\tevent_labels\na.wav\tDog, Cat\nb.wav\n"), label_table(tags))
    assert read("filename\tlabel\na.wav\tBee, wasp\n")["event_label"].tolist() == ["Bee, wasp"]
    assert read("filename\nrain, heavy.wav\n")["filename"].tolist() == ["rain, heavy.wav"]


@given(st.text("=+-@'\"(|!,;a1é", min_size=1, max_size=6))
def test_our_own_files_read_back(tmp_path_factory, name):
    labels = label_table([(name, 1.5, 2, name), (name, None, None, name), (name, None, None, "")])
    write_labels(path := tmp_path_factory.getbasetemp() / "own.tsv", labels)
    assert_frame_equal(read_user_labels(path), labels)


FAULTS = {
    HEADER + "\na.wav\t1\tsoon\tDog": "line 3: offset 'soon' is not a number of seconds",
    "Title\n" + HEADER + "a.wav\t2\t1\tDog": "line 3: offset 1 is before onset 2",
    HEADER + "a.wav\t-1\t1\tDog": "line 2: onset -1 is not between 0 and 1,000,000 seconds",
    HEADER + "a.wav\t1\tnan\tDog": "line 2: offset 'nan' is not a number",
    HEADER + "a.wav\t1\t\tDog": "line 2: has no offset",
    HEADER + "\t1\t2\tDog": "line 2: has no file name",
    HEADER + "a.wav 1 2 Dog": "line 2: its cells are not separated by",
    HEADER + "a.wav\t0.5\t1,200\tDog": "line 2: 1,200 and 0.5 have different decimal marks",
    HEADER + 'a.wav\t1\t2\t"Dog\na.wav\t3\t4\tCat': "line 2: has a stray quotation mark",
    HEADER + 'a.wav\t1\t2\t"Dog\na.wav\t3\t4\tCat"': "line 2: class .* holds a tab",
    "filename,onset,offset,label\na.wav,1,5,2,5,Dog": "line 2: has 6 cells for 4 columns",
    "filename,t0,t1,label\na.wav,1,2,Dog": "line 1: if 't0' and 't1' are times",
    "onset (ms),offset,label\n1,2,Dog": "line 1: has no onset column",
    "start,end,species,class\n1,2,Dog,pet": "line 1: columns 'species' and 'class' compete",
    "1;x;Dog\n3;4;Cat": "line 1: offset 'x'",
    RAVEN + "Begin File\tSpecies\n1\tW\t1\t2\ta.wav\tOwl\n2\tW\t11\t12\tb.wav\tOwl": "line 3: .*File Offset",
    CLEAN.encode("cp1252"): "line 5: is not UTF-8",
    "Dear diary": "neither a known header",
}


@pytest.mark.parametrize(("text", "message"), FAULTS.items(), ids=FAULTS.values())
def test_a_fault_is_named_with_its_file_and_line(read, text, message):
    with pytest.raises(InputError, match=rf"day\.txt\W.*{message}"):
        read(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[" * 10_000, "Invalid JSON"),
        (jams({"time": -1, "duration": 1, "value": "Dog"}), "data.0.time"),
        (jams(namespaces=("tag_open", "tag_open")), "exactly one annotation"),
    ],
    ids=["not JSON", "negative time", "two annotators"],
)
def test_faults_in_jams(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text, "day.jams")


@given(
    st.lists(st.sampled_from([*'\t\t,; \n\n\r"\\\0', "1", "2.5", "Dog", "onset", "offset", "label", "file"]))
)
def test_any_text_is_read_or_refused(tmp_path_factory, words):
    (path := tmp_path_factory.getbasetemp() / "any.txt").write_bytes("".join(words).encode())
    try:
        events = timed_events(read_user_labels(path))
    except InputError:
        return
    assert (events["onset"] <= events["offset"]).all()


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_LINES"])
def test_size_limits(read, monkeypatch, limit):
    monkeypatch.setattr(sheet, limit, 4)
    with pytest.raises(InputError, match="over the limit"):
        read(CLEAN)


def test_a_folder(tmp_path):
    (tmp_path / "site").mkdir()
    for name in ("site/a.txt", "b.Table.1.selections.txt", "._b.txt", "b.wav"):
        (tmp_path / name).write_text("1\t2\tOwl")
    assert read_user_labels(tmp_path)["filename"].tolist() == ["b", "site/a"]
    (tmp_path / "site/a.jams").write_text(jams({"time": 1.1, "duration": 1, "value": "Owl"}))
    with pytest.raises(InputError, match="same events twice"):
        read_user_labels(tmp_path)


def test_durations(read):
    assert read("Lengths\nFile;Duration (s)\na.wav;2,5\na.wav;2,5", reader=read_durations) == {"a.wav": 2.5}
    with pytest.raises(InputError, match=r"line 3: .* already has a duration of 2"):
        read("filename,duration\na.wav,2\na.wav,3", reader=read_durations)
    with pytest.raises(InputError, match="needs a header"):
        read(CLEAN, reader=read_durations)


def test_real_files_read_as_crowsetta_reads_them(test_data):
    from crowsetta.formats.bbox import AudBBox, Raven

    folder = test_data / "annotations"
    for theirs in (
        AudBBox.from_file(folder / "audacity-with-frequencies.txt"),
        Raven.from_file(folder / "raven_with_Annotation_col.txt"),
        Raven.from_file(folder / "Recording_1_Segment_02.Table.1.selections.txt", annot_col="Species"),
    ):
        ours = read_user_labels(theirs.annot_path).drop(columns="filename").to_numpy().tolist()
        assert ours == [pytest.approx([box.onset, box.offset, box.label]) for box in theirs.to_bbox()]


@pytest.mark.parametrize(
    ("name", "recordings", "events"),
    [("validation", 1168, 4236), ("public", 692, 2765), ("weak", 1578, 0), ("unlabel_in_domain", 14412, 0)],
)
def test_deseds_lists(test_data, name, recordings, events):
    labels = read_user_labels(test_data / f"desed/metadata/{name}.tsv")
    assert (labels["filename"].nunique(), len(timed_events(labels))) == (recordings, events)
