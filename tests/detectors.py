"""Small detectors that need no training."""

import torch
from recordings import TONES

from mrsed import Detector
from mrsed.decoding.median import MedianRule
from mrsed.decoding.settings import Decoder
from mrsed.features.mel import MelSpectrogram
from mrsed.features.settings import Resolution
from mrsed.model.device import Device
from mrsed.model.network import build_network
from mrsed.model.networks.crnn import CrnnArchitecture
from mrsed.model.settings import NetworkSettings

FINE = Resolution(fft=256, window=256, hop=128, mel_bands=8, mel_pooling=(2, 4))
MIDDLE = Resolution(fft=512, window=383, hop=255, mel_bands=8, mel_pooling=(2, 4))
COARSE = Resolution(fft=600, window=600, hop=300, mel_bands=16, mel_pooling=(4, 4))
UNPOOLED = FINE.model_copy(update={"time_pooling": (1, 1)})  # the same windows, with finer scores


def network(resolution, classes, clip_seconds=2, **architecture):
    settings = NetworkSettings(
        front_end=resolution.front_end(16000, clip_seconds),
        time_pooling=resolution.time_pooling,
        mel_pooling=resolution.mel_pooling,
        architecture=CrnnArchitecture(**{"filters": (2, 2), "gru_units": 2, "gru_layers": 1} | architecture),
    )
    return build_network(settings, classes).eval()


def detector_of(networks, fusion=None):
    decoder = Decoder(rules=dict.fromkeys(networks[0].classes, MedianRule(median_seconds=0.1)))
    return Detector(networks, decoder, {"system": "test"}, Device(), fusion)


def random_detector(resolutions, classes=("a", "b", "c"), fusion=None, **settings):
    """Its scores vary with the sound and with the place in the window, so any misplacement shows."""
    torch.manual_seed(0)
    networks = [network(each, classes, **settings) for each in resolutions]
    for each in networks:
        each.band_mean.fill_(-20)
        each.band_deviation.fill_(5)
        for parameter in each.parameters():
            torch.nn.init.normal_(parameter, 0, 0.7)
        each.frame_layer.bias.data.zero_()
        each.frame_layer.weight.data.mul_(4)
    return detector_of(networks, fusion)


@torch.no_grad()
def tone_detector(tones=TONES):
    """Weights set by hand, so that each of the two `tones` follows the level of its band."""
    model = network(FINE, list(tones))
    for parameter in model.parameters():
        parameter.zero_()
    front_end = model.settings.front_end
    bins = [round(hertz / front_end.sample_rate * front_end.fft) for hertz in tones.values()]
    low, high = MelSpectrogram(front_end).filters[bins].argmax(dim=1)
    # Only the two bands pass, as plus and minus (1000 + decibels). Each filter picks one, above 10 dB.
    model.band_mean.fill_(-1000)
    model.band_deviation.fill_(1e9)
    model.band_deviation[low], model.band_deviation[high] = 1, -1
    first, second = model.blocks
    first.convolution.weight[:, 0, 1, 1] = torch.tensor([1, -1])
    first.convolution.bias.fill_(-1010)
    second.convolution.weight[:, :, 1, 1] = torch.eye(2)
    for block in model.blocks:
        block.norm.weight.fill_(1)
        block.gate.weight.copy_(torch.eye(2))
    model.gru.bias_ih_l0[2:4] = -20  # forgets the past
    model.gru.weight_ih_l0[4:] = torch.eye(2)
    model.frame_layer.weight[:, :2] = 10 * torch.eye(2)
    model.frame_layer.bias.fill_(-5)
    return detector_of([model])
