import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from mrsed.core.events import label_table, timed_events, write_labels
from mrsed.errors import InputError
from mrsed.labels import sheet
from mrsed.labels.combined import combine
from mrsed.labels.label_file import NotLabelsError
from mrsed.labels.reader import is_label_file, read_durations, read_label_file, read_user_labels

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


def textgrid(*lines):
    return "\n".join(['File type = "ooTextFile"', 'Object class = "TextGrid"', "", *lines, ""])


SAVED_FORMS = {
    "clock times": CLEAN.replace("\t0.5", "\t0:00:00.5").replace("\t12.5", "\t0:12.5"),
    "camel case": CLEAN.replace(HEADER, "FileName\tStartTime\tEndTime\tEventLabel\n"),
    "initials": CLEAN.replace("label\n", "label\tVerified by\n")
    .replace("NA", "NA\tN")
    .replace("water", "water\tAB"),
    "repeated row": CLEAN + CLEAN.splitlines()[1],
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
    "day_annotations.csv": ",name,start_seconds,stop_seconds\n0,Dog,0.5,1.5\n1,1,2,3\n2,p,,\n3,s,nan,0",
    "day.BirdNET.results.txt": "0.5\t1.5\tCanis familiaris, Dog\t0.9000\n2\t3\tUnus, 1\t0.2500\n",
    "day.TextGrid": textgrid(
        *("0", "4", "<exists>", "1", '"IntervalTier"', '"calls"', "0", "4", "3"),
        *("0.5", "1.5", '"Dog"', "1.5", "2", '" " ! a gap of 0.5', "2", "3", '"1"'),
    ),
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


OTHER_TOOLS = {
    "TUT": "n/a.wav\tstreet\t1\t4\tOwl\tmixture\ta001\nn/b.wav\tstreet\t2\t5\tOwl\tmixture\tb001",
    "crowsetta": "label,onset_s,offset_s,notated_path,annot_path,sequence,annotation\n"
    "Owl,1,4,n/a.wav,x.xml,0,0\nOwl,2,5,n/b.wav,x.xml,0,1",
    "BirdNET CSV": "Start (s),End (s),Scientific name,Common name,Confidence,File\n"
    "1,4,Strix,Owl,0.3000,n/a.wav\n2,5,Strix,Owl,0.9000,n/b.wav",
    "BirdNET R": "filepath,start,end,scientific_name,common_name,confidence,lat,lon,week,model\n"
    "n/a.wav,1,4,Strix,Owl,0.3,-1,-1,-1,x\nn/b.wav,2,5,Strix,Owl,0.9,-1,-1,-1,x",
    "BirdNET Kaleidoscope": "INDIR,FOLDER,IN FILE,OFFSET,DURATION,"
    "scientific_name,common_name,confidence,lat\n"
    ",n,a.wav,1,3,Strix,Owl,0.3,-1\n,n,b.wav,2,3,Strix,Owl,0.9,-1",
    "BirdNET Raven": RAVEN + "Common Name\tSpecies Code\tConfidence\tBegin Path\tFile Offset (s)\n"
    "1\tS\t1\t4\tOwl\towl1\t0.3\tn/a.wav\t1\n2\tS\t62\t65\tOwl\towl1\t0.9\tn/b.wav\t2\n"
    "3\tS\t120\t123\tnocall\tnocall\t1.0\tn/c.wav\t0",
    "Raven with no Selection": "Begin Time (s)\tEnd Time (s)\tBegin File\tFile Offset (s)\tSpecies\n"
    "1\t4\tn/a.wav\t1\tOwl\n62\t65\tn/b.wav\t2\tOwl",
}


@pytest.mark.parametrize("tool", OTHER_TOOLS)
def test_other_tools_tables(read, tool):
    file = read(OTHER_TOOLS[tool], reader=read_label_file)
    expected = label_table([("n/a.wav", 1, 4, "Owl"), ("n/b.wav", 2, 5, "Owl")])
    assert_frame_equal(timed_events(combine([file]).labels), expected)
    assert file.detector == ("BirdNET" if "BirdNET" in tool else "")


def test_a_textgrid_reads_as_crowsetta_reads_it():
    import crowsetta

    theirs = crowsetta.example("AVO-maea-basic")
    expected = [(point.number, point.number, point.mark) for point in theirs[0].points]
    expected += [(span.xmin, span.xmax, span.text) for tier in theirs[1:] for span in tier if span.text]
    assert [entry[1:4] for entry in read_label_file(theirs.annot_path).entries] == expected


def test_verdicts_part_events_from_rejected_rows(read):
    rows = "1\tS\t1\t2\tOwl\tyes\n2\tS\t3\t4\tOwl\tNo\n3\tS\t5\t6\tOwl\t\n"
    combined = combine([file := read(RAVEN + "Species\tValid\n" + rows, reader=read_label_file)])
    assert [entry[:4] for entry in file.rejected] == [("day", 3, 4, "Owl")]
    assert timed_events(combined.labels).query("event_label == 'Owl'")["onset"].tolist() == [1]


def test_soft_labels_on_request(read):
    file = read("0\t1\tcar\t0.25\n1\t2\tcar\t1.0\n", reader=read_label_file)
    assert combine([file], soft=True).labels["certainty"].tolist() == [0.25, 1]
    file = read("start,end,label,Conf (%)\n0,1,car,25", reader=read_label_file)
    assert combine([file], soft=True).labels["certainty"].tolist() == [0.25]


def test_a_file_with_no_class_is_not_a_class_among_named_ones(read):
    named, unnamed = read("1\t2\tOwl", "a.txt", read_label_file), read("1\t2\t\n", "b.txt", read_label_file)
    assert combine([unnamed]).labels["event_label"].tolist() == ["event"]
    assert combine([named, unnamed]).labels["event_label"].tolist() == ["Owl", "[unsure]"]


@pytest.mark.parametrize(
    ("name", "content", "is_labels"),
    [
        ("Annotation.xml", "<Sequences><Note><Label>0</Label>", True),
        ("day.eaf", "", True),
        ("day.xlsx", "PK", True),
        ("day.txt", "1\t2\tOwl".encode("utf-16"), True),
        ("day.txt", "1\t2\tOwl".encode("utf-16-le"), True),
        ("notes.txt", "Recorded at dawn.\n2 owls were heard, and a fox.", False),
        ("log.csv", "site,start,end\nnorth,2024-05-01,2024-05-09", False),
        ("sites.csv", "filename,site,height\na.wav,north,2", False),
    ],
)
def test_unreadable_labels_are_told_from_other_files(read, tmp_path, name, content, is_labels):
    with pytest.raises(InputError, match="save" if is_labels else None) as raised:
        read(content, name)
    assert is_label_file(tmp_path / name)
    assert isinstance(raised.value, NotLabelsError) != is_labels


def test_tags_and_names_alone(read):
    tags = [("a.wav", None, None, "Dog"), ("a.wav", None, None, "Cat"), ("b.wav", None, None, "")]
    assert_frame_equal(read("filename\tevent_labels\na.wav\tDog, Cat\nb.wav\n"), label_table(tags))
    assert_frame_equal(read("file,fold,take,tags\na.wav,2,1,Dog;Cat\nb.wav,1,1"), label_table(tags))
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
    "start,end,call_type\n1,2,hoot": "has no event_label column among",
    RAVEN + "Notes\n1\tW\t1\t2\tOwl": "has no event_label column among .*'Notes'",
    "start,until,label\n1,2,Owl": "has no offset column among",
    "0.52\t36\n1.04\t38": "could hold times or classes",
    "a.wav,3\nb.wav,4": "could hold times or classes",
    "von;bis;Art\n1;2;Owl": "line 1: 'von', 'bis', 'Art' are not known",
    RAVEN + "Annotation\tCall\n1\tW\t1\t2\t\tOwl": "has no filled event_label column",
    "start,end,label,Verified\n1,2,Owl,yes\n3,4,Owl,no": "if the column 'Verified' tells true events",
    "start,end,label,Rejected\n1,2,Owl,\n3,4,Owl,1": "if the column 'Rejected' tells true events",
    "path,filename,start,end,label\nn,a.wav,1,2,Owl\ns,a.wav,3,4,Owl": "line 3: .* as its path",
    "file,site,start,end,label\na.wav,n,1,2,Owl\na.wav,s,1,2,Owl": "line 3: 'a.wav' has both 'n' and 's'",
    "start,end,label,correct\n1,2,Owl,Fox": "line 2: correct 'Fox' is not yes, no or empty",
    RAVEN + "File Offset (s)\tSpecies\n1\tW\t61\t62\t1\tOwl": "line 2: .*Begin Path",
    HEADER + "a.wav\t1:75\t2:00\tDog": "onset '1:75' is not",
    textgrid("0 4 <exists> 1", '"IntervalTier" "calls" 0 4 2', '0 1 "Owl"'): "is cut short",
    CLEAN + "Total\t3.5\t16.75": "line 6: is a row of totals",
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
    (tmp_path / "site/a.xlsx").write_text("what a.txt was saved from")
    (tmp_path / "site/a.jams").write_text(jams({"time": 1.0000004, "duration": 1, "value": "Owl"}))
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
