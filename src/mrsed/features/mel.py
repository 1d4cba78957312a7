"""The mel spectrogram: symmetric Hamming window, centred frames, magnitudes, Slaney's scale."""

import numpy as np
import torch
from torchaudio.functional import melscale_fbanks

from mrsed.audio import Samples
from mrsed.features.levels import LEVELS_PER_DB, MIN_MAGNITUDE, Levels
from mrsed.features.settings import FrontEnd

_BLOCK_SAMPLES = 1 << 17  # of FFT input at once, which stays in the processor's cache
_GROUP_BANDS = 16


def decibels(magnitudes: torch.Tensor) -> torch.Tensor:
    return 20 * magnitudes.clamp(min=MIN_MAGNITUDE).log10()


class MelSpectrogram:
    def __init__(self, front_end: FrontEnd) -> None:
        self.front_end = front_end
        fft, rate = front_end.fft, front_end.sample_rate
        self.window = torch.hamming_window(front_end.window, periodic=False)
        self.filters = melscale_fbanks(
            fft // 2 + 1, 0, rate / 2, front_end.mel_bands, rate, mel_scale="slaney"
        )
        # Nearly all of the filter matrix is zero, so each group multiplies only the bins it covers.
        self._groups = []
        for group in self.filters.split(_GROUP_BANDS, dim=1):
            covered = group.any(dim=1).nonzero()
            bins = slice(int(covered[0]), int(covered[-1]) + 1)
            self._groups.append((bins, group[bins].contiguous().numpy()))

    def magnitudes(self, samples: Samples) -> torch.Tensor:
        """(frames, bands); frame i is centred on sample i * hop."""
        fft, window, hop = self.front_end.fft, self.front_end.window, self.front_end.hop
        padded = torch.from_numpy(np.pad(samples, fft // 2, mode="reflect"))
        frames = padded[(fft - window) // 2 :].unfold(0, window, hop)[: 1 + len(samples) // hop]
        block_frames = _BLOCK_SAMPLES // fft
        windowed = torch.zeros(block_frames, fft)
        spectrum = np.empty((len(frames), fft // 2 + 1), np.float32)
        for start in range(0, len(frames), block_frames):
            block = frames[start : start + block_frames]
            torch.mul(block, self.window, out=windowed[: len(block), :window])
            # NumPy's complex magnitude is vectorised, and PyTorch's is not.
            np.abs(torch.fft.rfft(windowed[: len(block)]).numpy(), out=spectrum[start : start + len(block)])
        return torch.from_numpy(np.hstack([spectrum[:, bins] @ weights for bins, weights in self._groups]))

    def __call__(self, samples: Samples) -> Levels:
        levels = decibels(self.magnitudes(samples)).mul_(LEVELS_PER_DB).round_()
        return levels.clamp_(max=np.iinfo(np.int16).max).to(torch.int16).numpy()
