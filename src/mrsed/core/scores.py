"""Frame scores of a set of recordings, and their file."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import h5py
import numpy as np
import numpy.typing as npt

from mrsed.core.files import atomic
from mrsed.errors import InputError

FORMAT_VERSION = 1


def frame_counts(durations: npt.ArrayLike, frame_seconds: float) -> npt.NDArray[np.int64]:
    """Return how many frames it takes to cover each duration."""
    return np.maximum(1, np.ceil(np.asarray(durations) / frame_seconds - 1e-6)).astype(np.int64)


@dataclass(frozen=True)
class Scores:
    """Frame j of a recording spans j to j + 1 times `frame_seconds`; the last ends with the audio."""

    values: npt.NDArray[np.float32]  # (frames of all recordings in turn, classes), from 0 to 1
    frame_seconds: float
    classes: Sequence[str]
    filenames: Sequence[str]
    durations: npt.NDArray[np.float64]

    def __post_init__(self) -> None:
        expected = (self.bounds[-1], len(self.classes))
        if self.values.shape != expected:
            raise ValueError(f"scores have shape {self.values.shape}, but their durations need {expected}")

    @cached_property
    def bounds(self) -> npt.NDArray[np.int64]:
        """Recording i owns the rows from `bounds[i]` up to `bounds[i + 1]`."""
        return np.concatenate([[0], np.cumsum(frame_counts(self.durations, self.frame_seconds))])

    def of_recording(self, index: int) -> npt.NDArray[np.float32]:
        return self.values[self.bounds[index] : self.bounds[index + 1]]


def write_scores(path: Path, scores: Scores) -> None:
    with atomic(path) as partial, h5py.File(partial, "w") as file:
        file.attrs.update(format_version=FORMAT_VERSION, frame_seconds=scores.frame_seconds)
        file.create_dataset("scores", data=scores.values, fletcher32=scores.values.size > 0)
        file["durations"] = scores.durations
        file.create_dataset("classes", data=list(scores.classes), dtype=h5py.string_dtype())
        file.create_dataset("filenames", data=list(scores.filenames), dtype=h5py.string_dtype())


def read_scores(path: Path) -> Scores:
    try:
        with h5py.File(path, locking=False) as file:
            if file.attrs["format_version"] > FORMAT_VERSION:
                raise InputError(f"{path}: was written by a later mrsed; upgrade to read it")
            return Scores(
                file["scores"][:],
                float(file.attrs["frame_seconds"]),
                list(file["classes"].asstr()[:]),
                list(file["filenames"].asstr()[:]),
                file["durations"][:],
            )
    except (OSError, KeyError) as error:
        raise InputError(f"{path}: is not a whole score file ({error}); delete it and run again") from error
