import os
import shutil
from threading import Thread

import av
import numpy as np
import pytest
import soundfile
from recordings import encode, tones

from mrsed.core.audio import (
    checked_duration,
    is_audio,
    read_audio,
    read_excerpt,
    read_header,
    stream_array,
    stream_audio,
)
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
        ("a.caf", 16000, "alac", "mono"),
        ("a.wv", 16000, "wavpack", "stereo"),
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


def test_joined_m4a_files_are_one_recording(tmp_path):
    parts = [encode(tmp_path / "a.m4a", sound(rate), rate, "alac").read_bytes() for rate in (16000, 22050)]
    (joined := tmp_path / "joined.m4a").write_bytes(b"".join(parts))
    assert (checked_duration(joined), read_header(joined).seconds) == pytest.approx((8, 8), abs=0.01)
    assert abs(read_excerpt(joined, 7.1, 0.3, 16000)).max() > 0.25


@pytest.mark.parametrize(("name", "codec"), [("a.avi", "pcm_s16le"), ("a.wma", "wmav2")])
def test_the_formats_of_trail_cameras_and_dictaphones_show_a_cut(tmp_path, name, codec):
    with av.open(path := tmp_path / name, "w") as container:
        stream = container.add_stream(codec, 44100, layout="mono")
        stream.bit_rate, frame = 128_000, av.AudioFrame.from_ndarray(sound(44100)[None], "flt", "mono")
        frame.sample_rate, frame.pts = 44100, 0
        container.mux(stream.encode(frame) + stream.encode(None))
    assert onset_and_length(path) == pytest.approx((3, 4), abs=0.05)
    path.write_bytes(path.read_bytes()[:40_000])
    assert len(salvaged(path, "is (truncated|damaged)"))


def test_the_pauses_of_amr_keep_their_length_and_its_holes_are_named(tmp_path):
    speech, pause = b"\x3c" + bytes(31), b"\x7c"  # each lasts 20 ms
    (path := tmp_path / "a.amr").write_bytes(b"#!AMR\n" + (speech * 10 + pause * 90) * 2)
    assert (len(read_audio(path, 8000)), read_header(path).seconds) == (32000, pytest.approx(4))
    path.write_bytes(b"#!AMR\n" + speech * 10 + bytes(130) + speech * 10)
    salvaged(path, "is damaged")


def salvaged(path, cause):
    """What is read before the error."""
    blocks = []
    with pytest.raises(InputError, match=f"{path.name}: {cause}"):
        blocks.extend(stream_audio(path, 16000))
    return np.concatenate(blocks)


def patch(path, position, new):
    with path.open("r+b") as file:
        file.seek(position)
        file.write(new)


