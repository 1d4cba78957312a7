"""Lists of the clips that a split lacks, each with its cause."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from mrsed.core.tsv import read_tsv, write_tsv


class Missing(NamedTuple):
    filename: str
    cause: str
    message: str = ""


def read_missing(path: Path) -> list[Missing]:
    return [Missing(*row) for row in read_tsv(path, Missing._fields).to_numpy()] if path.exists() else []


def write_missing(path: Path, clips: Iterable[Missing]) -> None:
    write_tsv(path, pd.DataFrame(list(clips), columns=Missing._fields))
