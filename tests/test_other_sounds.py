"""Sounds of no class: what other/ is taken as, how it is held out, and the scenes that are made with it."""

import re
import shutil
from collections import Counter, defaultdict

import numpy as np
import pytest
from folders import HEADER, corpus_of, make, survey
from made_results import plan_with
from soundbanks import RATE, make_soundbank, noise, save, tone

from mrsed.autotrain.held_out import false_alarms, report_on
from mrsed.cli.train_report import Progress, scored
from mrsed.core.audio import read_audio
from mrsed.core.events import BARE_SCENE, OTHER, STRANGER_SCENE, are_scenes, label_table, read_labels
from mrsed.core.manifest import clip_table, read_clips
from mrsed.corpora.folder.recording import Kind, Side
from mrsed.corpora.folder.soundbank import write_soundbank
from mrsed.corpora.settings import CorpusSettings
from mrsed.corpora.synthesis import others
from mrsed.corpora.synthesis.scene import read_scene
from mrsed.corpora.synthesis.settings import SoundbankCorpus
from mrsed.corpora.synthesis.soundbank import read_index, write_index
from mrsed.decoding.settings import decoder_settings
from mrsed.errors import InputError
from mrsed.workflow.follow import News
from mrsed.workflow.steps.soundbank import index_others, index_soundbank, list_sounds, synthesise

PETS = [f"{pet}/{take}.wav" for pet in ("cat", "dog") for take in "abc"]
OTHER_HERTZ = 3000


def add_others(folder, kinds=("door", "fan", "tap", "wind"), takes=2):
    for number, kind in enumerate(kinds):
        for take in range(takes):
            save(
                folder / kind / f"{kind}-{take}.wav", np.pad(tone(OTHER_HERTZ, 0.3 + number / 50), 900 + take)
            )
    return folder


def others_of(root, **settings):
    return {each.file: each for each in survey(root, **settings).others()}


@pytest.mark.parametrize(
    ("files", "other", "kind"),
    [
        (PETS, "other/door/old/slam.wav", "door"),
        (PETS, "OTHER/slam.wav", "slam.wav"),
        (["dog/a.wav"], "Other/dog/yawn.wav", "dog"),
        (["dog_1.wav", "cat_1.wav"], "other/train/a.wav", "train"),
        ([f"train/{file}" for file in PETS] + ["test/dog/z.wav"], "train/other/door/a.wav", "door"),
        (["foreground/other/a.wav", "background/other/b.wav"], "other/background/c.wav", "background"),
    ],
)
def test_other_is_never_a_class(tmp_path, files, other, kind):
    classes = survey(make(tmp_path / "without", *files)).classes
    save(tmp_path / "with" / other, noise(1))
    found = survey(make(tmp_path / "with", *files))
    assert found.classes == classes
    assert [(each.file, each.kind, each.other_kind.split("/")[-1]) for each in found.others()] == [
        (other, Kind.OTHER, kind)
    ]
    assert any("is taken as sounds to ignore" in note for note in found.notes)


@pytest.mark.parametrize("seed", range(3))
def test_folds_hold_out_whole_kinds_and_move_no_sound_of_a_class(tmp_path, seed):
    before = survey(make(tmp_path, *PETS), folds=3, seed=seed).recordings
    add_others(tmp_path / "other")
    after = survey(tmp_path, folds=3, seed=seed)
    assert after.of_kind(Kind.SOUND) == before
    places = {(each.other_kind, each.fold) for each in after.others()}
    assert len(places) == 4
    assert {fold for _, fold in places} == {1, 2, 3}
    held = [each.other_kind for each in survey(tmp_path, seed=seed).others() if each.is_held_out]
    assert list(Counter(held).values()) == [2]


def test_with_few_kinds_source_recordings_are_held_out(tmp_path):
    make(tmp_path, *PETS)
    for number, name in enumerate(f"{source}_{piece}" for source in "xyz" for piece in "01"):
        save(tmp_path / f"other/door/{name}.wav", noise(0.2, number))
    places = {(file[-7], each.fold) for file, each in others_of(tmp_path, folds=3).items()}
    assert sorted(fold for _, fold in places) == [1, 2, 3]


