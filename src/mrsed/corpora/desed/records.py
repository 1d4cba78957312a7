"""The lists that say where each stored clip came from, and why each other clip is missing."""

import csv
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

YOUTUBE = "YouTube"


class Missing(NamedTuple):
    filename: str
    cause: str
    message: str = ""


class Arrival(NamedTuple):
    """A clip that mrsed put in the store or, if there is a fault, a file that it would not take."""

    filename: str
    origin: str  # YOUTUBE, one of the clip sources, or the faulty file
    fault: str = ""


def _rows(path: Path) -> Iterator[list[str]]:
    """Read a list without pandas, which would slow planning. An editor may have left blank lines."""
    if path.exists():
        with path.open(encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
            yield from (row[:3] for row in csv.reader(file, delimiter="\t") if len(row) > 1)


def read_missing(path: Path) -> dict[str, Missing]:
    return {row[0]: Missing(*row) for row in _rows(path) if row[0] != "filename"}


def write_missing(path: Path, clips: Iterable[Missing]) -> None:
    import pandas as pd

    from mrsed.core.tsv import write_tsv

    write_tsv(path, pd.DataFrame(list(clips), columns=Missing._fields))


def read_arrivals(path: Path) -> list[Arrival]:
    return [Arrival(*row) for row in _rows(path)]


def record_arrival(path: Path, arrival: Arrival) -> None:
    """Call this before writing the clip, or a plan could take it for one that the user added."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", encoding="utf-8", errors="surrogateescape", newline="") as file:
        csv.writer(file, delimiter="\t", lineterminator="\n").writerow(arrival)
