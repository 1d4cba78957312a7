"""The tab-separated files that the project writes. Their text stays text, in a spreadsheet too."""

import csv
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from urllib.parse import quote, unquote

import pandas as pd

from mrsed.core.files import write_text

# A leading sign alone is harmless, and DESED's file names need it untouched.
_FORMULA = r"'*(?:[=@]|[-+].*[(|!])"
_NEEDS_QUOTE = re.compile(rf"^(?={_FORMULA})")
_HAS_QUOTE = re.compile(rf"^'(?={_FORMULA})")
# A cell would not keep control characters, line separators, bytes that are not UTF-8, or space at its ends.
_FRAGILE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\udc80-\udcff]|^\s|\s\Z")
_ENCODED = "'%"


def escape(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula.

    Text that a line of cells would not keep gets `'%` before it, and those characters are spelt as in a URL.
    """
    if text.startswith(_ENCODED) or _FRAGILE.search(text):
        return _ENCODED + _FRAGILE.sub(
            lambda m: quote(m[0], errors="surrogateescape"), text.replace("%", "%25")
        )
    return _NEEDS_QUOTE.sub("'", text)


def unescape(text: str) -> str:
    if text.startswith(_ENCODED):
        return unquote(text.removeprefix(_ENCODED), errors="surrogateescape")
    return _HAS_QUOTE.sub("", text)


def format_tsv(
    table: pd.DataFrame, decimals: int | None = None, *, header: bool = True, quoted: bool = True
) -> str:
    """Return the table as text, without its index and with an empty cell for each missing value.

    Turn `quoted` off for Audacity and Raven, which would show the quotation marks.
    """
    text_columns = table.select_dtypes(exclude=["number", "bool"]).columns
    safe, escaped = table.copy(), cache(escape)
    for column in text_columns:
        safe[column] = table[column].map(lambda cell: escaped(cell) if isinstance(cell, str) else cell)
    return safe.rename(columns=lambda name: escape(str(name))).to_csv(
        sep="\t",
        index=False,
        header=header,
        lineterminator="\n",
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        quotechar='"' if quoted else None,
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
