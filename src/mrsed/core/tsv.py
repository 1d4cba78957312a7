"""The tab-separated files that the project writes. Their text stays text, in a spreadsheet too."""

import re
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from mrsed.core.files import write_text

# A leading sign alone is harmless, and DESED's file names need it untouched.
_FORMULA = r"'*(?:[=@]|[-+].*[(|!])"
_NEEDS_QUOTE = re.compile(rf"^(?={_FORMULA})")
_HAS_QUOTE = re.compile(rf"^'(?={_FORMULA})")


def escape(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return _NEEDS_QUOTE.sub("'", text)


def unescape(text: str) -> str:
    return _HAS_QUOTE.sub("", text)


def format_tsv(table: pd.DataFrame, decimals: int | None = None, *, header: bool = True) -> str:
    """Without the index. A missing value is an empty cell."""
    text_columns = table.select_dtypes(exclude=["number", "bool"]).columns
    safe = table.copy()
    for column in text_columns:
        safe[column] = table[column].map(lambda cell: escape(cell) if isinstance(cell, str) else cell)
    return safe.rename(columns=lambda name: escape(str(name))).to_csv(
        sep="\t",
        index=False,
        header=header,
        lineterminator="\n",
        float_format=None if decimals is None else f"%.{decimals}f",
    )


def write_tsv(path: Path, table: pd.DataFrame, decimals: int | None = None) -> None:
    write_text(path, format_tsv(table, decimals))


def read_tsv(path: Path, text_columns: Iterable[str] = ()) -> pd.DataFrame:
    """Read what `write_tsv` wrote. `text_columns` are strings, "" where empty; the rest are inferred."""
    converters = {escape(column): unescape for column in text_columns}
    table = pd.read_csv(
        path,
        sep="\t",
        converters=converters,
        keep_default_na=False,
        na_values=[],
    ).rename(columns=unescape)
    for column in table:
        if escape(column) in converters:
            table[column] = table[column].astype(str)
        else:
            table[column] = pd.to_numeric(table[column])
    return table
