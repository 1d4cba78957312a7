"""What the function of a table returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy.typing as npt
import pandas as pd

STD_SUFFIX, LOW_SUFFIX, HIGH_SUFFIX = "_std", "_low", "_high"


@dataclass(frozen=True)
class Table:
    caption: str
    cells: pd.DataFrame  # the first column names the rows
    decimals: int = 1
    runs: Mapping[str, pd.DataFrame] = field(default_factory=dict)  # (runs, rows) behind each column of means


def over_runs(
    caption: str,
    row_kind: str,
    rows: Sequence[str],
    columns: Mapping[str, npt.ArrayLike],
    *,
    decimals: int = 1,
    with_std: bool = True,
) -> Table:
    """Tabulate the mean and sample deviation of columns of the shape (runs, rows).

    One run has no deviation.
    """
    runs = {name: pd.DataFrame(values, dtype=float) for name, values in columns.items()}
    cells = pd.DataFrame({row_kind: rows})
    for name, values in runs.items():
        cells[name] = values.mean()
        if with_std:
            cells[name + STD_SUFFIX] = values.std(ddof=1)
    return Table(caption, cells, decimals, runs)
