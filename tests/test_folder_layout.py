"""What each file of a user's folder is taken as."""

import json

import pytest
from folders import HEADER, make, survey
from soundbanks import event

from mrsed.core.events import label_table
from mrsed.core.outputs import own_output
from mrsed.corpora.checks import within_audio
from mrsed.corpora.folder.recording import Event, Kind, Side
from mrsed.errors import InputError


def taken_as(root):
    return {each.file: (each.kind, *sorted(each.classes)) for each in survey(root).recordings}


def events(root):
    return {each.file: each.events for each in survey(root).recordings}


def rows(root, split):
    found = survey(root, validation_share=0)
    labels = label_table(
        row for each in found.of_split(split) for row in each.label_rows(split, found.classes)
    )
    labels = within_audio(labels, dict.fromkeys(labels["filename"], 0.5))
    return list(labels.astype(object).where(labels.notna(), None).itertuples(index=False, name=None))


def sides(root):
    return {each.file: each.side for each in survey(root, folds=3).recordings}


def test_a_mix_of_everything(tmp_path):
    expected = {
        "bank/foreground/Dog_nOff/a.wav": (Kind.SOUND, "Dog"),
        "bank/Background/room/b.flac": (Kind.BACKGROUND,),
        "owl/c.wav": (Kind.SOUND, "owl"),
        "field/day.wav": (Kind.TIMED, "owl"),
        "quiet.wav": (Kind.TIMED,),
        "clips/1.wav": (Kind.TAGGED, "1", "NA"),
        "more/night.wav": (Kind.UNLABELLED,),
    }
    make(tmp_path, *expected, quiet__txt="", tags__csv='filename,tags\n1.wav,"NA,1"\n')
    (tmp_path / "field/day.txt").write_text("0.1\t0.3\towl\n")
    (tmp_path / "field/loop").symlink_to(tmp_path)
    assert taken_as(tmp_path) == expected


@pytest.mark.parametrize(
    "files",
    [
        ["dog/a.wav", "cat/b.wav", "background/c.wav"],
        ["audio/train/dog/big/a.wav", "audio/train/cat/b.wav", "_background_noise_/c.wav"],
        ["export/v2/dog/a.wav", "export/v2/cat/b.caf", "export/background/c.wav"],
        ["dog_1.wav", "cat (2).wav", "background-01.wav"],
    ],
)
def test_classes_from_folders_or_names(tmp_path, files):
    make(tmp_path, *files, "unlabelled/d.wav", "$RECYCLE.BIN/e.wav")
    kinds = [(Kind.SOUND, "dog"), (Kind.SOUND, "cat"), (Kind.BACKGROUND,), (Kind.UNLABELLED,)]
    assert taken_as(tmp_path) == dict(zip([*files, "unlabelled/d.wav"], kinds, strict=True))
    assert "taken as an isolated sound" in survey(tmp_path).notes[-1]


@pytest.mark.parametrize(
    ("files", "seconds"),
    [(["rec_1.wav", "rec_2.wav"], 1), (["audio/a.wav"], 1), (["north/a.wav", "south/b.wav"], 31)],
)
def test_unlabelled_audio_alone_is_refused(tmp_path, files, seconds):
    with pytest.raises(InputError, match="nothing says what is in it"):
        survey(make(tmp_path, *files, seconds=seconds))


