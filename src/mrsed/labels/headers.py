"""Finds a table's header, or tells its columns by their cells where it has none."""

import re
from itertools import product
from pathlib import Path

from mrsed.errors import InputError
from mrsed.labels.columns import RENAME, ROLES, is_recording
from mrsed.labels.label_file import NotLabelsError
from mrsed.labels.sheet import Sheet, find_header, is_time, opening_rows, plain_name

# A table with no header is known by the kinds of its cells: a time (n), a recording (a) or other text (t).
_SPANS = {
    "nnnt$|[at]nn[atn]$": ["filename", "onset", "offset", "event_label"],
    "ann$": ["filename", "onset", "offset"],
    "a[tn]nn": ["filename", "note", "onset", "offset", "event_label", "note", "note"],  # TUT
    "nn[at]n$": ["onset", "offset", "event_label", "confidence"],  # BirdNET and MAESTRO
    "nn": ["onset", "offset", "event_label"],
}
_ONSETS = {"ant?$": ["filename", "onset", "event_label"], "nt?$": ["onset", "event_label"]}


def find_sheet(path: Path, text: str) -> Sheet:
    if not (sheet := find_header(path, text, ROLES)):
        return _headerless(path, text)
    titles = list(map(plain_name, sheet.header))
    if "notated path" in titles:  # crowsetta numbers its annotations
        sheet.header = [f"{cell} number" if cell.lower() == "annotation" else cell for cell in sheet.header]
    # Raven never quotes, and programs that quote every text quote the header too.
    is_raven = "selection" in titles and sheet.delimiter == "\t" and '"Selection"' not in text[:1000]
    sheet.quoted = not is_raven
    return sheet


def _headerless(path: Path, text: str) -> Sheet:
    opening = opening_rows(text)
    for layouts, (_, delimiter, cells) in product((_SPANS, _ONSETS), opening):
        kinds = "".join("n" if is_time(cell) else "a" if is_recording(cell) else "t" for cell in cells)
        if kinds == "nnnn":
            raise InputError(f"{path}: has four columns of numbers and no header; {RENAME}")
        header = next((header for pattern, header in layouts.items() if re.match(pattern, kinds)), None)
        if header is None:
            continue
        rows = [row for _, split_by, row in opening if split_by == delimiter]
        onsets = (row[header.index("onset")] for row in rows if row[1:])
        if layouts is _ONSETS and not all(map(is_time, onsets)):
            continue  # prose, or a table of other facts
        titles = next(i for i, row in enumerate(rows) if not _is_title(row))
        if _may_be_numbered_classes([row for row in rows[titles:] if row]):
            raise InputError(f"{path}: the second column could hold times or classes; {RENAME}")
        if rows[titles][1:] and not any(is_time(cell) or is_recording(cell) for cell in rows[titles]):
            known = f"{', '.join(map(repr, rows[titles]))} are not known as the titles of labels"
            raise InputError(f"{path}, line {titles + 1}: {known}; {RENAME}")
        # Audacity never quotes, and programs that quote every cell quote the times too.
        is_audacity = header[0] == "onset" and delimiter == "\t" and not re.search(r'(?m)^"\d', text[:1000])
        return Sheet(path, text, delimiter, header, titles, quoted=not is_audacity)
    raise NotLabelsError(
        f"{path}: begins with neither a known header nor a row of times and a class; {RENAME}"
    )


def _may_be_numbered_classes(rows: list[list[str]]) -> bool:
    """Tell whether the second of two columns may number the classes, as in `0.52 36` or `a.wav,3`."""
    return all(len(row) == 2 and row[1].isdecimal() and not row[0].isdecimal() for row in rows)


def _is_title(row: list[str]) -> bool:
    """Tell whether a row is blank or a lone cell of words. Anything else may be a faulty row of labels."""
    return not row or not (row[1:] or is_time(row[0]) or row[0][0].isdigit() or is_recording(row[0]))
