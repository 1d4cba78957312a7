import json
from collections import Counter
from itertools import combinations

import jams
import numpy as np
import pytest
from numpy.random import RandomState
from soundbanks import RATE, make_soundbank, noise, save, tone

from mrsed.core.audio import read_audio
from mrsed.core.events import read_labels
from mrsed.core.files import read_json
from mrsed.core.manifest import read_clips
from mrsed.corpora.settings import SPLITS
from mrsed.corpora.synthesis.clips import make_clips
from mrsed.corpora.synthesis.cooccurrence import CooccurrenceSampler, place
from mrsed.corpora.synthesis.scene import read_scene
from mrsed.corpora.synthesis.settings import CooccurrenceScenes, SoundbankCorpus, UniformScenes
from mrsed.corpora.synthesis.soundbank import Sound, read_index
from mrsed.corpora.synthesis.uniform import UniformSampler
from mrsed.errors import InputError
from mrsed.workflow.steps.soundbank import index_evaluation_soundbank, index_soundbank, synthesise


def foreground(folder, seconds):
    return Sound(f"foreground/{folder}/{seconds}.wav", "foreground", folder, seconds)


def most_at_once(events):
    times = np.arange(0, 10, 0.002)
    return sum((event.onset <= times) & (times < event.offset) for event in events).max()


def lead(proba, max_events, **companions):
    stated = {"max_events": max_events, "classes": list(companions), "probas": list(companions.values())}
    return {"proba": proba, "co-occurences": stated | {"mean_events": 2}}


def cooccurrence(folder, **leads):
    (folder / "occurrences.json").write_text(json.dumps(leads))
    return CooccurrenceScenes(kind="cooccurrence", occurrences=str(folder / "occurrences.json"))


def indexed(bank, out, **changes):
    stated = {"clip_seconds": 2, "clips": dict.fromkeys(SPLITS, 12)} | changes
    corpus = SoundbankCorpus(kind="soundbank", title="", soundbank=str(bank), **stated)
    index_soundbank(corpus.of_index(), out / "sounds.tsv", out / "classes.json")
    return corpus


def synthesised(corpus, out, split):
    clips, labels = out / split / "clips.tsv", out / split / "labels.tsv"
    synthesise(corpus.of_split(split), [out / "sounds.tsv"], out / split / "scenes", clips, labels)
    return read_clips(clips), read_labels(labels)


def test_default_scenes_keep_their_rules():
    sounds = [foreground("Cat", 0.01), *(foreground("Dog", seconds) for seconds in (1, 3, 5, 20))]
    sounds.append(foreground("Frying", 4))
    sampler, random = UniformSampler(UniformScenes(), sounds, 10), RandomState(0)
    scenes = [sampler.events(random) for _ in range(600)]
    events = [event for scene in scenes for event in scene]
    assert {len(scene) for scene in scenes} == {1, 2, 3, 4}
    assert max(map(most_at_once, scenes)) == 2
    assert 9.4 < max(event.onset for event in events) <= 9.5
    assert all(event.offset == pytest.approx(min(10, event.onset + event.sound.duration)) for event in events)
    pairs = [pair for scene in scenes for pair in combinations(sorted(scene, key=lambda e: e.onset), 2)]
    assert 0.5 <= min(b.onset - a.offset for a, b in pairs if a.sound.label == b.sound.label) < 0.6
    first = Counter(scene[0].sound.label for scene in scenes)
    assert list(first.values()) == pytest.approx([200] * 3, abs=35)


@pytest.mark.parametrize(
    ("folder", "seconds", "onsets", "offsets", "source_times"),
    [
        ("Dog", 2, (0, 9.75), (2, 10), (0, 0)),
        ("Frying_nOn", 4, (0, 0), (0.25, 4), (0, 3.75)),
        ("Frying_nOff", 4, (6, 9.75), (10, 10), (0, 0)),
        ("Frying_nOff", 30, (0, 9.75), (10, 10), (0, 0)),
        ("Frying_nOn_nOff", 14, (0, 0), (10, 10), (0, 4)),
    ],
)
def test_deseds_placement(folder, seconds, onsets, offsets, source_times):
    random = RandomState(0)
    placed = [place(foreground(folder, seconds), 10, random) for _ in range(1000)]
    drawn = np.array([(event.onset, event.offset, event.source_time) for event in placed])
    assert np.c_[drawn.min(0), drawn.max(0)] == pytest.approx(
        np.array([onsets, offsets, source_times]), abs=0.05
    )