@pytest.mark.parametrize("start", [0.1, 2])
def test_sound_that_starts_late_in_a_video_keeps_the_players_times(tmp_path, start):
    path = encode(tmp_path / "a.mp4", sound(22050), 22050, "aac", start=start, video=True)
    assert onset_and_length(path)[0] == pytest.approx(3 + start, abs=0.002)
    assert np.argmax(abs(read_excerpt(path, 2.5 + start, 1, 16000)) > 0.15) == pytest.approx(8000, abs=32)


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.opus", "libopus", {}),
        ("a.webm", "libopus", {"cluster_time_limit": "500"}),
        ("a.m4a", "aac", {}),
        ("a.flac", "flac", {}),
        ("a.mp3", "libmp3lame", {}),
    ],
)
def test_a_hole_is_named_and_does_not_move_what_follows(tmp_path, name, codec, options):
    path = encode(tmp_path / name, sound(16000), 16000, codec, options=options)
    patch(path, path.stat().st_size * 3 // 8, bytes(path.stat().st_size // 20))
    after = salvaged(path, "is damaged at [01]")[40000:]
    assert np.argmax(abs(after) > 0.15) == pytest.approx(8000, abs=100)


@pytest.mark.parametrize(("name", "codec"), [("a.mp3", "libmp3lame"), ("a.aac", "aac"), ("a.flac", "flac")])
def test_a_hole_at_the_very_start_is_named(tmp_path, name, codec):
    path = encode(tmp_path / name, sound(44100), 44100, codec)
    with av.open(path) as container:
        first = next(container.demux()).pos
    patch(path, first + 40, bytes(5000))
    assert len(salvaged(path, "is damaged")) > 3 * 16000


@pytest.mark.parametrize("writer", ["vorbis", "opus"])
def test_an_ogg_file_cut_between_pages_is_named(tmp_path, writer):
    path = encode(tmp_path / "a.ogg", sound(16000), 16000, "libopus")
    if writer == "vorbis":
        soundfile.write(path, sound(16000), 16000)
    assert checked_duration(path) == pytest.approx(4, abs=0.05)
    os.truncate(path, path.read_bytes().rindex(b"OggS"))
    assert len(salvaged(path, "is truncated")) > 16000


def test_an_opus_file_may_have_no_marked_end_as_on_android(tmp_path):
    path = encode(tmp_path / "a.opus", sound(16000), 16000, "libopus", options={"fflags": "bitexact"})
    assert b"Lavf" not in path.read_bytes()
    os.truncate(path, path.read_bytes().rindex(b"OggS"))
    assert checked_duration(path) > 2.9


def test_a_second_track_is_named_unless_it_is_a_phones_spatial_audio(tmp_path):
    with av.open(path := tmp_path / "a.mov", "w") as container:
        for stream in [container.add_stream(codec, 16000, layout="mono") for codec in ("aac", "alac")]:
            frame = av.AudioFrame.from_ndarray(sound(16000)[None], "flt", "mono")
            frame.sample_rate, frame.pts = 16000, 0
            container.mux(stream.encode(frame) + stream.encode(None))
    first = salvaged(path, "has 2 audio tracks")
    path.write_bytes(path.read_bytes().replace(b"alac", b"what"))
    salvaged(path, "has 2 audio tracks")
    path.write_bytes(path.read_bytes().replace(b"what", b"apac"))
    np.testing.assert_array_equal(read_audio(path, 16000), first)
    assert len(first) >= 64000


def test_an_ogg_file_with_a_bad_last_page_is_named(tmp_path):
    path = encode(tmp_path / "a.opus", sound(16000), 16000, "libopus")
    patch(path, path.read_bytes().rindex(b"OggS") + 22, bytes(4))
    assert len(salvaged(path, "is truncated")) > 2.9 * 16000


@pytest.mark.parametrize("form", ["WAV", "WAVEX", "RF64", "W64", "AIFF", "CAF", "AU", "FLAC"])
def test_a_header_that_was_last_written_long_before_the_end_hides_nothing(tmp_path, form):
    stereo = np.outer(sound(16000), [1, 0.5])
    for name, samples in (("whole", stereo), ("stale", stereo), ("early", stereo[:8192])):
        soundfile.write(tmp_path / name, samples, 16000, "PCM_24", format=form)
    early = (tmp_path / "early").read_bytes()
    patch(stale := tmp_path / "stale", 0, early[:42] if form == "FLAC" else early[: -8192 * 6])
    whole = read_audio(tmp_path / "whole", 16000)
    np.testing.assert_array_equal(read_audio(stale, 16000), whole)
    np.testing.assert_array_equal(read_excerpt(stale, 3, 0.5, 16000), whole[48000:56000])


@pytest.mark.parametrize("size", [0, 128_044, 0x7FFFF000, 0xFFFFFFFF])
def test_a_size_that_is_unknown_or_counts_the_header_is_no_fault(tmp_path, size):
    soundfile.write(path := tmp_path / "a.wav", sound(16000), 16000)
    patch(path, 40, size.to_bytes(4, "little"))
    assert checked_duration(path) == read_header(path).seconds == 4


@pytest.mark.parametrize("tail", [b"guan\x21\0\0\0" + b"x" * 33, b"TAG" + b"x" * 125, bytes(400)])
def test_metadata_after_the_samples_is_not_sound(tmp_path, tail):
    soundfile.write(path := tmp_path / "a.wav", sound(16000), 16000)
    patch(path, path.stat().st_size, tail)
    assert checked_duration(path) == 4


def test_a_size_that_wrapped_round_at_4_gib(tmp_path):
    soundfile.write(path := tmp_path / "a.wav", sound(16000), 16000)
    samples = path.read_bytes()[44:]
    patch(path, 44 + 2**32, samples + b"LIST\x14\0\0\0" + b"x" * 20)  # the file is sparse
    assert read_header(path).seconds == pytest.approx(2**31 / 16000 + 4, abs=1e-6)
    last = read_excerpt(path, 2**31 / 16000, 9, 16000)
    assert (len(last), np.argmax(abs(last) > 0.15)) == pytest.approx((64000, 48000), abs=4)


def test_a_flac_from_a_pipe_states_no_length(tmp_path):
    soundfile.write(path := tmp_path / "a.flac", sound(16000), 16000)
    whole = read_audio(path, 16000)
    patch(path, 22, bytes(4))
    np.testing.assert_array_equal(read_audio(path, 16000), whole)


@pytest.mark.parametrize(
    ("suffix", "rates"), [("ogg", (44100, 8000)), ("ogg", (8000, 8000)), ("wav", (8000, 22050))]
)
def test_chained_streams_are_one_recording_for_every_use(tmp_path, suffix, rates):
    for channels, rate in enumerate(rates, 1):
        soundfile.write(part := tmp_path / f"part.{suffix}", np.outer(sound(rate), [1] * channels), rate)
        with (path := tmp_path / "chain").open("ab") as file:
            file.write(part.read_bytes())
    assert (checked_duration(path), read_header(path).seconds) == pytest.approx((8, 8), abs=0.001)
    whole = read_audio(path, 16000)
    assert np.argmax(abs(whole[64000:]) > 0.15) == pytest.approx(48000, abs=16)
    for start, seconds in ((2.5, 5), (6.5, 1)):
        expected = whole[int(start * 16000) :][: seconds * 16000]
        np.testing.assert_allclose(read_excerpt(path, start, seconds, 16000), expected, atol=0.01)


def test_a_variable_rate_mp3_with_no_header_is_read_to_its_end(tmp_path):
    samples, path = sound(44100), tmp_path / "a.mp3"
    samples[:22050], samples[22050 : 3 * 44100] = 90 * samples[:22050].clip(-1e-3, 1e-3), 0
    soundfile.write(path, samples, 44100, bitrate_mode="VARIABLE", compression_level=0.2)
    data = path.read_bytes()
    path.write_bytes(data[data.index(data[:2], 200) :])
    assert onset_and_length(path) == pytest.approx((3, 4), abs=0.06)
    for start in (0, 2.5):
        assert len(read_excerpt(path, start, 4 - start, 1000)) == pytest.approx(4000 - 1000 * start, abs=60)


@pytest.mark.parametrize(("name", "codec"), [("a.mp3", "libmp3lame"), ("a.aac", "aac")])
def test_a_late_excerpt_of_a_file_with_no_index_is_in_its_place(tmp_path, name, codec):
    events = [(onset, onset + 0.3, "low") for onset in np.arange(1, 104, 0.73)]
    path = encode(tmp_path / name, tones(105, events, 22050), 22050, codec)
    whole = read_audio(path, 22050)
    for start in (41, 60, 62, 79, 102, 104):
        expected = whole[start * 22050 :][:44100]
        found = read_excerpt(path, start, 2, 22050)
        np.testing.assert_allclose(found[: len(expected)], expected, atol=0.01)
    assert not len(read_excerpt(path, 200, 2, 22050))


def test_joined_mp3s_of_different_rates_and_channels_are_read_whole(tmp_path):
    first = encode(tmp_path / "a.mp3", sound(44100), 44100, "libmp3lame", "stereo")
    second = encode(tmp_path / "b.mp3", sound(22050), 22050, "libmp3lame")
    first.write_bytes(first.read_bytes() + second.read_bytes())
    assert onset_and_length(first) == pytest.approx((3, 8), abs=0.15)


@pytest.mark.parametrize("wrong", ["a.mp3", "a.wav", "a.raw", "REC001"])
@pytest.mark.parametrize(
    ("name", "codec"), [("b.m4a", "aac"), ("b.mp3", "libmp3lame"), ("b.aiff", "pcm_s16be")]
)
def test_the_content_decides_the_format(tmp_path, name, codec, wrong):
    copy = shutil.copy(path := encode(tmp_path / name, sound(8000), 8000, codec), tmp_path / wrong)
    assert is_audio(copy)
    np.testing.assert_array_equal(read_audio(copy, 8000), read_audio(path, 8000))


def test_a_pipe_gives_what_its_file_gives(tmp_path):
    path = encode(tmp_path / "a.m4a", sound(16000), 16000, "aac")
    os.mkfifo(pipe := tmp_path / "pipe")
    Thread(target=pipe.write_bytes, args=[path.read_bytes()], daemon=True).start()
    np.testing.assert_array_equal(read_audio(pipe, 16000), read_audio(path, 16000))


def test_a_name_that_is_not_utf8_is_read(tmp_path):
    path = encode(tmp_path / "a.wav", sound(16000), 16000, "pcm_s16le")
    assert checked_duration(path.rename(tmp_path / os.fsdecode(b"caf\xe9.wav"))) == 4


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.wav", "pcm_s16le", {}),
        ("a.wav", "pcm_s16le", {"rf64": "always"}),
        ("a.aiff", "pcm_s16be", {}),
        ("a.caf", "pcm_s16be", {}),
        ("a.webm", "libopus", {}),
        ("a.opus", "libopus", {"page_duration": "100000"}),
        ("a.m4a", "aac", {"movflags": "faststart"}),
        ("a.mp3", "libmp3lame", {}),
        ("a.flac", "flac", {}),
    ],
)
def test_a_truncated_file_is_named_and_read_up_to_the_cut(tmp_path, name, codec, options):
    path = encode(tmp_path / name, tones(4, []), 16000, codec, options=options)
    whole = read_audio(path, 16000)
    os.truncate(path, path.stat().st_size // 2)
    kept = salvaged(path, "is truncated")
    assert len(kept) > 1.6 * 16000
    np.testing.assert_array_equal(kept[:25000], whole[:25000])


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


def mixed(array, channel=None):
    return np.concatenate(list(stream_array(array, 16000, 16000, channel)))


def test_channels_that_do_not_cancel_are_averaged_exactly():
    stereo = np.random.default_rng(0).normal((0.3, -0.3), 0.01, (50_000, 2)).astype(np.float32)
    np.testing.assert_array_equal(mixed(stereo), stereo.mean(axis=1))


@pytest.mark.parametrize("gains", [(1, -1), (1, -0.8), (0, 1, -1), (1, 1, -1, -1)])
def test_opposed_channels_do_not_cancel(gains):
    np.testing.assert_array_equal(mixed(np.outer(sound(16000), gains)), sound(16000))


def test_a_sound_that_is_opposed_for_a_moment_survives_among_others():
    left, right = (tones(4, [(1, 1.5, "high")]) + sign * tones(4, [(3, 3.5, "low")]) for sign in (1, -1))
    mono = mixed([left, right])
    for during in (slice(16100, 23900), slice(48100, 55900)):
        assert mono[during].std() == pytest.approx(0.3 / 2**0.5, rel=0.02)


@pytest.mark.parametrize("gain", [1, 0.9])
def test_a_quiet_opposed_call_survives_under_a_louder_sound_in_phase(gain):
    loud, call = tones(4, [(0, 4, "low")]), tones(4, [(1, 2, "high")]) / 10
    during = slice(20000, 28000)
    np.testing.assert_array_equal(mixed([loud + call, gain * loud - call])[during], (loud + call)[during])


@pytest.mark.parametrize("delay", [1, 5, 40])
def test_spaced_microphones_are_averaged_exactly(delay):
    noise = np.random.default_rng(0).normal(0, 0.1, 160_000).astype(np.float32)
    stereo = np.column_stack([noise, np.roll(noise, delay)])
    np.testing.assert_array_equal(mixed(stereo), stereo.mean(axis=1))


def test_one_channel_can_be_chosen():
    np.testing.assert_array_equal(mixed(stereo := np.outer(sound(16000), [1, 0.5]), 2), sound(16000) / 2)
    with pytest.raises(InputError, match="has no channel 3"):
        mixed(stereo, 3)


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


def test_a_wav_file_after_an_mp3s_tag(tmp_path):
    soundfile.write(plain := tmp_path / "a.wav", sound(16000), 16000)
    (tagged := tmp_path / "b.wav").write_bytes(b"ID3\3\0\0\0\0\1\2" + bytes(130) + plain.read_bytes())
    np.testing.assert_array_equal(read_audio(tagged, 16000), read_audio(plain, 16000))
