"""Which recordings of a user's folder are held out, and the audio made from them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from folders import make, survey
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter
from soundbanks import RATE, noise, save, tone

from mrsed.core.audio import read_audio
from mrsed.core.events import read_labels
from mrsed.core.manifest import read_clips
from mrsed.corpora.folder.holdout import hold_out, in_folds
from mrsed.corpora.folder.recording import Event, Kind, Recording
from mrsed.corpora.folder.settings import SurveySettings
from mrsed.corpora.folder.soundbank import write_soundbank
from mrsed.corpora.settings import CorpusSettings
from mrsed.corpora.synthesis.trimming import sounding_span
from mrsed.workflow.steps.folder import folder_clips, folder_labels


def held(root):
    return {each.file for each in survey(root).recordings if each.is_held_out}


@given(
    st.lists(st.tuples(st.sampled_from(Kind), st.frozensets(st.sampled_from("abcd")), st.integers(0, 9))),
    st.integers(0, 9),
)
def test_no_source_is_on_both_sides_and_every_class_is_trained_on(files, seed):
    recordings = [
        Recording(str(number), kind, classes, source=str(source))
        for number, (kind, classes, source) in enumerate(files)
        if kind != Kind.UNLABELLED
    ]
    chosen = hold_out(recordings, 0.2, seed)
    trained = [each for each in chosen if not each.is_held_out]
    assert not {each.source for each in trained} & {each.source for each in chosen if each.is_held_out}
    assert {c for each in trained for c in each.classes} == {c for each in chosen for c in each.classes}
    folded = in_folds(recordings, 3, seed)
    assert len({(each.source, each.fold) for each in folded}) == len({each.source for each in folded})
    for fold in (1, 2, 3):
        heard = {(each.kind, name) for each in folded if each.fold != fold for name in each.classes or [""]}
        assert heard == {(each.kind, name) for each in folded for name in each.classes or [""]}


def with_events(*counts):
    return [
        Recording(str(n), Kind.TIMED, frozenset("a"), (Event(0, 1, "a"),) * count, source=str(n))
        for n, count in enumerate(counts)
    ]


@pytest.mark.parametrize("seed", range(5))
def test_folds_and_a_share_are_even_by_events(seed):
    recordings = with_events(60, 55, 50, *range(1, 16))
    folded = in_folds(recordings, 3, seed)
    for fold in (1, 2, 3):
        assert sum(len(each.events) for each in folded if each.fold == fold) == pytest.approx(95, abs=12)
    held = [each for each in hold_out(recordings, 0.2, seed) if each.is_held_out]
    assert sum(len(each.events) for each in held) == pytest.approx(57, abs=25)
    assert in_folds(with_events(163, 10, 10, 10, 11), 3, seed)[0].fold == 0


@pytest.mark.parametrize("colour", [0, 0.99])
def test_a_sound_loses_the_noise_around_it_but_not_its_own_decay(colour):
    hiss = lfilter([1], [1, -colour], noise(2)).astype(np.float32)
    span = sounding_span(hiss / hiss.std() / 30 + np.pad(tone(2000, 0.05), (8000, 23_200)), RATE)
    assert (span.start / RATE, span.stop / RATE) == pytest.approx((0.5, 0.55), abs=0.008)
    for whole in (hiss, hiss * np.geomspace(1, 0.02, len(hiss), dtype=np.float32)):
        assert len(whole[sounding_span(whole, RATE)]) > 0.99 * len(whole)


@pytest.mark.parametrize("hertz", [100, 440, 1000, 3000])
def test_a_steady_tone_stays_whole(hertz):
    for beep in (tone(hertz, 0.2), tone(hertz, 1) + noise(1) / 300):
        assert len(beep[sounding_span(beep, RATE)]) > 0.99 * len(beep)


def test_takes_are_apart_and_a_class_of_one_recording_is_only_trained_on(tmp_path):
    [one] = held(make(tmp_path, "dog_1.wav", "dog_2.wav", "cat_1.wav"))
    assert one.startswith("dog")


def test_pieces_of_one_recording_stay_together(tmp_path):
    first, second = sorted(
        held(make(tmp_path, *(f"foreground/dog/{name}_{n}.wav" for name in "abcde" for n in "01")))
    )
    assert second == first.replace("_0", "_1")


def test_an_index_in_the_parent_gives_sources_and_keeps_unlabelled_audio_out_too(tmp_path):
    sources = {"dog/a.wav": 1, "dog/b.wav": 1, "dog/c.wav": 2, "unlabelled/d.wav": 1, "unlabelled/e.wav": 2}
    rows = "".join(f"data/{file}\t{source}\n" for file, source in sources.items())
    make(tmp_path, *(f"data/{file}" for file in sources), index__tsv="path\tsource_id\n" + rows)
    [source] = {sources[file] for file in held(tmp_path / "data")}
    assert held(tmp_path / "data") == {file for file in sources if sources[file] == source}
    assert [sources[each.file] for each in survey(tmp_path / "data").of_split("unlabelled")] == [3 - source]


def test_real_sounds_share_no_source(test_data):
    index = pd.read_csv(test_data / "realbank/index.tsv", sep="\t", index_col="path")
    recordings = survey(test_data / "realbank/train").recordings
    sides = [[each for each in recordings if each.is_held_out == side] for side in (False, True)]
    trained, heard = ({index["source_id"][f"train/{each.file}"] for each in side} for side in sides)
    assert not trained & heard
    assert [len({name for each in side for name in each.classes}) for side in sides] == [6, 6]


def test_one_long_recording_is_cut_with_its_labels_in_place(tmp_path):
    samples, onsets = np.zeros(round(20.5 * RATE), np.float32), [1, 4.5, 8, 12, 17, 19.4]
    for onset in onsets:
        samples[round(onset * RATE) :][:RATE] = 0.5
    save(tmp_path / "data/day.flac", samples)
    (tmp_path / "data/day.txt").write_text("".join(f"{onset}\t{onset + 1}\tstep\n" for onset in onsets))
    settings, seconds = SurveySettings(path=str(tmp_path / "data"), validation_share=0.2, seed=0), []
    for split in ("strong", "validation"):
        clips, labels = tmp_path / split / "clips.tsv", tmp_path / split / "labels.tsv"
        folder_clips(settings, split, [], tmp_path / split / "parts", clips)
        folder_labels(settings, split, clips, [], labels)
        events = read_labels(labels)
        for name, path, duration in read_clips(clips)[["filename", "path", "duration"]].itertuples(
            index=False
        ):
            expected = np.zeros(round(duration * RATE))
            for _, onset, offset, _ in events[events["filename"] == name].itertuples(index=False):
                expected[round(onset * RATE) : round(offset * RATE)] = 0.5
            np.testing.assert_array_equal(read_audio(Path(path), RATE), expected)
        seconds.append(read_clips(clips)["duration"].sum())
    assert sum(seconds) == 20.5
    assert 4.25 <= seconds[1] <= 5.75
    assert "stretches of day.flac" in survey(tmp_path / "data").caveats()[0]


@pytest.mark.parametrize(
    ("spans", "cut"),
    [
        ([(1, 2), (3, 5)], 5),  # no event is in the way
        ([(1, 2), (4.8, 6)], 4.55),
        ([(4, 5.2), (5.3, 7)], 5.25),
        ([(4, 5.5), (5.5, 7)], 5.5),
        ([(3.5, 5.1), (4.9, 5.6)], 5.85),
        ([(1, 9)], 5),  # no gap is near
    ],
)
def test_a_cut_moves_out_of_an_event_into_a_gap_nearby(tmp_path, spans, cut):
    make(tmp_path, "day.wav", seconds=10, day__txt="".join(f"{a}\t{b}\towl\n" for a, b in spans))
    first, second = survey(tmp_path).recordings
    assert first.part[1] == second.part[0] == pytest.approx(cut)
    assert len(first.events) + len(second.events) == len(spans) + (spans == [(1, 9)])


def test_sounds_lose_their_silence_and_long_ones_are_heard_whole(tmp_path):
    save(tmp_path / "data/beep/padded.wav", np.pad(tone(1000, 0.05), RATE))
    save(tmp_path / "data/fan/long.wav", noise(5))
    sounds = write_soundbank(
        survey(tmp_path / "data"), ["strong"], CorpusSettings(clip_seconds=2), tmp_path / "bank"
    )
    seconds = {
        folder: [soundfile.info(tmp_path / "bank" / s.path).duration for s in sounds if s.folder == folder]
        for folder in ("beep", "fan")
    }
    assert seconds == {"beep": pytest.approx([0.05], abs=1e-3), "fan": pytest.approx([5 / 3] * 3, abs=1e-3)}


def test_generated_noise_stands_in_where_a_side_has_no_background(tmp_path):
    data = make(tmp_path / "data", "dog/a.wav", "dog/b.wav", "background/room.wav")
    sounds = write_soundbank(
        survey(data), ["strong", "validation"], CorpusSettings(clip_seconds=1), tmp_path / "bank"
    )
    sides = {(sound.folder, sound.held_out) for sound in sounds if sound.role == "background"}
    assert sides == {("given", False), ("noise", True)}