def test_cooccurrence_follows_its_file(tmp_path):
    scenes = cooccurrence(tmp_path, Cat=lead(0.75, 3, Cat=0.2, Dog=0.8), Dog=lead(0.25, 1))
    sampler = CooccurrenceSampler(scenes, [foreground("Cat", 0.01), foreground("Dog", 0.01)], 10)
    random = RandomState(0)
    drawn = [[event.sound.label for event in sampler.events(random)] for _ in range(2000)]
    shares = {key: count / 2000 for key, count in Counter((scene[0], len(scene)) for scene in drawn).items()}
    assert shares == pytest.approx(
        dict.fromkeys([("Cat", 1), ("Cat", 2), ("Cat", 3), ("Dog", 1)], 0.25), abs=0.03
    )
    assert np.mean([name == "Dog" for scene in drawn for name in scene[1:]]) == pytest.approx(0.8, abs=0.03)


def test_crowded_scenes_are_drawn_again(tmp_path):
    sampler = CooccurrenceSampler(cooccurrence(tmp_path, Dog=lead(1, 14, Dog=1)), [foreground("Dog", 3)], 10)
    random = RandomState(0)
    assert max(most_at_once(sampler.events(random)) for _ in range(100)) == 2


@pytest.mark.parametrize(
    ("leads", "message"),
    [
        ({"Dog": lead(1, 2, Cow=1)}, "soundbank lacks:\n  Cow"),
        ({"Dog": lead(0, 1)}, "no folder has a proba"),
        ({"Dog": lead(1, 2)}, "Dog.co-occurences: probas needs"),
        ({"Dog": {"proba": 1}}, "Dog.co-occurences: Field required"),
    ],
)
def test_a_faulty_file_of_occurrences(tmp_path, leads, message):
    with pytest.raises(InputError, match=message):
        CooccurrenceSampler(cooccurrence(tmp_path, **leads), [foreground("Dog", 1)], 10)


def test_a_cooccurrence_split_has_clean_labels_and_valid_jams(tmp_path):
    bank = make_soundbank(tmp_path / "bank", ["Dog", "Frying_nOff"])
    scenes = cooccurrence(tmp_path, Frying_nOff=lead(1, 5, Dog=1))
    clips, labels = synthesised(indexed(bank, tmp_path, scenes=scenes), tmp_path, "strong")
    assert read_json(tmp_path / "classes.json") == sorted(set(labels["event_label"])) == ["Dog", "Frying"]
    assert len(clips) == 12
    assert labels.query("event_label == 'Frying'")["offset"].tolist() == [2] * 12
    documents = [jams.load(str(path), validate=True) for path in tmp_path.glob("strong/scenes/*.jams")]
    assert max(document.annotations[0].sandbox.scaper["polyphony_max"] for document in documents) == 2


