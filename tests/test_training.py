import copy
import math

import numpy as np
import pandas as pd
import pytest
import torch
from networks import CLASSES, small_training, tone_data
from plain_model import PlainCRNN, plain_input, plain_loss
from torch.testing import assert_close

from mrsed.core.events import label_table
from mrsed.core.tsv import read_tsv
from mrsed.errors import InputError
from mrsed.model import storage
from mrsed.model.device import Device
from mrsed.training import mean_teacher
from mrsed.training.augmentation import add_noise, filter_augment
from mrsed.training.data import TrainingData
from mrsed.training.loop import train
from mrsed.training.mean_teacher import MeanTeacher
from mrsed.training.recipe import Recipe

SUPERVISED = {"batch": {"weak": 0, "unlabelled": 0, "strong": 8}, "consistency_weight": 0}
DEVICES = [
    Device(),
    Device(bfloat16=True),
    pytest.param(
        Device("cuda", True), marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
    ),
]


def trained(folder, training, device=None, name="checkpoint.pt"):
    data = tone_data(folder, training)
    return train(training, data, folder / name, device or Device())


def same_weights(first, second):
    weights = (outcome.kept_network["weights"].values() for outcome in (first, second))
    return all(map(torch.equal, *weights))


def test_steps_are_those_of_a_plain_mean_teacher(tmp_path, monkeypatch):
    monkeypatch.setattr(mean_teacher, "add_noise", lambda decibels, snr_db: decibels - snr_db / 10)
    training = small_training(architecture={"dropout": 0, "linear_deviation": 0.3})
    data = tone_data(tmp_path, training)
    torch.manual_seed(0)
    learner = MeanTeacher(training, CLASSES, Device())
    learner.fit_scaling(data.all_levels())
    student = PlainCRNN((2, 4), classes=2, filters=(8, 8), units=8)
    for module in student.modules():
        module.p = 0
    teacher = copy.deepcopy(student)
    pairs = [(learner.student, student), (learner.teacher, teacher)]
    for ours, plain in pairs:
        for mine, theirs in zip(ours.parameters(), plain.parameters(), strict=True):
            theirs.data.copy_(mine)
    assert not torch.equal(student.frames.weight, teacher.frames.weight)

    everything = np.concatenate(list(data.all_levels())) / 128
    heard = plain_input(torch.from_numpy(everything).float(), 0, 1).flatten(0, 1)
    scaling = heard.mean(dim=0), heard.std(dim=0, correction=0)
    optimiser = torch.optim.Adam(student.parameters())
    for step, batch in enumerate(data.epoch(np.random.default_rng(0)), 1):
        learner.step(batch, epochs_done=15 * step)
        ramp = math.exp(-5 * (1 - min(1, 15 * step / 50)) ** 2)
        decibels = batch.levels / 128
        outputs = student(plain_input(decibels, *scaling)), teacher(plain_input(decibels - 3, *scaling))
        optimiser.zero_grad()
        plain_loss(
            *outputs, torch.from_numpy(batch.tags), torch.from_numpy(batch.frame_labels), 2 * ramp
        ).backward()
        optimiser.param_groups[0]["lr"] = 1e-3 * ramp
        optimiser.step()
        decay = min(1 - 1 / (step + 1), 0.999)
        for average, latest in zip(teacher.parameters(), student.parameters(), strict=True):
            average.data = decay * average.data + (1 - decay) * latest.data
    assert step == 4

    for ours, plain in pairs:
        for (name, mine), theirs in zip(ours.named_parameters(), plain.parameters(), strict=True):
            # Batch norm cancels this bias, so Adam moves it by rounding errors alone.
            if not name.endswith("convolution.bias"):
                assert_close(mine, theirs, atol=2e-5, rtol=0, check_stride=False)
        assert_close(ours.blocks[1].norm.running_var, plain.blocks[1][1].running_var, atol=1e-4, rtol=1e-4)