@pytest.mark.parametrize(("times", "split"), [("0.1\t0.3", "strong"), ("\t", "weak")])
def test_with_nothing_to_mix_they_are_recordings_with_no_events(tmp_path, times, split):
    rows = "".join(f"{name}.wav\t{times}\towl\n" for name in "abc")
    add_others(make(tmp_path, "a.wav", "b.wav", "c.wav", labels__tsv=HEADER + rows) / "other")
    found = survey(tmp_path, folds=3)
    assert not found.has_scenes("strong")
    assert len(found.others()) == 8
    for each in found.others():
        assert each.is_in(split)
        assert each.is_in("validation")
        assert each.label_rows(split, ["owl"]) == [(each.file, None, None, "")]


def test_a_tests_other_sounds_are_never_trained_on(tmp_path):
    make(tmp_path, *(f"train/{file}" for file in PETS), "test/dog/z.wav")
    add_others(tmp_path / "other/train", ["door"], 1)
    add_others(tmp_path / "other/test", ["fan"], 1)
    found = {each.other_kind: each.side for each in survey(tmp_path).others()}
    assert found == {"door": Side.TRAINING, "fan": Side.TEST}


def test_only_the_times_of_a_known_class_overrule_the_folder(tmp_path):
    rows = "a.wav\t0\t0.2\towl\nother/b.wav\t0\t0.5\tOther\nother/c.wav\t0\t0.1\tdoor\n"
    rows += "other/d.wav\t0\t0.2\towl\n"
    make(tmp_path, "a.wav", "other/b.wav", "other/c.wav", "other/d.wav", labels__tsv=HEADER + rows)
    assert survey(tmp_path).classes == ["owl"]
    assert set(others_of(tmp_path)) == {"other/b.wav", "other/c.wav"}
    make(tmp_path, labels__tsv=HEADER + rows + "a.wav\t0.3\t0.4\tOther\n")
    assert any(note.startswith("Other is a class") for note in survey(tmp_path).notes)
    assert set(others_of(tmp_path)) == {"other/b.wav", "other/c.wav"}
    make(tmp_path, labels__tsv=HEADER + rows.replace("0\t0.1\tdoor", "\t\towl"))
    with pytest.raises(InputError, match=r"other/c\.wav: is tagged owl"):
        survey(tmp_path)


@pytest.mark.parametrize(
    ("copy", "message"),
    [
        ("other/door/bark.wav", r"other/door/bark\.wav: is the same as dog/a\.wav"),
        ("dog/other/bark.wav", "folder of a class.*\n  dog/other/"),
        ("foreground/[other]/bark.wav", "not a possible class"),
    ],
)
def test_what_could_be_a_class_too_is_refused(tmp_path, copy, message):
    make(tmp_path, *PETS)
    save(tmp_path / copy, noise(1))
    if "door" in copy:
        shutil.copy(tmp_path / "dog/a.wav", tmp_path / copy)
    with pytest.raises(InputError, match=message):
        survey(tmp_path)


def test_a_long_file_is_sampled_from_end_to_end(tmp_path, monkeypatch):
    monkeypatch.setattr(others, "MOST_SECONDS", 4)
    seconds = [tone(100 * n, 1) * (n != 7) for n in range(1, 11)]  # the silent one gives no piece
    file = others.OtherFile(save(tmp_path / "long.wav", np.concatenate(seconds)), 10, "traffic")
    pieces = others.write_others([file], CorpusSettings(clip_seconds=1), tmp_path / "bank")
    spectra = (np.abs(np.fft.rfft(read_audio(each.file(tmp_path), RATE), RATE)) for each in pieces)
    assert [each.argmax() for each in spectra] == [100, 400, 1000]