def test_labels_say_what_sounds_when(tmp_path):
    corpus = indexed(make_soundbank(tmp_path / "bank"), tmp_path, scenes={"snr_db": [30, 30]})
    clips, labels = synthesised(corpus, tmp_path, "strong")
    centres = np.arange(0.005, 2, 0.01)
    for clip in clips.itertuples():
        spectra = np.abs(np.fft.rfft(read_audio(tmp_path / clip.path, RATE).reshape(200, 160), 320))
        for name, hertz in [("Cat", 500), ("Dog", 1000)]:
            events = labels[(labels["filename"] == clip.filename) & (labels["event_label"] == name)]
            labelled = sum((e.onset < centres) & (centres < e.offset) for e in events.itertuples())
            heard = spectra[:, hertz // 50] > 2.5
            assert np.count_nonzero(heard != labelled) <= 2 * len(events)


def test_each_split_has_its_kind_of_labels_and_its_own_recordings(tmp_path):
    corpus = indexed(make_soundbank(tmp_path / "bank"), tmp_path)
    labels = {split: synthesised(corpus, tmp_path, split)[1] for split in SPLITS}
    scenes = {split: list(map(read_scene, sorted(tmp_path.glob(f"{split}/*/*.jams")))) for split in SPLITS}
    tags = labels["weak"].groupby("filename")["event_label"].agg(list).tolist()
    assert tags == [sorted({event.label for event in scene.events} - {"room"}) for scene in scenes["weak"]]
    assert labels["weak"]["onset"].isna().all()
    assert labels["unlabelled"]["event_label"].tolist() == [""] * 12
    assert labels["evaluation"].empty
    sources = {split: {e.source_file for scene in scenes[split] for e in scene.events} for split in SPLITS}
    assert len(sources["validation"]) == 3
    assert sources["validation"].isdisjoint(sources["strong"] | sources["weak"] | sources["unlabelled"])
    assert len({path.read_bytes() for path in tmp_path.glob("*/scenes/*.wav")}) == 4 * 12


def test_clips_differ_and_do_not_depend_on_workers(tmp_path):
    bank = make_soundbank(tmp_path / "bank")
    corpus = indexed(
        bank, tmp_path, clip_seconds=0.5, clips={"strong": 60}, scenes={"pitch_semitones": [-2, 2]}
    )
    sounds = read_index(tmp_path / "sounds.tsv")

    def made(settings, workers):
        clips = make_clips(settings, sounds, tmp_path / str(workers), workers)
        return [
            (audio.read_bytes(), audio.with_suffix(".jams").read_text(), labels) for audio, labels, _ in clips
        ]

    alone = made(settings := corpus.of_split("strong"), 1)
    assert len({audio for audio, *_ in alone}) == 60
    assert made(settings, 4) == alone
    assert made(settings.model_copy(update={"clips": 2}), 1) == alone[:2]
    assert made(settings.model_copy(update={"clips": 2, "seed": 1}), 1) != alone[:2]


def test_test_scenes_ignore_the_seed_and_the_scenes():
    stated = {"kind": "soundbank", "title": "", "soundbank": "train", "evaluation_soundbank": "test"}
    settings = SoundbankCorpus(**stated, seed=3, scenes={"events": [9, 9]}).of_split("evaluation")
    assert (settings.soundbank, settings.clips, settings.seed) == ("test", 400, 0)
    assert settings.scenes == UniformScenes()


def test_an_evaluation_class_that_training_lacks_is_refused(tmp_path):
    indexed(make_soundbank(tmp_path / "bank"), tmp_path)
    other = make_soundbank(tmp_path / "other", ["Cat", "dog"])
    with pytest.raises(InputError, match="training soundbank lacks:\n  dog"):
        index_evaluation_soundbank(str(other), tmp_path / "classes.json", tmp_path / "other.tsv")


def test_any_class_name_format_and_depth(tmp_path):
    bank = tmp_path / "my [bank]"
    suffixes = {
        "1": "wav",
        "=1+1": "mp3",
        "NA": "m4a",
        "a *?[b]": "FLAC",
        "background": "ogg",
        "犬 é": "webm",
    }
    for recording in "ab":
        save(bank / f"background/{recording}.m4a", noise(4))
        for name, suffix in suffixes.items():
            save(bank / "foreground" / name / f"day/{recording}.{suffix}", tone(500, 0.2, 48_000), 48_000)
    _, labels = synthesised(indexed(bank, tmp_path, scenes={"events": [8, 8]}), tmp_path, "strong")
    assert read_json(tmp_path / "classes.json") == sorted(set(labels["event_label"])) == list(suffixes)


def test_a_foreground_with_silence_around_it_is_named(tmp_path, caplog):
    save(make_soundbank(tmp_path / "bank") / "foreground/Dog/late.wav", np.pad(tone(500, 0.5), (RATE, 0)))
    indexed(tmp_path / "bank", tmp_path)
    assert "Silence around foreground/Dog/late.wav will be" in caplog.text