def test_other_text_is_named_and_skipped(tmp_path):
    texts = {
        "README__txt": "Recorded 2020 2021 in the garden.\nThe label is in the file name.\n",
        "meta__csv": "filename,site,gain\na.wav,north,3\n",
        "list__csv": "filename\na.wav\nb.wav\n",
        "empty__txt": "",
    }
    make(tmp_path, "a.wav", "b.wav", a__txt="0.1\t0.2\tdog\n", **texts)
    (tmp_path / "LICENCE.txt").write_bytes("© Müller".encode("latin-1"))
    assert taken_as(tmp_path) == {"a.wav": (Kind.TIMED, "dog"), "b.wav": (Kind.UNLABELLED,)}
    notes = "\n".join(survey(tmp_path).notes)
    assert all(name.replace("__", ".") in notes for name in [*texts, "LICENCE__txt"])


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ({"labels__tsv": HEADER + "a.wav\t0.3\t0.1\tdog\n"}, r"labels.tsv, line 2: offset"),
        ({"a__txt": "0.1\t0.2\tdog\n0.3\tlate\tdog\n"}, r"a.txt, line 2"),
        ({"labels__tsv": HEADER + "aa.wav\t0.1\t0.3\tdog\n"}, r"'aa.wav' matches no recording.*'a.wav'"),
        ({"a__txt": "0.1\t0.2\tdog\n", "a__csv": "0.1,0.4,dog\n"}, "both have 'dog'"),
        ({"Annotation__xml": "<Annotation></Annotation>"}, "Annotation.xml.*save the labels"),
        ({"a__txt": "0.1\t0.2\tdog\n", "test__txt": "a.wav\nb.wav\n"}, "none is left to train on"),
        ({"a__txt": "dog\t0.1\t0.2\n"}, "a.txt: begins with neither"),
        ({"labels__csv": "Datei,Art\na.wav,dog\n"}, "labels.csv: begins with neither"),
        ({"meta__csv": "file,primary_label\na.wav,dog\n"}, "meta.csv, line 1: has no event_label"),
        ({"found__csv": "file,onset,offset,label,confidence\na,0.1,0.2,dog,0.9\n"}, "a detector's guesses"),
        ({"all__csv": "file,label,split\na,dog,train\nb,cat,holdout\n"}, "'holdout' is not train"),
        ({"tags__csv": "file,label\na,dog\nb,dog\n"}, "every clip has the same tags"),
    ],
)
def test_faulty_labels_are_named(tmp_path, texts, message):
    with pytest.raises(InputError, match=message):
        survey(make(tmp_path, "a.wav", "b.wav", **texts))


def test_labels_of_absent_files_are_named_and_skipped(tmp_path):
    make(tmp_path, "a.wav", labels__tsv=HEADER + "a.wav\t0.1\t0.2\tdog\ngone.wav\t0\t1\tcat\n")
    assert survey(tmp_path).classes == ["dog"]
    assert "gone.wav" in survey(tmp_path).notes[0]


def test_label_files_find_the_nearest_recording(tmp_path):
    make(tmp_path, "audio/north/day.wav", "audio/south/day.wav")
    (tmp_path / "labels/north").mkdir(parents=True)
    (tmp_path / "labels/north/day.txt").write_text("0.1\t0.2\tdog\n")
    (tmp_path / "audio/south/events.tsv").write_text(HEADER + "day.wav\t0.3\t0.4\tcat\n")
    assert list(events(tmp_path).values()) == [(Event(0.1, 0.2, "dog"),), (Event(0.3, 0.4, "cat"),)]


def test_the_only_recording_takes_the_only_labels_of_any_name(tmp_path):
    make(tmp_path, "a.wav", Labels__txt="0.1\t0.2\tdog\n")
    assert events(tmp_path) == {"a.wav": (Event(0.1, 0.2, "dog"),)}
    with pytest.raises(InputError, match="matches no recording"):
        survey(make(tmp_path, b__txt="0.3\t0.4\tcat\n"))


def test_a_table_beside_its_recording_may_have_an_old_path(tmp_path):
    make(
        tmp_path, "n/a.wav", "s/a.wav", **{"n/a__csv": "path,start,end,label\nE:\\CARD\\a.wav,0.1,0.2,dog\n"}
    )
    assert events(tmp_path) == {"n/a.wav": (Event(0.1, 0.2, "dog"),), "s/a.wav": ()}


def test_a_class_without_times_is_not_learnt_as_absent(tmp_path):
    make(tmp_path, "a.wav", "b.wav", labels__tsv=HEADER + "a\t0.1\t0.2\tdog\na\t\t\tcat\nb\n")
    assert rows(tmp_path, "strong") == [
        ("a.wav", 0.1, 0.2, "dog"),
        ("a.wav", 0, 0.5, "[unsure] cat"),
        ("b.wav", None, None, ""),
    ]
    assert rows(tmp_path, "weak") == [("a.wav", None, None, "cat"), ("a.wav", None, None, "dog")]


def test_spellings_of_a_class_are_merged_but_single_letters_are_not(tmp_path):
    rows = "".join(f"0.{n}\t0.{n + 1}\t{name}\n" for n, name in enumerate(["DOG", "a", "A"]))
    make(tmp_path, "foreground/Dog/1.wav", "foreground/Dog/2.wav", "x.wav", x__txt=rows)
    assert survey(tmp_path).classes == ["A", "Dog", "a"]
    assert events(tmp_path)["x.wav"][0].label == "Dog"


