import os
import shutil

import numpy as np
import pytest
import soundfile
from recordings import encode, tones

from mrsed.core.audio import checked_duration, read_audio, stream_array
from mrsed.core.excerpts import read_excerpt
from mrsed.errors import InputError


def sound(rate):
    return tones(4, [(3, 3.5, "low")], rate)


def onset_and_length(path):
    samples = read_audio(path, 16000)
    return np.argmax(abs(samples) > 0.15) / 16000, len(samples) / 16000


@pytest.mark.parametrize(
    ("name", "rate", "codec", "layout"),
    [
        ("a.wav", 11111, "pcm_s24le", "5.1"),
        ("a.WAV", 192000, "pcm_s16le", "mono"),
        ("a.flac", 22050, "flac", "stereo"),
        ("a.ogg", 44100, "flac", "mono"),
        ("a.opus", 16000, "libopus", "mono"),
        ("a.mp3", 8000, "libmp3lame", "mono"),
        ("a.mp3", 44100, "libmp3lame", "stereo"),
        ("a.m4a", 44100, "alac", "stereo"),
        ("a.m4a", 32000, "aac", "7.1"),
        ("a.mp4", 22050, "aac", "mono"),
        ("a.webm", 48000, "libopus", "5.1"),
    ],
)
def test_no_format_delays_the_sound(tmp_path, name, rate, codec, layout):
    onset, length = onset_and_length(encode(tmp_path / name, sound(rate), rate, codec, layout))
    assert onset == pytest.approx(3, abs=0.002)
    assert length == pytest.approx(4, abs=0.05)


def test_sound_that_starts_late_in_a_video_keeps_the_players_times(tmp_path):
    path = encode(tmp_path / "a.mp4", sound(22050), 22050, "aac", start=2, video=True)
    assert onset_and_length(path)[0] == pytest.approx(5, abs=0.002)


def test_a_lost_page_does_not_move_what_follows(tmp_path):
    data = encode(tmp_path / "a.opus", sound(16000), 16000, "libopus").read_bytes()
    middle = len(data) * 3 // 8
    (tmp_path / "a.opus").write_bytes(data[:middle] + bytes(100) + data[middle + 100 :])
    assert onset_and_length(tmp_path / "a.opus") == pytest.approx((3, 4), abs=0.01)


def test_a_variable_rate_mp3_with_no_header_is_read_to_its_end(tmp_path):
    samples, path = sound(44100), tmp_path / "a.mp3"
    samples[:22050], samples[22050 : 3 * 44100] = 90 * samples[:22050].clip(-1e-3, 1e-3), 0
    soundfile.write(path, samples, 44100, bitrate_mode="VARIABLE", compression_level=0.2)
    data = path.read_bytes()
    path.write_bytes(data[data.index(data[:2], 200) :])
    assert onset_and_length(path) == pytest.approx((3, 4), abs=0.06)
    for start in (0, 2.5):
        assert len(read_excerpt(path, start, 4 - start, 1000)) == pytest.approx(4000 - 1000 * start, abs=60)


def test_joined_mp3s_of_different_rates_and_channels_are_read_whole(tmp_path, caplog):
    first = encode(tmp_path / "a.mp3", sound(44100), 44100, "libmp3lame", "stereo")
    second = encode(tmp_path / "b.mp3", sound(22050), 22050, "libmp3lame")
    first.write_bytes(first.read_bytes() + second.read_bytes())
    assert onset_and_length(first) == pytest.approx((3, 8), abs=0.15)
    assert "a.mp3: skipped data" in caplog.text


def test_a_download_with_the_wrong_suffix_is_read(tmp_path):
    shutil.copy(encode(tmp_path / "a.m4a", sound(16000), 16000, "aac"), tmp_path / "a.mp3")
    assert onset_and_length(tmp_path / "a.mp3")[0] == pytest.approx(3, abs=0.002)


def test_a_name_that_is_not_utf8_is_read(tmp_path):
    path = encode(tmp_path / "a.wav", sound(16000), 16000, "pcm_s16le")
    assert checked_duration(path.rename(tmp_path / os.fsdecode(b"caf\xe9.wav"))) == 4


@pytest.mark.parametrize(
    ("name", "codec", "options", "cause"),
    [
        ("a.wav", "pcm_s16le", {}, "is truncated"),
        ("a.aiff", "pcm_s16be", {}, "is truncated"),
        ("a.webm", "libopus", {}, "is truncated"),
        ("a.m4a", "aac", {"movflags": "faststart"}, "is truncated"),
        ("a.m4a", "aac", {}, "cannot be read"),
        ("a.flac", "flac", {}, "cannot be read"),
    ],
)
def test_a_truncated_file_is_named(tmp_path, name, codec, options, cause):
    path = encode(tmp_path / name, sound(16000), 16000, codec, options=options)
    os.truncate(path, path.stat().st_size // 2)
    with pytest.raises(InputError, match=f"{name}: {cause}"):
        read_audio(path, 16000)


@pytest.mark.parametrize("name", ["a.wav", "a.mp3", "a.ogg", "a.m4a", "a.webm"])
@pytest.mark.parametrize("content", [b"", b"<html>Not found</html>" * 99])
def test_a_file_that_is_not_audio_is_named(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=name):
        read_audio(tmp_path / name, 16000)


def test_a_playlist_opens_no_other_file(tmp_path):
    encode(tmp_path / "other.wav", sound(16000), 16000, "pcm_s16le")
    (tmp_path / "a.mp4").write_text("ffconcat version 1.0\nfile other.wav\n")
    with pytest.raises(InputError, match="cannot be read"):
        read_audio(tmp_path / "a.mp4", 16000)


def test_channels_are_averaged(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.tile([0.5, -0.25, 0.5], (100, 1)), 16000)
    assert read_audio(tmp_path / "a.wav", 16000) == pytest.approx(0.25)


@pytest.mark.parametrize(
    ("samples", "rate", "cause"),
    [(np.zeros(99), 16000, "is silent"), ([0, np.nan], 16000, "not finite"), (np.ones(9), 1, "1 Hz")],
)
def test_unusable_samples_are_named(tmp_path, samples, rate, cause):
    soundfile.write(tmp_path / "a.wav", samples, rate, "FLOAT")
    with pytest.raises(InputError, match=cause):
        checked_duration(tmp_path / "a.wav")


@pytest.mark.parametrize("dtype", ["float64", "int16", "int32"])
def test_an_array_gives_what_its_file_gives_in_either_layout(tmp_path, dtype):
    soundfile.write(tmp_path / "a.wav", np.outer(sound(22050), [1, 0.5]), 22050)
    array, rate = soundfile.read(tmp_path / "a.wav", dtype=dtype)
    for layout in (array, array.T):
        samples = np.concatenate(list(stream_array(layout, rate, 16000)))
        np.testing.assert_allclose(samples, read_audio(tmp_path / "a.wav", 16000), atol=1e-6)
