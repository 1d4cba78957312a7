"""What every encoder does: it levels and resamples each clip, and gives embeddings that cover it evenly."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
import numpy.typing as npt
import soxr
import torch

from mrsed.errors import InputError

Floats = npt.NDArray[np.float32]
RMS = 0.05


@contextmanager
def refusing(source: str, fault: str) -> Iterator[None]:
    """Turn a failure into an `InputError`. The libraries that read models share no class of errors."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        said = str(error).strip().partition("\n")[0] or type(error).__name__
        raise InputError(f"{source}: {fault}: {said}") from error


def levelled(clip: Floats) -> Floats:
    """The clip up to its padding, with no offset and at a fixed RMS. It is empty if the clip is silent.

    Digital silence and padding are runs of one value, and do not count towards the level.
    """
    changes = clip != np.append(clip[1:], clip[-2:][:1])  # from the next sample, or the one before the last
    sound = clip[changes].astype(np.float64)
    if not len(sound) or not (deviation := sound.std()):
        return clip[:0]
    end = len(clip) - changes[::-1].argmax()
    return ((clip[:end] - sound.mean()) * (RMS / deviation)).astype(np.float32)


class Encoder(ABC):
    """A frozen, pretrained model of audio. Several threads may use one at once."""

    source: str  # for messages
    sample_rate: int
    frame_seconds: float  # the spacing of frames that suits the model
    silence: Floats  # the embedding of digital silence

    @property
    def width(self) -> int:
        return len(self.silence)

    def embed(self, clips: Floats, sample_rate: int, frames: int) -> Floats:
        """From (clips, samples) to (clips, frames, width). The frames divide each clip into equal spans.

        Each clip goes through the model alone, so its embeddings do not depend on the others.
        """
        edges = np.linspace(0, clips.shape[1] * self.sample_rate / sample_rate, frames + 1)
        embeddings = np.empty((len(clips), frames, self.width), np.float32)

        def embed_clip(index: int) -> None:
            sound = levelled(clips[index])
            if len(sound) and sample_rate != self.sample_rate:
                sound = soxr.resample(sound, sample_rate, self.sample_rate)
            embeddings[index] = self._embed_sound(sound, edges) if len(sound) else self.silence

        self._for_each(embed_clip, range(len(clips)))
        if not np.isfinite(embeddings).all():
            raise InputError(f"{self.source}: the encoder gives values that are not finite")
        return embeddings

    def to(self, device: str | torch.device) -> Self:
        """Move to that device, if this kind of encoder can use it."""
        return self

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """The whole encoder in plain values and tensors, for `rebuild_encoder`."""

    @abstractmethod
    def _embed_sound(self, sound: Floats, edges: npt.NDArray[np.float64]) -> Floats:
        """An embedding between each two edges, which are counted in samples. Silence follows the sound."""

    def _for_each(self, job: Callable[[int], None], clips: Iterable[int]) -> None:
        for clip in clips:
            job(clip)