def test_backgrounds_with_nothing_to_mix_are_examples_of_no_class(tmp_path):
    make(tmp_path, "a.wav", "background/b.wav", tags__csv="file,label\na,dog\n")
    assert taken_as(tmp_path) == {"a.wav": (Kind.TAGGED, "dog"), "background/b.wav": (Kind.TAGGED,)}


def test_what_was_not_reviewed_is_passed_on_and_is_no_class(tmp_path):
    make(tmp_path, "a.wav", a__txt="0\t0.3\t[reviewed]\n0.1\t0.2\towl\n")
    assert rows(tmp_path, "strong") == [("a.wav", 0.1, 0.2, "owl"), ("a.wav", 0.3, 0.5, "[unsure]")]
    assert survey(tmp_path).classes == ["owl"]


def test_unchecked_detections_are_not_truth(tmp_path):
    found = HEADER.replace("\n", "\tconfidence\n") + "b.wav\t0.100\t0.200\tcat\t0.900\n"
    make(tmp_path, "a.wav", "b.wav", a__txt="0.1\t0.2\tdog\n", found__tsv=found)
    assert taken_as(tmp_path)["b.wav"] == (Kind.UNLABELLED,)
    assert any("unchecked detections" in note and "found.tsv" in note for note in survey(tmp_path).notes)


def test_clips_of_detections_are_not_truth_either(tmp_path):
    make(tmp_path, "a.wav", a__txt="0.1\t0.2\tdog\n")
    with own_output(tmp_path / "clips/dog/b.wav"):
        make(tmp_path, "clips/dog/b.wav")
    assert taken_as(tmp_path)["clips/dog/b.wav"] == (Kind.UNLABELLED,)


def test_an_index_may_spell_accents_in_another_way(tmp_path):
    index = "path\tsource_id\ndog/cafe\u0301.wav\tmonday\ndog/b.wav\tMonday.\n"
    make(tmp_path, "dog/caf\u00e9.wav", "dog/b.wav", index__tsv=index)
    assert {each.source for each in survey(tmp_path).recordings} == {"monday"}


def test_a_folders_name_makes_no_sound_of_a_neighbour_of_labelled_files_or_of_a_long_file(tmp_path):
    make(tmp_path, "Owl/a.wav", "Owl/b.wav", "cuts/owl/c.wav", **{"Owl/a__txt": "0.1\t0.2\tOwl\n"})
    make(tmp_path, "cuts/owl/night.wav", seconds=31)
    assert [kind for kind, *_ in taken_as(tmp_path).values()] == [
        Kind.TIMED,
        Kind.UNLABELLED,
        Kind.SOUND,
        Kind.UNLABELLED,
    ]


