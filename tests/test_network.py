import math

import librosa
import numpy as np
import pytest
import torch
from networks import CLASSES, RESOLUTIONS, paper_training, small_training
from plain_model import PlainCRNN, plain_input, plain_loss
from torch import nn
from torch.testing import assert_close

from mrsed.errors import InputError
from mrsed.model import storage
from mrsed.model.block import random_bits
from mrsed.model.crnn import CRNN
from mrsed.model.device import Device
from mrsed.training.losses import losses

TEN_CLASSES = list("abcdefghij")


class SameDropout(nn.Module):
    """Draws the bits that a block of ours draws from the same state of the generator."""

    def forward(self, x):
        if not self.training:
            return x
        dropped = np.unpackbits(random_bits(x.numel(), 128, x.device), count=x.numel(), bitorder="little")
        last = x.permute(0, 2, 3, 1)
        return (last * torch.from_numpy(dropped == 0).view(last.shape) * 2).permute(0, 3, 1, 2)


def twins(resolution, **architecture):
    """Our network and the plain one, with the same weights and the same dropout masks."""
    torch.manual_seed(0)
    settings = paper_training(resolution).network
    changed = settings.architecture.model_copy(update=architecture)
    ours = CRNN(settings.model_copy(update={"architecture": changed}), TEN_CLASSES)
    plain = PlainCRNN(settings.mel_pooling, pool=nn.MaxPool2d if changed.pooling == "max" else nn.AvgPool2d)
    with torch.no_grad():
        ours.band_mean.normal_(-30, 5)
        ours.band_deviation.uniform_(10, 20)
        for mine, theirs in zip(ours.parameters(), plain.parameters(), strict=True):
            theirs.copy_(mine.add_(0.05 * torch.randn(mine.shape)))
    for block in plain.blocks:
        block[3] = SameDropout()
    ours.dropout = plain.dropout = nn.Identity()
    return ours, plain


def spectrograms(network, clips=4, frames=42):
    return -40 + 25 * torch.randn(clips, frames, len(network.band_mean))


@pytest.mark.parametrize("resolution", RESOLUTIONS)
def test_parameter_count(resolution):
    network = CRNN(paper_training(resolution).network, TEN_CLASSES)
    assert sum(parameter.numel() for parameter in network.parameters()) == 1_112_420


@pytest.mark.parametrize("kernels", ["off", "on"])
@pytest.mark.parametrize(
    ("resolution", "pooling"), [*((each, "average") for each in RESOLUTIONS), ("BS", "max")]
)
def test_outputs_loss_and_gradients_are_the_plain_models(monkeypatch, resolution, pooling, kernels):
    monkeypatch.setenv("MRSED_KERNELS", kernels)
    ours, plain = twins(resolution, pooling=pooling)
    decibels = spectrograms(ours)
    standardised = plain_input(decibels, ours.band_mean, ours.band_deviation)
    tags, frame_labels = torch.rand(1, 10).round(), torch.rand(2, 10, 10).round()
    with torch.random.fork_rng(devices=[]):
        teacher, student = torch.no_grad()(ours)(decibels.flip(0)), ours(decibels)
    plain_teacher, plain_student = torch.no_grad()(plain)(standardised.flip(0)), plain(standardised)
    assert_close(tuple(student[1:]), plain_student, atol=2e-5, rtol=0)

    parts = losses(student, teacher, tags, frame_labels)
    loss = parts.weak + parts.strong + 1.5 * parts.consistency
    expected = plain_loss(plain_student, plain_teacher, tags, frame_labels, 1.5)
    assert_close(loss, expected)
    gradients = torch.autograd.grad(loss, list(ours.parameters()))
    for mine, theirs in zip(gradients, torch.autograd.grad(expected, list(plain.parameters())), strict=True):
        assert (mine - theirs).norm() <= 2e-3 * theirs.norm() + 1e-5

    with torch.no_grad():
        assert_close(tuple(ours.eval()(decibels)[1:]), plain.eval()(standardised), atol=5e-5, rtol=0)


