import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from soundbanks import make_soundbank, save, tone

from mrsed.core.folders import walk
from mrsed.corpora.synthesis.holdout import hold_out, recordings_by_name, recordings_by_table
from mrsed.corpora.synthesis.settings import SoundbankCorpus, locate
from mrsed.corpora.synthesis.soundbank import Sound, checked_sounds
from mrsed.errors import InputError


def sounds_named(*paths):
    return [Sound(path, *path.split("/")[:2], 1.0) for path in paths]


def test_all_faults_are_named_at_once(tmp_path):
    save(tmp_path / "foreground/Dog/good.wav", tone(500, 0.1))
    save(tmp_path / "foreground/Dog/silent.wav", 0 * tone(500, 0.1))
    save(tmp_path / "foreground/loose.wav", tone(500, 0.1))
    (tmp_path / "foreground/Dog/text.wav").write_text("not audio")
    (tmp_path / "foreground/Dog/link.wav").symlink_to("gone.wav")
    (tmp_path / "foreground/Cat").mkdir()
    (tmp_path / "background").mkdir()
    with pytest.raises(InputError) as raised:
        checked_sounds(tmp_path)
    faults = [line.strip().removeprefix(f"{tmp_path}/") for line in str(raised.value).splitlines()[1:]]
    assert [fault.split(" (")[0] for fault in faults] == [
        "foreground/Cat: holds no sounds",
        "background: holds no sounds",
        "foreground/Dog/link.wav: No such file or directory",
        "foreground/Dog/silent.wav: is silent",
        "foreground/Dog/text.wav: cannot be read as audio",
        "foreground/loose.wav: belongs in the folder of its class",
    ]


def test_a_folder_in_another_layout_is_told_the_right_one(tmp_path):
    with pytest.raises(InputError, match=r"foreground: needs a folder .*\n.*background: no such folder"):
        checked_sounds(tmp_path)


def test_stray_files_are_named_and_skipped(tmp_path, caplog):
    clean = checked_sounds(make_soundbank(tmp_path))
    for stray in [".DS_Store", "README.txt", "Dog/._a.wav", ".git/a.wav", "__MACOSX/Dog/a.wav"]:
        (path := tmp_path / "foreground" / stray).parent.mkdir(parents=True, exist_ok=True)
        path.write_text("stray")
    save(tmp_path / "Owl/a.wav", tone(500, 0.1))
    with caplog.at_level("INFO", "mrsed.corpora"):
        assert checked_sounds(tmp_path) == clean
    assert all(name in caplog.text for name in ["README.txt", "._a.wav", "Owl/a.wav"])


RECORDINGS = st.sets(st.integers(0, 30), min_size=4, max_size=20)


@given(st.tuples(RECORDINGS, RECORDINGS, RECORDINGS), st.floats(0.01, 0.99), st.integers(0, 9))
def test_no_recording_is_on_both_sides_and_every_class_is(groups, share, seed):
    folders = ["foreground/Cat", "foreground/Dog", "background/room"]
    paths = [
        f"{folder}/{recording}_{piece}.wav"
        for folder, group in zip(folders, groups, strict=True)
        for recording in group
        for piece in range(2)
    ]
    sounds = hold_out(recordings_by_name(sounds_named(*paths)), share, seed)
    sides = {(sound.path.split("/")[2].split("_")[0], sound.held_out) for sound in sounds}
    assert len(sides) == len(set.union(*groups))
    assert len({(sound.folder, sound.held_out) for sound in sounds}) == 6


def test_the_share_is_of_each_class():
    folders = {"foreground/Cat": 10, "foreground/Dog": 50, "background/room": 2}
    paths = [f"{folder}/{count}-{n}.wav" for folder, count in folders.items() for n in range(count)]
    sounds = hold_out(recordings_by_name(sounds_named(*paths)), 0.2, 0)
    assert [sound.folder for sound in sounds if sound.held_out] == 2 * ["Cat"] + 10 * ["Dog"] + ["room"]


def test_too_few_recordings_are_named():
    sounds = sounds_named("foreground/Dog/bark_1.wav", "foreground/Dog/bark_2.wav", "background/room/hum.wav")
    with pytest.raises(InputError, match="foreground/Dog: has only bark\n  background: has only hum"):
        hold_out(recordings_by_name(sounds), 0.2, 0)
    assert hold_out(recordings_by_name(sounds), 0, 0) == sounds


@pytest.mark.parametrize(
    "text",
    [
        "path\tsource_id\nbank/foreground/Dog/a b.wav\t007\nbank/background/room/c.wav\tNA\nother.wav\t1\n",
        "\ufeffSource_ID;Path\r\n007;bank\\foreground\\Dog\\a b.wav\r\n;\r\n"
        "NA;./bank/background/room/c.wav\r\n",
        'path, source_id,note\n"bank/foreground/Dog/a b.wav", 007,"a, b"\nbank/background/room/c.wav,NA\n',
    ],
)
def test_a_table_of_recordings_as_people_save_it(tmp_path, text):
    sounds = sounds_named("foreground/Dog/a b.wav", "background/room/c.wav")
    (tmp_path / "table").write_text(text, encoding="utf-8")
    recordings = recordings_by_table(sounds, tmp_path / "bank", tmp_path / "table")
    assert list(recordings.values()) == ["007", "na"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "needs a header"),
        ("file\tid\n", "columns path and source_id"),
        ("path\tsource_id\na.wav\t1\n", r"Dog/a\.wav: has none"),
        ("path\tsource_id\nforeground/Dog/a.wav\t1\nforeground/Dog/a.wav\t2\n", r"Dog/a\.wav: has 1 and 2"),
    ],
)
def test_a_faulty_table_of_recordings(tmp_path, text, message):
    (tmp_path / "table").write_text(text)
    with pytest.raises(InputError, match=message):
        recordings_by_table(sounds_named("foreground/Dog/a.wav"), tmp_path, tmp_path / "table")


def test_paths_expand_home_and_variables(tmp_path, monkeypatch):
    (tmp_path / "a$b").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("BANK", "a$b")
    monkeypatch.delenv("UNSET", raising=False)
    assert locate("~/$BANK") == locate("${HOME}/a$$b") == tmp_path / "a$b"
    with pytest.raises(InputError, match="variable UNSET is not set"):
        locate("$UNSET/train")
    with pytest.raises(InputError, match="absent: no such file or folder"):
        locate("~/absent")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"scenes": {"events": [4, 1]}}, "lower bound comes first"),
        ({"scenes": {"pitch": [-1, 1]}}, "pitch"),
        ({"scenes": {"kind": "cooccurrence"}}, "occurrences"),
        ({"clips": {"train": 1}}, "train"),
        ({"validation_share": 0}, "clips.validation must be 0"),
        ({"sample_rate": 2000}, "sample_rate of 4000"),
    ],
)
def test_impossible_settings(changes, message):
    with pytest.raises(ValidationError, match=message):
        SoundbankCorpus(kind="soundbank", title="", soundbank="bank", **changes)


def test_folders_that_link_to_each_other_are_not_walked_in_circles(tmp_path):
    for name, other in ("ab", "ba"):
        (tmp_path / name).mkdir()
        (tmp_path / name / f"{name}.wav").touch()
        (tmp_path / name / "link").symlink_to(f"../{other}")
    assert walk(tmp_path / "a").files == [tmp_path / "a/a.wav", tmp_path / "a/link/b.wav"]
