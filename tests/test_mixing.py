"""Fresh scenes against the same sounds mixed as audio, and training on them."""

import numpy as np
import pytest
import torch
from networks import CLASSES, SMALL_FRONT_END, isolated_sounds, small_training, tone_data
from torch.testing import assert_close

from mrsed.core.events import OTHER
from mrsed.errors import InputError
from mrsed.features.levels import LEVELS_PER_DB
from mrsed.features.mel import MelSpectrogram
from mrsed.features.settings import FrontEnd
from mrsed.model import storage
from mrsed.model.crnn import CRNN
from mrsed.model.device import Device
from mrsed.training import mixing
from mrsed.training.loop import train
from mrsed.training.losses import edge_loss
from mrsed.training.mixing import Mixer
from mrsed.training.muon import Muon
from mrsed.training.recipe import Mixing, Recipe
from mrsed.training.targets import frame_targets

FRONT_END = FrontEnd(fft=512, window=512, hop=256, mel_bands=64, sample_rate=16_000, clip_seconds=4)
UNVARIED = {"pitch_semitones": 0, "stretch": 0, "filter_db": 0}
ONLY_MIXED = {"batch": {"weak": 0, "unlabelled": 0, "strong": 0, "mixed": 6}, "consistency_weight": 0}


def noise(seconds, seed):
    return np.random.default_rng(seed).normal(0, 0.01, seconds * 16_000)


def tone(hertz):
    return 0.3 * np.sin(2 * np.pi * hertz * np.arange(8000) / 16_000)


def mixed(folder, sounds, count=40, left_out=(), **settings):
    """Decibels and labels, both by score frame."""
    mixer = Mixer(
        Mixing(**settings), *isolated_sounds(folder, FRONT_END, sounds), ["absent", *CLASSES], left_out
    )
    levels, events = mixer.clips(count, 240, np.random.default_rng(0))
    labels = np.stack([frame_targets(each / (4, 4, 1, 1), 60, 3, "share") for each in events])
    return levels.reshape(count, 60, 4, 64) / LEVELS_PER_DB, labels


@pytest.fixture
def unpadded(monkeypatch):
    monkeypatch.setattr(mixing, "_SHARE_PADDED", 0)


def test_labels_say_exactly_where_each_sound_is(tmp_path):
    sounds = [("", noise(3, 0)), ("hum", tone(400)), ("chord", tone(4000))]
    decibels, labels = mixed(tmp_path, sounds, snr_db=(20, 30), **UNVARIED)
    assert not labels[..., 0].any()
    for label, (_, samples) in enumerate(sounds[1:], 1):
        band = MelSpectrogram(FRONT_END)(samples.astype("f")).mean(axis=0).argmax()
        over_the_rest = decibels[..., band] - np.median(decibels, axis=3)
        assert labels[..., label].mean() > 0.05
        assert np.mean((over_the_rest > 22).mean(axis=2) != labels[..., label]) < 0.005


@pytest.mark.usefixtures("unpadded")
def test_a_mixture_rises_and_flickers_as_mixed_audio_does(tmp_path):
    sounds = [("", noise(4, 0)), ("hum", 50 * noise(2, 1))]
    decibels, labels = mixed(tmp_path, sounds, snr_db=(0, 0), **UNVARIED)
    pairs = [(clip[on == 0], clip[on == 1]) for clip, on in zip(decibels, labels[..., 1], strict=True)]
    ours = np.concatenate([during - quiet.mean(axis=(0, 1)) for quiet, during in pairs if len(quiet) > 20])
    quiet, during = (
        MelSpectrogram(FRONT_END)(each.astype("f")) / LEVELS_PER_DB
        for each in (noise(30, 2), noise(30, 3) + noise(30, 4))
    )
    real = during - quiet.mean(axis=0)
    for bands in (slice(1, 20), slice(40, 60)):
        assert ours[..., bands].mean() == pytest.approx(real[:, bands].mean(), abs=0.4)
        assert ours[..., bands].std() == pytest.approx(real[:, bands].std(), rel=0.2)


@pytest.mark.usefixtures("unpadded")
def test_pitch_and_length_vary_within_their_limits(tmp_path):
    sounds = [("", noise(3, 0)), ("hum", tone(2000))]
    decibels, labels = mixed(tmp_path, sounds, snr_db=(30, 30), pitch_semitones=6, stretch=1, filter_db=0)
    lowest, highest = (MelSpectrogram(FRONT_END)(tone(each).astype("f"))[9].argmax() for each in (1414, 2828))
    peaks = decibels[labels[..., 1] == 1].mean(axis=1).argmax(axis=1)
    assert [peaks.min(), peaks.max()] == pytest.approx([lowest, highest], abs=2)
    inside = [track for track in labels[..., 1] if not track[0] + track[-1]]
    runs = [run for track in inside for run in np.split(track, np.flatnonzero(track == 0)) if run.any()]
    seconds = [run.sum() * 0.064 for run in runs]
    assert [min(seconds), max(seconds)] == pytest.approx([0.25, 1], abs=0.08)


def test_polyphony_is_capped(tmp_path):
    sounds = [("", noise(1, 0)), ("hum", tone(400)), ("chord", tone(4000))]
    assert mixed(tmp_path, sounds, events=30)[1].sum(axis=2).max() == 2
    assert mixed(tmp_path, sounds, events=30, max_polyphony=1)[1].sum(axis=2).max() == 1


