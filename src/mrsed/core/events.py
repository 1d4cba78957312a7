"""Events and labels as tables in DCASE's columns, with times in seconds.

*Events* have a time and a class in every row. *Labels* may also hold a tag (a class with no times)
and a row with only a file name, which says that the clip exists and has no events.

A row of the class `[unsure]` says that its span is not annotated, and one of `[unsure] Owl` says so of owls
alone. With no times, it covers the whole recording; with an infinite offset, the rest of it. Soft labels
have a column `certainty`, from 0 to 1.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self, TypeAlias

import numpy as np
import numpy.typing as npt
import pandas as pd

from mrsed.core.tsv import read_tsv, write_tsv

Events: TypeAlias = pd.DataFrame
Labels: TypeAlias = pd.DataFrame
Row: TypeAlias = tuple[str, float | None, float | None, str]

COLUMNS = ["filename", "onset", "offset", "event_label"]
TIME_DECIMALS = 3
UNSURE = "[unsure]"
OTHER = "[other]"  # the tag of an isolated sound that belongs to no class
# How the file names of two kinds of scene begin: a background with one such sound, and a background alone.
STRANGER_SCENE, BARE_SCENE = "stranger-scene_", "bare-scene_"


@dataclass(frozen=True)
class IndexedEvents:
    """Events as arrays for inner loops: recordings and classes are positions in the caller's lists."""

    recording: npt.NDArray[np.int64]
    label: npt.NDArray[np.int64]
    onset: npt.NDArray[np.float64]
    offset: npt.NDArray[np.float64]

    @classmethod
    def from_table(cls, labels: Labels, filenames: Sequence[str], classes: Sequence[str]) -> Self:
        """Keep the timed events of those recordings and classes."""
        recording = pd.Index(filenames).get_indexer(labels["filename"])
        label = pd.Index(classes).get_indexer(labels["event_label"])
        onset, offset = labels["onset"].to_numpy(float), labels["offset"].to_numpy(float)
        kept = (recording >= 0) & (label >= 0) & ~np.isnan(onset)
        return cls(recording[kept], label[kept], onset[kept], offset[kept])

    def to_table(self, filenames: Sequence[str], classes: Sequence[str]) -> Events:
        """Return a table with one row for each event, in the same order."""
        names = np.array(filenames, object)[self.recording]
        labels = np.array(classes, object)[self.label]
        return label_table(zip(names, self.onset, self.offset, labels, strict=True))


def label_table(rows: Iterable[Row]) -> Labels:
    """Build a table from rows, in which a missing time is None and a missing class is empty."""
    types = dict(zip(COLUMNS, (str, float, float, str), strict=True))
    return pd.DataFrame(list(rows), columns=COLUMNS).astype(types)


def unsure(label: str = "") -> str:
    """Return the class of a row which says that `label`, or by default every class, is not annotated."""
    return f"{UNSURE} {label}".rstrip()


def split_unsure(labels: Labels) -> tuple[Labels, Labels]:
    """Separate the ordinary rows from those that mark a span as not annotated.

    In the second table, `event_label` is the class that a row concerns, or "" if it concerns them all.
    """
    unknown = labels["event_label"].str.startswith(UNSURE)
    concerned = labels["event_label"][unknown].str.removeprefix(UNSURE).str.strip()
    return labels[~unknown], labels[unknown].assign(event_label=concerned)


def are_scenes(filenames: Iterable[str], *prefixes: str) -> npt.NDArray[np.bool_]:
    """Says of each file whether its name, without any folder, begins with one of the prefixes."""
    return np.array([name.rpartition("/")[2].startswith(prefixes) for name in filenames], bool)


def timed_events(labels: Labels) -> Events:
    return labels[labels["onset"].notna()].reset_index(drop=True)


def write_labels(path: Path, labels: Labels) -> None:
    write_tsv(path, labels, TIME_DECIMALS)


def read_labels(path: Path) -> Labels:
    """Read what `write_labels` wrote."""
    return read_tsv(path, ["filename", "event_label"]).astype({"onset": float, "offset": float})
