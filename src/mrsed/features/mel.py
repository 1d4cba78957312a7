"""The mel spectrogram: symmetric Hamming window, centred frames, magnitudes, Slaney's scale."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from mrsed.core.audio import Samples
from mrsed.errors import InputError
from mrsed.features.levels import LEVELS_PER_DB, MIN_MAGNITUDE, Levels
from mrsed.features.settings import FrontEnd
from mrsed.native.switch import kernel_mode

try:
    from torchaudio.functional import melscale_fbanks
except (RuntimeError, OSError, ImportError) as error:
    raise InputError(
        f"torchaudio does not match PyTorch ({error}). Replace them as a pair, with `make setup CUDA=...` "
        "or as docs/cluster.md shows"
    ) from error

_BLOCK_SAMPLES = 1 << 17  # this much input to the FFT stays in the processor's cache
_RIPPLE = 1e-5  # the share of a constant that resampling and rounding may leave as noise


@contextmanager
def float32_by_default() -> Iterator[None]:
    """This is for code that takes no dtype. Converting its tensors afterwards would give other bits."""
    before = torch.get_default_dtype()
    torch.set_default_dtype(torch.float32)
    try:
        yield
    finally:
        torch.set_default_dtype(before)


def decibels(magnitudes: torch.Tensor) -> torch.Tensor:
    return magnitudes.clamp(min=MIN_MAGNITUDE).log10_().mul_(20)


def without_offset(samples: torch.Tensor, window: int) -> torch.Tensor:
    """Subtracts the straight lines through the means of successive windows."""
    length = samples.shape[0]
    means = samples[: length // window * window].reshape(-1, window).mean(dim=1, keepdim=True)
    before, after = torch.cat([means[:1], means]), torch.cat([means, means[-1:]])
    offset = ((after - before) * (torch.arange(window).to(samples) / window)).add_(before).flatten()[:length]
    rest = samples - offset
    # What is left of a constant becomes zero. A mask of floats is much quicker than one of truths.
    return rest.mul_(rest.abs().sub_(offset.abs_().mul_(_RIPPLE)).sign_().relu_())


class MelSpectrogram:
    def __init__(self, front_end: FrontEnd) -> None:
        self.front_end = front_end
        fft, rate = front_end.fft, front_end.sample_rate
        with float32_by_default():
            self.window = torch.hamming_window(front_end.window, periodic=False)
            self.filters = melscale_fbanks(
                fft // 2 + 1, 0, rate / 2, front_end.mel_bands, rate, mel_scale="slaney"
            )
        self._spectra = None
        if fft.bit_count() == 1 and kernel_mode() != "off":
            from mrsed.features.fft import FilteredSpectra

            self._spectra = FilteredSpectra(self.window, self.filters)

    def magnitudes(self, samples: Samples) -> torch.Tensor:
        """Returns (frames, bands), where frame i is centred on sample i * hop."""
        fft, window, hop = self.front_end.fft, self.front_end.window, self.front_end.hop
        if self.front_end.remove_offset:
            samples = without_offset(torch.tensor(samples), self.front_end.window).numpy()
        spare = self._spectra.spare_frames * hop if self._spectra else 0
        padded = np.pad(samples, (fft // 2, fft + spare), mode="reflect")[(fft - window) // 2 :]
        count = 1 + len(samples) // hop
        if self._spectra:
            return self._spectra(padded, count, hop)
        frames = torch.from_numpy(padded).unfold(0, window, hop)[:count]
        # NumPy's complex magnitude is vectorised, and PyTorch's is not.
        blocks = (
            np.abs(torch.fft.rfft(each * self.window, fft).numpy())
            for each in frames.split(_BLOCK_SAMPLES // fft)
        )
        return torch.cat([torch.from_numpy(block) @ self.filters for block in blocks])

    def __call__(self, samples: Samples) -> Levels:
        levels = decibels(self.magnitudes(samples)).mul_(LEVELS_PER_DB).round_()
        return levels.clamp_(max=np.iinfo(np.int16).max).to(torch.int16).numpy()
