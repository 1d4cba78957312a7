"""The feature cache of one split at one resolution: an HDF5 file with a row for each window.

levels          (rows, frames, bands) int16, contiguous
checksums       CRC-32 of each row, checked whenever it is read
recordings      each row's position in `filenames`
starts          the hop of its recording at which each row starts
filenames, durations

The attribute `index_digest` covers all but the levels. Format 1 had `first_frames`, in units of four hops,
in place of `starts`. A cache of an encoder's embeddings has the same layout, with float16 as its `levels`.
"""

import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import numpy.typing as npt

from mrsed.core.digests import digest
from mrsed.core.files import atomic
from mrsed.core.manifest import Clips
from mrsed.errors import InputError
from mrsed.features.settings import FrontEnd
from mrsed.features.windows import window_starts

FORMAT_VERSION = 2


def _index_digest(file: h5py.File) -> str:
    starts = "starts" if "starts" in file else "first_frames"
    numbers = [file[name][:].tolist() for name in ("durations", "recordings", starts, "checksums")]
    return digest([file.attrs["front_end"], list(file["filenames"].asstr()[:]), numbers])


def write_cache(
    path: Path,
    front_end: FrontEnd,
    clips: Clips,
    rows: Iterable[npt.NDArray[Any]],
    row_shape: tuple[int, int] | None = None,
    dtype: npt.DTypeLike = np.int16,
) -> None:
    """`rows` are the windows of each clip in turn. By default, they are spectrograms."""
    starts = [
        window_starts(round(seconds * front_end.sample_rate), front_end) for seconds in clips["duration"]
    ]
    recordings = np.repeat(np.arange(len(clips)), np.array([len(each) for each in starts], np.int64))
    with atomic(path) as partial, h5py.File(partial, "w") as file:
        file.attrs.update(format_version=FORMAT_VERSION, front_end=front_end.model_dump_json())
        file.create_dataset("filenames", data=list(clips["filename"]), dtype=h5py.string_dtype())
        file["durations"] = clips["duration"].to_numpy(float)
        file["recordings"] = recordings
        file["starts"] = np.array([start for each in starts for start in each], np.int64)
        row_shape = row_shape or (front_end.clip_frames, front_end.mel_bands)
        levels = file.create_dataset("levels", (len(recordings), *row_shape), dtype)
        checksums = np.empty(len(recordings), np.uint32)
        for index, row in zip(range(len(recordings)), rows, strict=True):
            levels[index] = row
            checksums[index] = zlib.crc32(row.data)
        file["checksums"] = checksums
        file.attrs["index_digest"] = _index_digest(file)


class FeatureCache:
    """Reads rows on demand, so a cache of any size takes little memory."""

    def __init__(self, path: Path, embeddings: Path | None = None) -> None:
        """`embeddings` is a second cache of the same windows, for a network that has an encoder."""
        self.path, self.embeddings = path, FeatureCache(embeddings) if embeddings else None
        try:
            file = h5py.File(path, locking=False)
            if file.attrs["format_version"] > FORMAT_VERSION:
                raise InputError(f"{path}: was written by a later mrsed; upgrade to read it")
            if file.attrs["index_digest"] != _index_digest(file):
                raise self._damaged("the checksum of its index is wrong")
            self.front_end = FrontEnd.model_validate_json(file.attrs["front_end"])
            self.filenames: list[str] = list(file["filenames"].asstr()[:])
            self.durations: npt.NDArray[np.float64] = file["durations"][:]
            self.recordings: npt.NDArray[np.int64] = file["recordings"][:]
            self.starts: npt.NDArray[np.int64] = (
                file["starts"][:] if "starts" in file else 4 * file["first_frames"][:]
            )
            self._checksums = file["checksums"][:]
            self._levels = file["levels"]
            self.shape: tuple[int, int, int] = self._levels.shape
        except (OSError, KeyError, UnicodeError) as error:
            raise self._damaged(str(error)) from error

    def _damaged(self, cause: str) -> InputError:
        return InputError(f"{self.path}: the feature cache is damaged ({cause}); delete it and run again")

    def __len__(self) -> int:
        return len(self.recordings)

    def content_digest(self) -> str:
        embedded = [self.embeddings.content_digest()] if self.embeddings is not None else []
        return digest([self.filenames, self.durations.tolist(), self._checksums.tolist(), *embedded])

    def rows_of(self, recording: int) -> range:
        return range(*np.searchsorted(self.recordings, [recording, recording + 1]))

    def inputs(self, rows: npt.ArrayLike) -> list[npt.NDArray[Any]]:
        """Return what a network takes for those rows: the levels, and then any embeddings."""
        return [cache.read(rows) for cache in (self, self.embeddings) if cache is not None]

    def read(self, rows: npt.ArrayLike) -> npt.NDArray[Any]:
        """Return (rows, frames, bands)."""
        wanted = np.asarray(rows).tolist()
        levels = np.empty((len(wanted), *self.shape[1:]), self._levels.dtype)
        for place, row in enumerate(wanted):
            levels[place] = self._levels[row]
            if zlib.crc32(levels[place].data) != self._checksums[row]:
                raise self._damaged(f"the checksum of {self.filenames[self.recordings[row]]} is wrong")
        return levels
