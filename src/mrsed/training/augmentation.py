"""Random changes to mel spectrograms in decibels, shaped (clips, frames, bands)."""

from typing import TypeVar

import numpy as np
import numpy.typing as npt
import torch
from torch import Tensor

from mrsed.features.levels import MIN_MAGNITUDE, NEPERS_PER_DB, SILENCE_DB
from mrsed.model.network import sounding_frames

Numbers = TypeVar("Numbers", Tensor, npt.NDArray[np.float64])

_MOST_PIECES = 6
_SHARE_LOW_PASSED = 0.2
_STOP_DB = (20, 80)  # a file's own noise fills the emptied bands, so the depth varies


def add_noise(decibels: Tensor, snr_db: float) -> Tensor:
    """Gaussian noise on the linear values, `snr_db` under each band's RMS in its clip."""
    magnitudes = (decibels * NEPERS_PER_DB).exp_()
    deviation = magnitudes.square().mean(dim=1, keepdim=True).sqrt_() * 10 ** (-snr_db / 20)
    noisy = magnitudes.addcmul_(torch.randn_like(magnitudes), deviation)
    return noisy.abs_().clamp_(min=MIN_MAGNITUDE).log_().div_(NEPERS_PER_DB)


def filter_curve(corners: Numbers, numbers: Numbers, places: Numbers) -> Numbers:
    """Straight lines through gains at the `corners`, whose `numbers` count from 0, read at those `places`."""
    return corners @ (1 - abs(places - numbers[:, None])).clip(min=0)


def filter_augment(decibels: Tensor, limit_db: float) -> Tensor:
    """A random gain over the bands of each clip, linear in 3 to 6 pieces (after Nam et al., 2022)."""
    clips, _, bands = decibels.shape
    # The number of pieces stays on the device, so corners are drawn for the most that there can be.
    pieces = torch.randint(3, _MOST_PIECES + 1, (), device=decibels.device)
    corners = decibels.new_empty(clips, 1, _MOST_PIECES + 1).uniform_(-limit_db, limit_db)
    places = pieces * torch.linspace(0, 1, bands, dtype=decibels.dtype, device=decibels.device)
    gains = filter_curve(corners, torch.arange(_MOST_PIECES + 1, device=decibels.device), places)
    # Silence stays silent, as it would behind a real filter.
    return decibels + gains * sounding_frames(decibels)


def low_pass(decibels: Tensor, fewest_bands: int) -> Tensor:
    """Some clips lose their upper bands, as audio does that was once at a lower sample rate."""
    clips, _, bands = decibels.shape
    chosen, place, depth = torch.rand(3, clips, 1, 1, dtype=decibels.dtype, device=decibels.device)
    beyond = torch.arange(bands, device=decibels.device) - (fewest_bands + place * (bands - fewest_bands))
    loss = (beyond / 2).clamp(0, 1) * (_STOP_DB[0] + depth * (_STOP_DB[1] - _STOP_DB[0]))
    return (decibels - loss * (chosen < _SHARE_LOW_PASSED)).clamp(min=SILENCE_DB)
