import h5py
import librosa
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from networks import RESOLUTIONS, SMALL_FRONT_END, SMALL_MEL, paper_training

from mrsed.core.audio import write_audio
from mrsed.core.manifest import clip_table
from mrsed.errors import InputError
from mrsed.features.cache import FeatureCache
from mrsed.features.extraction import extract_features
from mrsed.features.levels import LEVELS_PER_DB, SILENCE_DB
from mrsed.features.mel import MelSpectrogram
from mrsed.features.settings import FrontEnd, Resolution
from mrsed.features.windows import WindowCutter, join_windows, window_starts
from mrsed.model.crnn import CRNN
from mrsed.model.device import Device


@pytest.mark.parametrize("resolution", RESOLUTIONS)
def test_features_are_librosas(resolution):
    settings = paper_training(resolution).network
    front_end = settings.front_end
    samples = librosa.chirp(fmin=50, fmax=7900, sr=16_000, duration=10).astype(np.float32) / 2
    samples += np.random.default_rng(0).normal(0, 1e-3, len(samples)).astype(np.float32)
    samples[100_000:120_000] = 0
    spectrum = librosa.stft(
        samples,
        n_fft=front_end.fft,
        hop_length=front_end.hop,
        win_length=front_end.window,
        window=np.hamming(front_end.window),
        pad_mode="reflect",
    )
    filters = librosa.filters.mel(
        sr=16_000, n_fft=front_end.fft, n_mels=front_end.mel_bands, fmax=8000, norm=None
    )
    expected = librosa.amplitude_to_db(filters @ np.abs(spectrum), amin=1e-5, top_db=80).T

    decibels = Device().decibels(MelSpectrogram(front_end)(samples)[None])
    np.testing.assert_allclose(CRNN(settings, ["a"]).within_range(decibels)[0], expected, atol=0.02)


@given(st.sampled_from([16, 32, 64, 75, 256, 600, 8192, 1 << 16]), st.data())
def test_magnitudes_are_those_of_any_fft_window_hop_and_length(fft, data):
    window = data.draw(st.integers(fft // 4, fft))
    hop = data.draw(st.integers(max(1, window // 8), window))
    bands = data.draw(st.integers(1, min(fft // 8, 40)))
    front_end = FrontEnd(fft=fft, window=window, hop=hop, mel_bands=bands, sample_rate=4000, clip_seconds=99)
    samples = np.random.default_rng(0).standard_normal(data.draw(st.integers(fft, 6 * fft)), np.float32)
    mel = MelSpectrogram(front_end)
    padded = np.pad(samples.astype(float), (fft // 2, fft), mode="reflect")[(fft - window) // 2 :]
    frames = [padded[start : start + window] for start in range(0, len(samples) + 1, hop)]
    expected = np.abs(np.fft.rfft(frames * np.hamming(window), fft)) @ mel.filters.numpy()
    np.testing.assert_allclose(mel.magnitudes(samples), expected, rtol=1e-4, atol=1e-6 * expected.max())


@pytest.mark.parametrize("resolution", RESOLUTIONS)
def test_a_cache_of_deseds_size_is_contiguous_and_under_4_gb(resolution, tmp_path):
    write_audio(tmp_path / "clip.wav", np.ones(160_000, np.float32), 16_000)
    front_end = paper_training(resolution).network.front_end
    extract_features(
        clip_table([("clip.wav", tmp_path / "clip.wav", 10.0)]), front_end, tmp_path / "cache.h5"
    )
    with h5py.File(tmp_path / "cache.h5") as file:
        assert file["levels"].chunks is None
        assert 20_434 * file["levels"].id.get_storage_size() < 4e9


@given(st.lists(st.integers(0, 9000), min_size=1, max_size=6))
def test_windows_do_not_depend_on_the_blocks_and_cover_the_audio(block_lengths):
    front_end = SMALL_FRONT_END
    samples = np.arange(1, sum(block_lengths) + 1, dtype=np.float32)
    cutter = WindowCutter(front_end)
    blocks = np.split(samples, np.cumsum(block_lengths)[:-1])
    windows = [window for block in blocks for window in cutter.push(block)] + cutter.finish()

    assert [window.start for window in windows] == window_starts(len(samples), front_end)
    padded = np.pad(samples, (0, front_end.clip_samples))
    for hops, cut in windows:
        start = hops * front_end.hop
        np.testing.assert_array_equal(cut, padded[start : start + front_end.clip_samples])
    unheard = np.setdiff1d(samples, np.concatenate([window.samples for window in windows]))
    assert len(unheard) < front_end.step_samples


def test_resolutions_whose_frames_last_up_to_four_hops_share_their_features():
    poolings = [(), (2,), (2, 2), (3,), (2, 2, 2)]
    front_ends = [Resolution(**SMALL_MEL, time_pooling=each).front_end(2000, 2) for each in poolings]
    assert front_ends[:3] == [SMALL_FRONT_END] * 3
    assert not any(start % 3 for start in window_starts(30_011, front_ends[3]))
    assert not any(start % 8 for start in window_starts(30_011, front_ends[4]))


def test_joining_windows_of_one_track_gives_it_back():
    track = np.random.default_rng(0).random((47, 3), np.float32)
    starts = [0, 15, 27]
    joined = join_windows([track[start : start + 20] for start in starts], starts, 48)
    np.testing.assert_allclose(joined, track[[*range(47), 46]], atol=1e-6)


@pytest.fixture
def cached(tmp_path):
    """A short recording at another rate, and a long one."""
    random = np.random.default_rng(0)
    write_audio(tmp_path / "short.wav", random.uniform(-1, 1, 22_051).astype(np.float32), 44_100)
    write_audio(tmp_path / "long.wav", random.uniform(-1, 1, 10_000).astype(np.float32), 2000)
    clips = clip_table(
        [("short", tmp_path / "short.wav", 22_051 / 44_100), ("long", tmp_path / "long.wav", 5.0)]
    )
    extract_features(clips, SMALL_FRONT_END, tmp_path / "cache.h5")
    return tmp_path / "cache.h5"


def test_short_recordings_are_padded_with_silence_and_long_ones_cut(cached):
    cache = FeatureCache(cached)
    assert (list(cache.rows_of(0)), list(cache.rows_of(1))) == ([0], [1, 2, 3])
    assert cache.starts.tolist() == [0, 0, 60, 120]
    silent = (cache.read([0])[0] == SILENCE_DB * LEVELS_PER_DB).all(axis=1)
    assert not silent[:21].any()
    assert silent[22:].all()


def test_a_corrupt_row_is_named(cached):
    with h5py.File(cached, "r+") as file:
        file["levels"][2, 5, 5] += 1
    with pytest.raises(InputError, match=r"cache\.h5: .*checksum of long"):
        FeatureCache(cached).read([2])


def test_a_truncated_cache_is_named(cached):
    cached.write_bytes(cached.read_bytes()[:-100])
    with pytest.raises(InputError, match=r"cache\.h5: the feature cache is damaged"):
        FeatureCache(cached)


def test_audio_that_changed_length_leaves_no_cache(tmp_path):
    write_audio(tmp_path / "clip.wav", np.ones(1000, np.float32), 2000)
    with pytest.raises(InputError, match=r"clip\.wav: lasts 0\.50 s"):
        extract_features(
            clip_table([("clip", tmp_path / "clip.wav", 2.0)]), SMALL_FRONT_END, tmp_path / "cache.h5"
        )
    assert [path.name for path in tmp_path.iterdir()] == ["clip.wav"]