def test_times_overrule_a_place_and_a_tag_may_not_contradict_it(tmp_path):
    make(tmp_path, "foreground/owl/a.wav", "background/b.wav", tags__csv="file,label\nb,owl\n")
    with pytest.raises(InputError, match=r"background/b.wav: is tagged owl"):
        survey(tmp_path)
    make(tmp_path, **{"background/b__txt": "0.1\t0.2\towl\n"})
    assert taken_as(tmp_path)["background/b.wav"] == (Kind.TIMED, "owl")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ("may/owl/a.wav may/wren/b.wav june/owl/c.wav", "either level"),
        ("export/owl/a.wav export/wren/b.wav misc/c.wav", "either level"),
        (
            "train/owl/a.wav train/wren/b.wav final_test/fox/c.wav",
            "final_test: lies beside a training folder",
        ),
    ],
)
def test_folders_that_can_be_read_in_two_ways_are_refused(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        survey(make(tmp_path, *files.split()))


@pytest.mark.parametrize(
    "path", ["{side}/{name}", "{name}/{side}", "foreground/{side}/{name}", "{side}_set/foreground/{name}"]
)
def test_given_sides_at_any_depth_with_a_class_named_train(tmp_path, path):
    places = {
        f"{path}/a.wav".format(side=side, name=name): (side, name)
        for side in ("training", "validation", "test")
        for name in ("dog", "train" if path.endswith("{name}") else "cat")
    }
    found = survey(make(tmp_path, *places), folds=3).recordings
    assert {each.file: (each.side, *each.classes) for each in found} == places
    assert not any(each.fold for each in found)


@pytest.mark.parametrize(
    "texts",
    [
        {"train__csv": "file,label\na,dog\nb,cat\n", "test_labels__csv": "file,label\nc,dog\n"},
        {"all__csv": "file,label,split\na,dog,train\nb,cat,train\nc,dog,test\n"},
        {"all__csv": "audio,label,split\na.wav,dog,train\nb.wav,cat,train\nc.wav,dog,test\n"},
        {"all__csv": "file,label\na,dog\nb,cat\nc,dog\n", "testing_list__txt": "c.wav\n"},
    ],
)
def test_tables_give_sides_too(tmp_path, texts):
    assert list(sides(make(tmp_path, "a.wav", "b.wav", "c.wav", **texts)).values()) == [
        "training",
        "training",
        "test",
    ]


def test_the_labels_of_a_test_do_not_decide_which_folders_are_classes(tmp_path):
    make(tmp_path, "owl/a.wav", "wren/b.wav", "test/c.wav", **{"test/c__txt": "0.1\t0.2\towl\n"})
    assert survey(tmp_path).classes == ["owl", "wren"]


def test_the_layout_of_urban_sed(tmp_path):
    for side in ("train", "validate", "test"):
        make(
            tmp_path,
            f"audio/{side}/soundscape_{side}_uniform0.wav",
            FREESOUNDCREDITS__txt="100032 by nfrae\n",
        )
        (path := tmp_path / f"annotations/{side}/soundscape_{side}_uniform0.txt").parent.mkdir(parents=True)
        path.write_text("0.123457\t0.323457\tdog_bark\n")
        seen = [(0, 10, "background/noise/a.wav"), (0.12345678, 0.2, "foreground/dog_bark/a.wav")]
        data = [
            {"time": time, "duration": length, "value": event(source, time, length)}
            for time, length, source in seen
        ]
        path.with_suffix(".jams").write_text(
            json.dumps({"annotations": [{"namespace": "sound_event", "data": data}]})
        )
    assert set(sides(tmp_path).values()) == set(Side)
    for split, side in {"strong": "train", "validation": "validate", "evaluation": "test"}.items():
        [(name, *_, label)] = rows(tmp_path, split)
        assert (name.split("/")[1], label) == (side, "dog_bark")


def with_tables(root, *audio, **tables):
    """Each table lies in a folder, with `__` for a slash, and has an owl in one recording."""
    for folder, name in tables.items():
        (path := root / folder.replace("__", "/") / "t.tsv").parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{HEADER}{name}\t0.1\t0.2\t{folder}\n")
    return make(root, *audio)


def test_tables_in_folders_of_annotators_or_months(tmp_path):
    with_tables(tmp_path / "1", "field/a.wav", "field/b.wav", may="a.wav", june="b.wav")
    assert taken_as(tmp_path / "1") == {
        "field/a.wav": (Kind.TIMED, "may"),
        "field/b.wav": (Kind.TIMED, "june"),
    }
    with_tables(tmp_path / "2", "n/x/a.wav", "s/x/a.wav", n__ann="a.wav")
    assert taken_as(tmp_path / "2") == {"n/x/a.wav": (Kind.TIMED, "n__ann"), "s/x/a.wav": (Kind.UNLABELLED,)}


@pytest.mark.parametrize(
    ("audio", "tables"),
    [
        (["south/a.wav", "east/b.wav"], {"north": "a.wav", "east": "b.wav"}),
        (["south/a.wav", "north/b.wav"], {"north": "a.wav"}),
        (["south/a.wav"], {"north": "north/a.wav"}),
        (["south/a.wav", "east/a.wav"], {"ann": "a.wav"}),
        (["field/a.wav"], {"north": "a.wav", "south": "a.wav"}),
    ],
)
def test_a_table_does_not_go_to_another_sites_audio(tmp_path, audio, tables):
    with pytest.raises(InputError, match=r"matches no recording|could be|would both be"):
        survey(with_tables(tmp_path, *audio, **tables))


def test_a_table_of_sides_in_a_folder_of_its_own(tmp_path):
    make(tmp_path, "dog/a.wav", "dog/b.wav", "cat/c.wav")
    (tmp_path / "splits").mkdir()
    (tmp_path / "splits/t.csv").write_text("filename,split\na.wav,train\nb.wav,test\n")
    assert sides(tmp_path)["dog/b.wav"] == Side.TEST


def test_a_source_on_both_sides_is_an_error(tmp_path):
    index = "path\tsource_id\ntrain/dog/a.wav\tmonday\ntest/dog/c.wav\tmonday\n"
    with pytest.raises(InputError, match="both the source 'monday'"):
        survey(make(tmp_path, "train/dog/a.wav", "train/cat/b.wav", "test/dog/c.wav", index__tsv=index))