def test_a_tiny_sound_on_a_background_with_long_silences(tmp_path):
    sounds = [("", np.append(np.zeros(200_000), noise(1, 0))), ("hum", tone(400)[:20])]
    with np.errstate(all="raise", under="ignore"):
        decibels, labels = mixed(tmp_path, sounds, distractors=3)
    assert labels.any()
    assert decibels.max() < 60


def test_sounds_and_backgrounds_that_are_left_out_are_not_mixed(tmp_path):
    kept = [("", noise(1, 0)), ("hum", tone(400))]
    others = [("", tone(900)), ("hum", tone(2000)), ("chord", tone(4000))]
    decibels, _ = mixed(tmp_path, kept + others, left_out={"sound2.wav", "sound3.wav", "sound4.wav"})
    np.testing.assert_array_equal(decibels, mixed(tmp_path, kept)[0])


def test_what_cannot_be_mixed_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"no isolated sounds.*batch\.mixed"):
        mixed(tmp_path, [("", noise(1, 0))])
    with pytest.raises(ValueError, match="set steps_per_epoch"):
        Recipe(**ONLY_MIXED)


@pytest.mark.parametrize("crop", [None, 1.2])
def test_mixed_clips_follow_the_stored_ones(tmp_path, crop):
    training = small_training(batch={"weak": 0, "unlabelled": 3, "strong": 2, "mixed": 4}, crop_seconds=crop)
    data = tone_data(tmp_path, training)
    first, again = (next(data.epoch(np.random.default_rng(0))) for _ in range(2))
    frames = 48 if crop else SMALL_FRONT_END.clip_frames
    assert (first.levels.shape, first.frame_labels.shape) == ((9, frames, 8), (6, frames // 4, 2))
    assert_close(first, again)


def test_fresh_scenes_alone_teach_a_network_to_hear_real_mixtures(tmp_path):
    training = small_training(
        architecture={
            "dropout": 0,
            "linear_deviation": 0.1,
            "batch_norm_momentum": 0.1,
            "normalise_level": True,
        },
        **ONLY_MIXED,
        mixing={"pitch_semitones": 0, "filter_db": 3, "events": 1.5},
        optimiser="muon",
        label_encoding="share",
        edge_weight=5,
        schedule="cosine",
        learning_rate=0.02,
        epochs=1,
        steps_per_epoch=200,
        training_share=0.5,
    )
    outcome = train(training, tone_data(tmp_path, training), tmp_path / "checkpoint.pt", Device())
    assert outcome.history[-1]["held_out_f1"] > 0.8
    assert storage.rebuild(outcome.kept_network).band_deviation.min() > 1


def test_muon_moves_a_matrix_as_pytorch_does():
    torch.manual_seed(0)
    network = CRNN(small_training().network, CLASSES)
    ours, optimiser = network.gru.weight_hh_l0, Muon(network)
    start = ours.detach().clone()
    theirs = torch.nn.Parameter(start.clone())
    oracle = torch.optim.Muon([theirs], 0.1, 0.05, 0.9, adjust_lr_fn="match_rms_adamw")
    for _ in range(4):
        for each in network.parameters():
            each.grad = torch.randn_like(each)
        theirs.grad = ours.grad.clone()
        optimiser.step(torch.tensor(0.1))
        oracle.step()
    # PyTorch iterates in bfloat16.
    assert (ours - theirs).norm() < 0.03 * (theirs - start).norm()


def test_the_edge_loss_minds_a_late_onset_more_than_a_weak_middle():
    labels = torch.zeros(1, 40, 1)
    labels[0, 10:30] = 1

    def loss_with_a_miss_at(frame):
        logits = 16 * labels - 8
        logits[0, frame] = -8
        return edge_loss(logits, labels)

    assert loss_with_a_miss_at(10) > 3 * loss_with_a_miss_at(20) > 10 * loss_with_a_miss_at(0)


@pytest.mark.usefixtures("unpadded")
def test_other_sounds_are_heard_but_not_labelled_unless_they_are_left_out(tmp_path):
    sounds = [("", noise(3, 0)), ("hum", tone(400)), (OTHER, tone(4000))]
    band = MelSpectrogram(FRONT_END)(tone(4000).astype("f")).mean(axis=0).argmax()

    def share_with_it(**settings):
        decibels, labels = mixed(tmp_path, sounds, snr_db=(20, 30), **UNVARIED, **settings)
        assert not labels[..., [0, 2]].any()
        return (decibels[..., band] - np.median(decibels, axis=3) > 22).mean()

    assert share_with_it(others=3) > 0.05
    assert share_with_it(others=0) == share_with_it(others=3, left_out={"sound2.wav"}) == 0


@pytest.mark.usefixtures("unpadded")
def test_distractors_stand_out_from_the_background_without_a_label(tmp_path):
    sounds = [("", noise(3, 0)), ("hum", tone(400))]

    def share_that_stands_out(distractors):
        decibels, labels = mixed(tmp_path, sounds, events=1e-9, snr_db=(20, 30), distractors=distractors)
        assert not labels.any()
        loudest = decibels.max(axis=3).mean(axis=2)
        return (loudest > loudest.min(axis=1, keepdims=True) + 12).mean()

    assert share_that_stands_out(0) == 0
    assert share_that_stands_out(4) > 0.15