def test_the_teachers_noise_is_30_db_under_each_bands_rms():
    torch.manual_seed(0)
    magnitudes = (
        (1 + torch.rand(2, 5000, 3)) * torch.tensor([1e-3, 1, 50]) * torch.tensor([1, 10])[:, None, None]
    )
    noise = 10 ** (add_noise(20 * magnitudes.log10(), Recipe().teacher_snr_db) / 20) - magnitudes
    snr = 10 * (magnitudes.square().mean(dim=1) / noise.square().mean(dim=1)).log10()
    assert_close(snr, torch.full((2, 3), 30.0), atol=0.3, rtol=0)


def test_filter_augment_is_a_bounded_steady_gain_that_leaves_silence_alone():
    decibels = torch.zeros(8, 5, 64)
    decibels[:, -1] = -100
    gains = filter_augment(decibels, 6) - decibels
    assert 3 < gains.abs().max() <= 6
    assert torch.equal(gains[:, 0], gains[:, 3])
    assert not torch.equal(gains[0], gains[1])
    assert not gains[:, -1].any()


def test_filter_augment_has_three_to_six_straight_pieces():
    torch.manual_seed(0)
    # With 61 bands, every corner falls on a band.
    bends = [filter_augment(torch.zeros(8, 1, 61), 6).diff(n=2).abs().amax(dim=0) > 1e-4 for _ in range(40)]
    assert {int(each.sum()) + 1 for each in bends} == {3, 4, 5, 6}


def test_an_epoch_ends_with_the_shortest_split_and_spares_the_held_out_fifth(tmp_path):
    data = tone_data(tmp_path, small_training(), weak=20, unlabelled=40, strong=35)
    names = pd.Series(data.caches["strong"].filenames)
    assert set(names[data.held_out]) == set(names) - set(names.sample(frac=0.8, random_state=26))
    batches = list(data.epoch(np.random.default_rng(0)))
    assert [len(batch.levels) for batch in batches] == [9] * 7
    seen = {row.tobytes() for batch in batches for row in batch.levels[-4:].numpy()}
    assert len(seen) == 28
    assert seen.isdisjoint(row.tobytes() for row in data.caches["strong"].read(data.held_out))


def test_frame_labels_floor_onset_and_offset(tmp_path):
    training = small_training()
    labels = label_table(
        [("1.wav", 0.29, 0.7, "chord"), ("1.wav", 1.85, 2.3, "hum"), ("2.wav", None, None, "")]
    )
    data = TrainingData(training, CLASSES, tone_data(tmp_path, training).caches, label_table([]), labels)
    expected = np.zeros((2, 20, 2))
    expected[0, 2:7, 1] = expected[0, 18:, 0] = 1
    np.testing.assert_array_equal(data.frame_labels(np.array([1, 2])), expected)


@pytest.mark.parametrize("crop_seconds", [None, 1.2])
def test_labels_stay_with_their_sounds(tmp_path, crop_seconds):
    data = tone_data(tmp_path, small_training(**SUPERVISED, crop_seconds=crop_seconds))
    for batch in data.epoch(np.random.default_rng(0)):
        length = batch.frame_labels.shape[1]
        assert length == (12 if crop_seconds else 20)
        loud = batch.levels.numpy()[:, 3 : 4 * length : 4, [1, 6]] > 10 * 128
        assert (loud != batch.frame_labels).sum(axis=1).max() <= 2


@pytest.mark.parametrize("device", DEVICES, ids=str)
def test_it_learns_and_keeps_the_best_epoch(tmp_path, device):
    training = small_training(
        architecture={"dropout": 0.125, "batch_norm_momentum": 0.1, "linear_deviation": 0.3},
        schedule="cosine",
        learning_rate=0.02,
        steps_per_epoch=25,
        **SUPERVISED,
    )
    outcome = trained(tmp_path, training, device)
    history = read_tsv(tmp_path / "checkpoint.tsv")
    assert history["epoch"].tolist() == [1, 2, 3]
    assert history["held_out_f1"].max() > 0.8
    assert outcome.kept_epoch == history["held_out_f1"].argmax() + 1


