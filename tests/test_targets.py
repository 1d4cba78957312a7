"""What labels teach: encodings, unsure spans, soft labels, and the tags of long recordings."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from networks import CLASSES, SMALL_FRONT_END, isolated_sounds, small_training, tone_data, tone_of

from mrsed.core.events import label_table, unsure
from mrsed.model import storage
from mrsed.model.device import Device
from mrsed.model.inference import score_recordings
from mrsed.model.network import Outputs
from mrsed.training.data import TrainingData
from mrsed.training.loop import train
from mrsed.training.losses import edge_loss, losses
from mrsed.training.targets import frame_targets

TENTHS = st.integers(-20, 80)


def data_with(folder, strong=None, weak=None, **recipe):
    training, none = small_training(training_share=1, **recipe), label_table([])
    caches = tone_data(folder, training, strong=4, unlabelled=3).caches
    return TrainingData(
        training, CLASSES, caches, *(none if each is None else each for each in (weak, strong))
    )


@given(st.lists(st.tuples(TENTHS, TENTHS, st.integers(0, 1), st.sampled_from([0.25, 0.5, 1])), max_size=6))
def test_shares_are_the_means_of_a_finer_grid(events):
    fine = np.zeros((60, 2))
    for onset, offset, label, certainty in events:
        filled = fine[max(0, onset) : max(0, offset), label]
        np.maximum(filled, certainty, out=filled)
    spans = np.array(events, float).reshape(-1, 4) / (10, 10, 1, 1)
    np.testing.assert_allclose(
        frame_targets(spans, 6, 2, "share"), fine.reshape(6, 10, 2).mean(axis=1), atol=1e-6
    )


@pytest.mark.parametrize("time_pooling", [(2, 2), (1,)])
def test_shares_keep_an_events_length_and_middle(tmp_path, time_pooling):
    labels = label_table([("1.wav", 0.29, 0.73, "chord")])
    data = data_with(tmp_path, labels, label_encoding="share", time_pooling=time_pooling)
    (targets,) = data.frame_labels(np.array([1]))[..., 1]
    seconds = 0.025 * np.prod(time_pooling)
    assert targets.sum() * seconds == pytest.approx(0.44)
    assert np.average(np.arange(len(targets)) + 0.5, weights=targets) * seconds == pytest.approx(
        0.51, abs=0.005
    )


def test_unsure_rows_and_certainties_reach_the_frames(tmp_path):
    rows = [
        ("0.wav", 0.25, 0.5, unsure()),
        ("0.wav", 1.75, np.inf, unsure("chord")),
        ("0.wav", 0.4, 0.8, "hum"),
        ("1.wav", None, None, unsure("hum")),
        ("2.wav", None, None, unsure()),
    ]
    data = data_with(tmp_path, label_table(rows).assign(certainty=0.75))
    expected = np.zeros((2, 20, 2))
    expected[0, 5:8, 0] = 0.75
    expected[0, 2:5] = expected[0, 17:, 1] = expected[1, :, 0] = np.nan
    np.testing.assert_array_equal(data.frame_labels(np.array([0, 1])), expected)
    for batch in data.epoch(np.random.default_rng(0)):
        assert not np.isnan(batch.frame_labels).all(axis=(1, 2)).any()


def test_unsure_rows_and_certainties_reach_the_tags_and_their_digest(tmp_path):
    rows = [("0.wav", None, None, "hum"), ("0.wav", None, None, unsure()), ("1.wav", 0, 1, unsure("hum"))]
    soft, hard = (data_with(tmp_path, weak=label_table(rows).assign(certainty=each)) for each in (0.5, 1))
    np.testing.assert_array_equal(soft.tags.of_recordings[:3], [[0.5, np.nan], [np.nan, 0], [0, 0]])
    assert soft.content_digest() != hard.content_digest()


def test_no_supervised_loss_moves_what_is_not_annotated():
    torch.manual_seed(0)
    logits = torch.randn(2, 12, 2, requires_grad=True)
    tags, frames = torch.tensor([[1, torch.nan]]), torch.rand(1, 12, 2).round()
    frames[0, 4:9, 0] = frames[0, :2] = torch.nan
    loss = sum(losses(Outputs.pooled(logits), None, tags, frames)) + edge_loss(logits[1:], frames)
    loss.backward()
    assert loss.isfinite()
    assert logits.grad.isfinite().all()
    assert torch.equal(logits.grad == 0, torch.cat([tags[:, None].expand(1, 12, 2), frames]).isnan())


def long_recordings(folder, count, seed):
    """Each lasts twelve windows, and has one call of half a second."""
    folder.mkdir()
    random, times = np.random.default_rng(seed), np.arange(37_000) / 2000
    middles = random.uniform(0.5, 18, count)
    sounds = [
        (
            CLASSES[n % 2],
            random.normal(0, 0.02, len(times)) + tone_of(n % 2, times) * (abs(times - at) < 0.25),
        )
        for n, at in enumerate(middles)
    ]
    return *isolated_sounds(folder, SMALL_FRONT_END, sounds), middles


def tagged_data(folder, seed=0, count=4, steps=250):
    training = small_training(
        seed,
        {"dropout": 0, "batch_norm_momentum": 0.1, "linear_deviation": 0.3, "gru_layers": 1},
        batch={"weak": 8, "unlabelled": 0, "strong": 0},
        consistency_weight=0,
        schedule="cosine",
        learning_rate=0.02,
        epochs=1,
        steps_per_epoch=steps,
        training_share=1,
    )
    cache, tags, _ = long_recordings(folder / "tagged", count, seed)
    caches = dict.fromkeys(["weak", "unlabelled", "strong"], cache)
    return training, TrainingData(training, CLASSES, caches, tags, label_table([]))


def test_a_long_recordings_tag_is_shared_out_and_goes_to_the_window_that_the_network_believes(tmp_path):
    _, data = tagged_data(tmp_path, steps=30)
    cache, believed = data.caches["weak"], [3, 17, 24, 47]
    row_of = {levels.tobytes(): row for row, levels in enumerate(cache.read(range(48)))}

    def clip_scores(_, rows):
        return np.isin(rows, believed)[:, None].repeat(2, axis=1)

    first = next(data.epoch(np.random.default_rng(0)))
    np.testing.assert_allclose(first.tags.sum(axis=1), 1 / 12, atol=1e-6)
    for batch in data.epoch(np.random.default_rng(0), clip_scores):
        for levels, targets in zip(batch.levels.numpy(), batch.tags, strict=True):
            row = row_of[levels.tobytes()]
            tagged = row // 12 % 2
            assert targets[[tagged, 1 - tagged]] == pytest.approx([float(row in believed), 0], abs=1e-6)


def test_the_tags_of_long_recordings_teach_where_the_call_is(tmp_path):
    training, data = tagged_data(tmp_path, count=20)
    network = storage.rebuild(train(training, data, tmp_path / "checkpoint.pt", Device()).kept_network)
    unheard, _, middles = long_recordings(tmp_path / "unheard", 6, seed=100)
    scores = score_recordings(network, unheard, range(6), Device())
    for number, middle in enumerate(middles):
        own = scores.of_recording(number)[:, number % 2]
        distances = abs((np.arange(len(own)) + 0.5) * scores.frame_seconds - middle)
        assert own[distances < 0.25].mean() > 0.5
        assert own[distances > 2].max() < 0.5
