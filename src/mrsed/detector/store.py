"""Keeps a network's scores out of memory until a recording ends, and gives them back by class."""

import os
from tempfile import gettempdir
from typing import IO

import numpy as np
import numpy.typing as npt


class WindowScores:
    """Several may share one file. It is read rather than mapped, since mapped pages count as memory."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._batches: list[tuple[int, int, int]] = []  # position in the file, windows, frames

    def append(self, scores: npt.NDArray[np.float32]) -> None:
        """Store scores that are shaped (windows, frames, classes)."""
        windows, frames, _ = scores.shape
        self._batches.append((self._file.seek(0, os.SEEK_END), windows, frames))
        try:
            self._file.write(scores.transpose(2, 0, 1).tobytes())
        except OSError as error:
            raise OSError(
                error.errno, f"{error.strerror}; set TMPDIR to another folder", gettempdir()
            ) from error

    def read(self, classes: range) -> npt.NDArray[np.float32]:
        """Return the scores of all windows for those classes, as (windows, frames, classes)."""
        batches = []
        for position, windows, frames in self._batches:
            class_bytes = windows * frames * np.float32().itemsize
            self._file.seek(position + classes.start * class_bytes)
            values = np.frombuffer(self._file.read(len(classes) * class_bytes), np.float32)
            batches.append(values.reshape(len(classes), windows, frames))
        return np.concatenate(batches, axis=1).transpose(1, 2, 0)
