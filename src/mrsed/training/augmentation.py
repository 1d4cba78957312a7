"""Random changes to mel spectrograms in decibels, shaped (clips, frames, bands)."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from mrsed.features.levels import MIN_MAGNITUDE
from mrsed.model.network import sounding_frames

_NEPERS_PER_DB = math.log(10) / 20


def add_noise(decibels: Tensor, snr_db: float) -> Tensor:
    """Gaussian noise on the linear values, `snr_db` under each band's RMS in its clip."""
    magnitudes = (decibels * _NEPERS_PER_DB).exp_()
    deviation = magnitudes.square().mean(dim=1, keepdim=True).sqrt_() * 10 ** (-snr_db / 20)
    noisy = magnitudes.addcmul_(torch.randn_like(magnitudes), deviation)
    return noisy.abs_().clamp_(min=MIN_MAGNITUDE).log_().div_(_NEPERS_PER_DB)


def filter_augment(decibels: Tensor, limit_db: float) -> Tensor:
    """A random gain over the bands of each clip, linear in 3 to 6 pieces (after Nam et al., 2022)."""
    clips, _, bands = decibels.shape
    corners = torch.empty(clips, 1, int(torch.randint(3, 7, ())) + 1).uniform_(-limit_db, limit_db)
    gains = functional.interpolate(corners, bands, mode="linear", align_corners=True)
    # Silence stays silent, as it would behind a real filter.
    return decibels + gains.to(decibels.device) * sounding_frames(decibels)