def test_the_seed_decides_the_weights(tmp_path_factory):
    first, again, other = (
        trained(tmp_path_factory.mktemp("run"), small_training(seed)) for seed in (1, 1, 2)
    )
    assert same_weights(first, again)
    assert not same_weights(first, other)


def test_another_default_dtype_trains_the_same_weights(tmp_path):
    training = small_training(epochs=1, filter_augment_db=3, edge_weight=1, optimiser="muon")
    usual = trained(tmp_path, training)
    (folder := tmp_path / "double").mkdir()
    torch.set_default_dtype(torch.float64)
    try:
        assert same_weights(trained(folder, training), usual)
    finally:
        torch.set_default_dtype(torch.float32)


def test_a_training_stopped_in_its_second_epoch_resumes_exactly(tmp_path_factory, tmp_path, monkeypatch):
    training = small_training(training_share=1, ramp_epochs=1, filter_augment_db=3)
    undisturbed = trained(tmp_path_factory.mktemp("undisturbed"), training)
    step, taken = MeanTeacher.step, []

    def stopping_step(learner, *arguments, **keywords):
        taken.append(learner.steps_done)
        if len(taken) == 7:
            raise KeyboardInterrupt
        return step(learner, *arguments, **keywords)

    monkeypatch.setattr(MeanTeacher, "step", stopping_step)
    with pytest.raises(KeyboardInterrupt):
        trained(tmp_path, training)
    assert same_weights(trained(tmp_path, training), undisturbed)
    assert taken == [*range(7), *range(4, 12)]


def test_a_truncated_checkpoint_is_named_and_kept(tmp_path):
    storage.save(checkpoint := tmp_path / "checkpoint.pt", "checkpoint", {"learner": torch.zeros(1000)})
    checkpoint.write_bytes(checkpoint.read_bytes()[:2000])
    with pytest.raises(InputError, match=r"checkpoint\.pt: is damaged.*Delete it"):
        trained(tmp_path, small_training())
    assert checkpoint.exists()


def test_a_loss_that_is_not_finite_stops_the_training(tmp_path):
    with pytest.raises(InputError, match=r"not finite.*epoch 1"):
        trained(tmp_path, small_training(learning_rate=1e30))
    assert not (tmp_path / "checkpoint.pt").exists()


def test_a_split_that_the_recipe_needs_and_the_corpus_lacks_is_named(tmp_path):
    with pytest.raises(InputError, match=r"no unlabelled clips.*batch\.unlabelled"):
        tone_data(tmp_path, small_training(), unlabelled=0)


def test_files_that_are_left_out_are_neither_trained_on_nor_choose_the_epoch(tmp_path):
    training = small_training(steps_per_epoch=20)
    left_out = {"weak": {"1.wav"}, "unlabelled": {"2.wav"}, "strong": {f"{n}.wav" for n in range(20)}}
    whole, data = (tone_data(tmp_path, training, left_out=each) for each in (None, left_out))
    assert min(data.held_out) >= 20
    batches = [*data.all_levels(), *(batch.levels.numpy() for batch in data.epoch(np.random.default_rng(0)))]
    seen = {row.tobytes() for batch in batches for row in batch}
    assert len(seen) == 7 + 14 + 16
    for split, names in left_out.items():
        cache = data.caches[split]
        assert seen.isdisjoint(row.tobytes() for row in cache.read(list(map(cache.filenames.index, names))))
    assert data.content_digest() != whole.content_digest()


def test_the_log_leaves_out_losses_that_the_recipe_does_not_use(tmp_path, caplog):
    training = small_training(epochs=1, batch={"weak": 0, "unlabelled": 0, "strong": 4}, consistency_weight=0)
    with caplog.at_level("INFO"):
        train(training, tone_data(tmp_path, training), tmp_path / "checkpoint.pt", Device())
    assert caplog.messages[-1].split()[4::2] == ["strong_loss", "held_out_f1"]