def made(settings, indexes, folder):
    """Each scene's name, fold and labels, with the files that it is mixed from."""
    synthesise(settings, indexes, folder / "scenes", folder / "clips.tsv", folder / "labels.tsv")
    clips, labels = read_clips(folder / "clips.tsv"), read_labels(folder / "labels.tsv")
    scenes = [read_scene(folder / "scenes" / name.replace(".wav", ".jams")) for name in clips["filename"]]
    return clips.assign(events=[scene.events for scene in scenes]), labels


def holds_an_other_sound(path):
    spectrum = np.abs(np.fft.rfft(read_audio(path, RATE), RATE))
    return spectrum[OTHER_HERTZ - 5 : OTHER_HERTZ + 5].max() > 8 * np.median(spectrum[2500:3500])


@pytest.mark.parametrize("backgrounds", [0, 2, 3])
def test_every_scene_keeps_to_its_fold_and_never_labels_an_other_sound(tmp_path, backgrounds):
    data = make_soundbank(tmp_path / "data")
    for path in sorted(data.glob("background/*/*"))[backgrounds:]:
        path.unlink()
    add_others(data / "other")
    counts = {"strong": 30, "validation": 6, "strangers": 8, "bare": 3}
    corpus = corpus_of(data, folds=3, clip_seconds=1, clips=counts, scenes={"others": 1, "snr_db": [20, 20]})
    sounds = write_soundbank(
        survey(data, folds=3), ["strong", "validation"], corpus, bank := tmp_path / "bank"
    )
    write_index(index := tmp_path / "sounds.tsv", sounds)
    folds = {str(sound.file(bank)): sound.fold for sound in sounds}
    heard = defaultdict(list)
    for split in ("strong", "validation"):
        clips, labels = made(corpus.of_scenes(split, str(bank)), [index], tmp_path / split)
        assert set(labels["event_label"]) - {""} == {"Cat", "Dog"}
        for clip in clips.itertuples():
            unheard_elsewhere = {folds[str(event.source_file)] for event in clip.events}
            assert unheard_elsewhere - ({0} if split == "strong" else set()) == {clip.fold}
            placed = [event.source_file for event in clip.events if event.label == OTHER]
            assert holds_an_other_sound(tmp_path / clip.path) == bool(placed)
            heard[clip.filename.partition("_")[0]].append(placed)
    assert np.mean(list(map(len, heard["strong"]))) == pytest.approx(1, abs=0.5)
    assert (heard["validation"], heard["bare-scene"]) == ([[]] * 6, [[]] * 3)
    assert len({file for [file] in heard["stranger-scene"]}) == 8
    assert (
        labels[are_scenes(labels["filename"], STRANGER_SCENE, BARE_SCENE)]["event_label"].tolist()
        == [""] * 11
    )

    list_sounds(str(bank), [index], tmp_path / "clips.tsv", tmp_path / "labels.tsv")
    listed = read_clips(tmp_path / "clips.tsv")[read_labels(tmp_path / "labels.tsv")["event_label"] == OTHER]
    assert (len(listed), set(listed["fold"])) == (8, {1, 2, 3})
    assert listed["duration"].max() < 0.37  # without their silence


def test_a_soundbanks_other_sounds_change_none_of_its_scored_scenes(tmp_path):
    bank, index = make_soundbank(tmp_path / "bank"), tmp_path / "sounds.tsv"
    stated = {"kind": "soundbank", "title": "", "soundbank": str(bank), "clip_seconds": 1}
    plain = SoundbankCorpus(**stated, clips={"validation": 5})
    index_soundbank(plain.of_index(), index, tmp_path / "classes.json")
    before, _ = made(plain.of_split("validation"), [index], tmp_path / "before")

    add_others(bank / "other")
    corpus = SoundbankCorpus(**stated, clips={"validation": 5, "strangers": 4}, scenes={"others": 2})
    index_soundbank(corpus.of_index(), index, tmp_path / "classes.json")
    index_others(corpus.of_others(str(bank / "other"), False), tmp_path / "other", tmp_path / "other.tsv")
    after, _ = made(corpus.of_split("validation"), [index, tmp_path / "other.tsv"], tmp_path / "after")
    assert [(tmp_path / path).read_bytes() for path in before["path"]] == [
        (tmp_path / path).read_bytes() for path in after["path"][:5]
    ]
    held = [sound for sound in read_index(tmp_path / "other.tsv") if sound.held_out]
    assert len({sound.folder for sound in held}) == 1
    assert Counter(str(events[1].source_file) for events in after["events"][5:]) == {
        sound.path: 2 for sound in held
    }