def test_initial_weights():
    torch.manual_seed(0)
    network = CRNN(paper_training("BS").network, TEN_CLASSES).requires_grad_(False)
    block = network.blocks[-1]
    assert block.convolution.weight.abs().max() == pytest.approx(math.sqrt(2 * 6 / (2 * 128 * 9)), rel=1e-3)
    assert block.norm.weight.mean() == pytest.approx(1, abs=0.01)
    assert block.norm.weight.std() == pytest.approx(0.02, rel=0.2)
    for layer in (block.gate, network.frame_layer, network.attention_layer):
        assert layer.weight.std() == pytest.approx(0.01, rel=0.05)
    assert_close(network.gru.weight_hh_l1.T @ network.gru.weight_hh_l1, torch.eye(128))
    for name, parameter in network.named_parameters():
        if "bias" in name:
            assert parameter.any() == name.startswith("gru")


@pytest.mark.parametrize("steps", [1, 26, 32, 128, 200])
def test_every_bit_of_a_dropout_mask_has_its_probability(steps):
    torch.manual_seed(steps)
    words = random_bits(64 * 20_000, steps, torch.device("cpu")).view(torch.int64)
    shares = ((words[:, None] >> torch.arange(64)) & 1).float().mean(dim=0)
    assert (shares - steps / 256).abs().max() < 0.015
    assert shares.mean() == pytest.approx(steps / 256, abs=0.002)


def test_bfloat16_is_close_to_float32(monkeypatch):
    monkeypatch.setenv("MRSED_KERNELS", "off")  # the kernels keep to float32
    ours, _ = twins("BS")
    decibels = spectrograms(ours)
    with torch.no_grad():
        ours(decibels)
        exact = ours.eval().score(decibels)
        with Device(bfloat16=True).autocast():
            rounded = ours.score(decibels)
    assert rounded.dtype == torch.float32
    assert 0 < (rounded - exact).abs().mean() < 0.01


def test_a_normalised_level_ignores_gain_and_padding():
    network = CRNN(small_training(architecture={"normalise_level": True}).network, CLASSES)
    decibels = spectrograms(network).clamp(-60, 0)
    padded = torch.cat([decibels, torch.full_like(decibels, -100)], dim=1)
    assert_close(network.within_range(decibels + 20), network.within_range(decibels))
    assert_close(network.within_range(padded)[:, :42], network.within_range(decibels))


@pytest.mark.parametrize("resolution", RESOLUTIONS)
def test_a_limited_bandwidth_ignores_exactly_the_bands_that_reach_past_it(resolution):
    ours, _ = twins(resolution, bandwidth=0.92)
    bands = ours.settings.front_end.mel_bands
    upper_edges = librosa.mel_frequencies(bands + 2, fmax=8000)[2:]
    decibels = (-40 + 10 * torch.randn(2, 8, bands)).requires_grad_()
    ours.eval().score(decibels).sum().backward()
    assert decibels.grad.any(dim=(0, 1)).tolist() == (upper_edges <= 0.92 * 8000).tolist()


def test_digital_silence_scores_zero():
    network = CRNN(small_training().network, CLASSES).eval()
    decibels = spectrograms(network, frames=40)
    decibels[:, 20:] = -100
    scores = network.score(decibels)
    assert scores[:, :5].all()
    assert not scores[:, 5:].any()


def test_a_saved_network_spells_out_its_settings_and_scores_the_same(tmp_path):
    network = CRNN(small_training().network, CLASSES).eval()
    storage.save(tmp_path / "model.pt", "model", {"network": storage.describe(network)})
    saved = storage.load(tmp_path / "model.pt", "model")["network"]
    assert set(saved["settings"]["architecture"]) == set(type(network.settings.architecture).model_fields)
    decibels = spectrograms(network)
    assert torch.equal(storage.rebuild(saved).score(decibels), network.score(decibels))


def test_one_changed_byte_of_a_saved_tensor_is_noticed(tmp_path):
    path = tmp_path / "model.pt"
    storage.save(path, "model", {"weights": torch.zeros(100_000)})
    damaged = bytearray(path.read_bytes())
    damaged[len(damaged) // 2] = 1
    path.write_bytes(damaged)
    with pytest.raises(InputError, match=r"model\.pt: is damaged"):
        storage.load(path, "model")
