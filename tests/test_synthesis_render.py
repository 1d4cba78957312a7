import tracemalloc

import numpy as np
import pyloudnorm
import pytest
import soundfile
from scipy import signal
from soundbanks import RATE, event, noise, save, tone, write_jams

from mrsed.core.audio import read_audio, read_excerpt
from mrsed.corpora.synthesis.render import Renderer
from mrsed.errors import InputError

loudness = pyloudnorm.Meter(RATE).integrated_loudness


def render(folder, events, **scene):
    return Renderer([folder], RATE).render(write_jams(folder / "scene.jams", events, **scene))


def error_db(samples, expected):
    return 10 * np.log10(np.sum((samples - expected) ** 2) / np.sum(expected**2) + 1e-30)


def strongest_hertz(samples):
    return np.abs(np.fft.rfft(samples, 4 * RATE)).argmax() / 4


def ours_and_scapers(test_data, name):
    jams = test_data / "soundscapes" / f"{name}.jams"
    ours = Renderer([test_data / "realbank/train"], RATE).render(jams)
    return ours, soundfile.read(jams.with_suffix(".flac"))[0]


@pytest.mark.parametrize("name", ["plain-1", "plain-2"])
def test_audio_is_scapers(test_data, name):
    assert error_db(*ours_and_scapers(test_data, name)) < -100


def test_pitched_audio_has_the_spectrum_and_loudness_of_scapers(test_data):
    def levels(samples):  # of 125 Hz bands
        return 10 * np.log10(signal.welch(samples, nperseg=128)[1][1:-4])

    ours, scapers = ours_and_scapers(test_data, "pitched")
    assert loudness(ours) == pytest.approx(loudness(scapers), abs=0.05)
    assert np.abs(levels(ours) - levels(scapers)).mean() < 0.5


@pytest.mark.parametrize(("rate", "channels"), [(16_000, 1), (44_100, 2), (8_000, 6)])
def test_a_tone_has_its_frequency_loudness_and_place(tmp_path, rate, channels):
    save(tmp_path / "foreground/Beep/a.wav", np.tile(tone(1000, 3, rate)[:, None], channels), rate)
    samples = render(tmp_path, [event("foreground/Beep/a.wav", 2, 3, snr=20)])
    sounding = samples[2 * RATE : 5 * RATE]
    assert len(samples) == 10 * RATE
    assert np.count_nonzero(samples) == np.count_nonzero(sounding)
    assert strongest_hertz(sounding) == 1000
    # By the definition of the unit, a sine of 1 kHz measures its RMS level.
    assert 20 * np.log10(sounding.std()) == pytest.approx(-55 + 20, abs=0.1)


@pytest.mark.parametrize("seconds", [0.05, 2])
@pytest.mark.parametrize(("semitones", "stretch"), [(3, None), (-3, 1.0), (None, 1.5)])
def test_pitch_and_stretch(tmp_path, seconds, semitones, stretch):
    save(tmp_path / "foreground/Beep/a.wav", tone(1000, seconds))
    shifted = event("foreground/Beep/a.wav", 0, seconds, pitch_shift=semitones, time_stretch=stretch)
    samples = render(tmp_path, [shifted])
    assert strongest_hertz(samples) == pytest.approx(1000 * 2 ** ((semitones or 0) / 12), abs=3)
    loud = np.flatnonzero(np.abs(samples) > 0.3 * samples.max()) / RATE
    assert (loud[0], loud[-1]) == pytest.approx((0, seconds * (stretch or 1)), abs=0.01)


def test_a_short_background_fills_the_clip(tmp_path):
    save(tmp_path / "background/room/a.wav", noise(3))
    samples = render(tmp_path, [event("background/room/a.wav", 0, 10)])
    assert [loudness(second) for second in samples.reshape(10, RATE)] == pytest.approx([-55] * 10, abs=0.3)


def test_a_scene_renders_the_same_with_sources_moved_to_a_second_soundbank(tmp_path):
    train, validation = tmp_path / "train", tmp_path / "validation"
    save(train / "background/room/a.wav", noise(3))
    save(train / "foreground/Dog/b.wav", tone(700, 1))
    events = [event("background/room/a.wav", 0, 10), event("foreground/Dog/b.wav", 1, 1, pitch_shift=2)]
    jams = write_jams(tmp_path / "scene.jams", events)
    before = Renderer([train, validation], RATE).render(jams)
    validation.mkdir()
    (train / "foreground").rename(validation / "foreground")
    assert np.array_equal(Renderer([train, validation], RATE).render(jams), before)
    with pytest.raises(InputError, match=r"scene\.jams: needs foreground/Dog/b\.wav"):
        Renderer([train], RATE).render(jams)


def test_rendering_leaves_cached_sounds_unchanged(tmp_path):
    save(tmp_path / "foreground/Dog/b.wav", tone(700, 1))
    jams = write_jams(tmp_path / "scene.jams", [event("foreground/Dog/b.wav", 1, 1, snr=10)])
    renderer = Renderer([tmp_path], RATE)
    assert np.array_equal(renderer.render(jams), renderer.render(jams))


def test_reverb_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"scene\.jams: asks for reverb"):
        render(tmp_path, [], reverb=0.1)


@pytest.mark.parametrize(
    "text", ["", "[]", '{"annotations": []}', '{"annotations": [{"namespace": "scaper"}]}']
)
def test_a_foreign_file_is_refused(tmp_path, text):
    (tmp_path / "a.jams").write_text(text)
    with pytest.raises(InputError, match=r"a\.jams: is not a JAMS file"):
        Renderer([], RATE).render(tmp_path / "a.jams")


@pytest.mark.parametrize("suffix", [".wav", ".flac", ".ogg", ".mp3", ".m4a", ".webm"])
def test_an_excerpt_is_that_part_of_the_whole(tmp_path, suffix):
    chirp = 0.3 * signal.chirp(np.arange(12 * RATE) / RATE, 50, 12, 150).astype(np.float32)
    path = save(tmp_path / f"a{suffix}", chirp)
    whole = read_audio(path, RATE)
    for start in (0, 0.25, 7.5):
        expected = whole[int(start * RATE) :][: 2 * RATE]
        # WebM keeps time in whole milliseconds, so the chirp is a little out of phase.
        assert error_db(read_excerpt(path, start, 2, RATE), expected) < (-5 if suffix == ".webm" else -40)


def test_a_long_background_is_not_read_whole(tmp_path):
    save(tmp_path / "background/room/a.wav", np.tile(noise(10), 60))
    tracemalloc.start()
    samples = render(tmp_path, [event("background/room/a.wav", 0, 10, source_time=500)])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert loudness(samples) == pytest.approx(-55, abs=0.01)
    assert peak < 15 * samples.nbytes