@pytest.mark.parametrize("seed", range(5))
def test_false_alarms_are_the_detections_that_overlap_no_event_of_their_class(seed):
    random = np.random.default_rng(seed)

    def drawn(count):
        onsets = random.integers(0, 50, count)
        return [
            (random.choice(["a", "b"]), t, t + random.integers(1, 9), random.choice(["x", "y"]))
            for t in onsets
        ]

    truth, found = drawn(12), drawn(30)
    alarms = Counter(
        label
        for name, onset, offset, label in found
        if not any((n, c) == (name, label) and t0 < offset and onset < t1 for n, t0, t1, c in truth)
    )
    clips = clip_table([("a", "", 60), ("b", "", 60)])
    rates = false_alarms(label_table(truth), label_table(found), clips, ["x", "y"], 0.2)
    assert rates == pytest.approx({name: 30 * alarms[name] for name in "xy"})


def test_the_report_keeps_ordinary_stranger_and_bare_scenes_apart(tmp_path):
    found = survey(make(tmp_path, "tag.wav", "no.wav", tags__csv="file,label\ntag,hum\nno,drum\n"))
    eventless = ["s/stranger-scene_0.wav", "s/stranger-scene_1.wav", "s/bare-scene_0.wav"]
    own = [row for each in found.recordings for row in each.label_rows("validation", found.classes)]
    rows = [
        ("day", 1, 1, "drum"),
        ("day", 900, 1800, "[unsure]"),
        *((name, None, None, "") for name in eventless),
    ]
    clips = clip_table([("day", "", 1800), *((name, "", 900) for name in ["tag.wav", "no.wav", *eventless])])
    right = [("day", 1.1, 1.2, "drum"), ("tag.wav", 0, 1, "hum")]
    wrong = [(name, 5, 6, "drum") for name in ["day", "tag.wav", eventless[0], eventless[2]]]
    events = label_table([*right, *wrong, ("day", 1000, 1001, "drum")]).assign(confidence=0.9)
    tuning = decoder_settings({})
    report = report_on(found.recordings, clips, label_table(rows + own), events, found.classes, tuning)
    assert report.scores["drum"].counts.sum(axis=1).tolist() == [1, 2, 1]
    text = scored(found, {"validation": report}, tuning)
    assert re.search(r"(?m)^drum .* 4\.0\nhum .* 0\.0\nall .* 4\.0$", text)
    assert "Other sounds reported: 50 % (1 of 2 " in text
    assert "backgrounds alone: 4.0 an hour" in text
    assert "in other/" not in text
    assert "in other/" in scored(found, {"validation": report._replace(strangers=[])}, tuning)


@pytest.mark.parametrize("tune", [[], ["threshold"]])
def test_only_a_tuned_decoder_is_announced(capsys, tune):
    Progress({}, decoder_settings({"tune": tune})).show(News("started", "fit_decoder", {}, [], ""))
    assert ("Fitting the decoder" in capsys.readouterr().err) == bool(tune)


def test_progress_says_which_models_have_the_encoder(capsys):
    trainings = {name: plan_with().training(name, "BS", 1, 1) for name in ("paper", "pretrained-desed")}
    progress = Progress(trainings, decoder_settings({}))
    for name in reversed(trainings):
        progress.show(News("said", "train", {"model": name}, [], "Epoch 1"))
    assert capsys.readouterr().err == "  Model 1 of 2, with the encoder: Epoch 1\n  Model 2 of 2: Epoch 1\n"
