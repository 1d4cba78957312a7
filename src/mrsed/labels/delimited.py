"""Labels in delimited text: DCASE's TSV, CSV, Raven's selection tables, Audacity's labels."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import TypeAlias

from mrsed.core.tsv import unescape
from mrsed.errors import InputError
from mrsed.labels.sheet import Sheet, find_header, is_number, opening_rows, plain_name

Row: TypeAlias = tuple[str, float | None, float | None, str]

_LISTS_OF_TAGS = ("event labels", "labels", "tags", "classes")
# Each role's names, as `plain_name` spells them. Where a table has several, the first wins.
ROLES = {
    "filename": ("filename", "file name", "file", "filepath", "path", "audio file", "recording", "clip"),
    "onset": ("onset", "event onset", "onset time", "start", "start time", "begin", "begin time"),
    "offset": ("offset", "event offset", "offset time", "end", "end time", "stop", "stop time"),
    "duration": ("duration", "length"),
    "event_label": (
        *(
            "event label",
            "label",
            "class",
            "event",
            "tag",
            "category",
            "annotation",
            "species",
            "common name",
        ),
        *_LISTS_OF_TAGS,
    ),
}
# An extension and then a number: a whole row in one cell.
_TIMES_WITHIN = re.compile(r"\.[a-z]\w{2,3}[;|, ]+\d", re.IGNORECASE)
_RENAME = "name the columns filename, onset, offset and event_label, with times in seconds"


def delimited_rows(path: Path, text: str, recording: str) -> list[Row]:
    """A table with no column of file names describes `recording`."""
    if not text.strip():
        return [(recording, None, None, "")]
    sheet = find_header(path, text, ROLES) or _headerless(path, text)
    columns = _columns(sheet)
    rows = list(_rows(sheet, columns, recording))
    return rows if rows or "filename" in columns else [(recording, None, None, "")]


def _headerless(path: Path, text: str) -> Sheet:
    """Onset, offset and class, with or without a file name before them."""
    opening = list(opening_rows(text))
    for _, delimiter, cells in opening:
        if len(cells) == 4 and is_number(cells[1]) and is_number(cells[2]):
            return Sheet(path, text, delimiter, ["filename", "onset", "offset", "event_label"], line=0)
        if len(cells) >= 2 and is_number(cells[0]) and is_number(cells[1]):
            # Only a lone cell of words is a title: anything else may be a faulty row.
            rows = [row for _, split_by, row in opening if split_by == delimiter]
            titles = next(i for i, row in enumerate(rows) if row[1:] or "".join(row)[:1].isdigit())
            return Sheet(path, text, delimiter, ["onset", "offset", "event_label"], line=titles)
    raise InputError(
        f"{path}: begins with neither a known header nor a row of onset, offset and class; {_RENAME}"
    )


def _columns(sheet: Sheet) -> dict[str, int]:
    found = {role: sheet.column(names) for role, names in ROLES.items()}
    if found["filename"] is None:
        found["filename"] = sheet.column(["begin path", "begin file"])
    if (selection := sheet.column(["selection"])) is not None:
        found |= {"selection": selection, "file_offset": sheet.column(["file offset"])}
    columns = {role: index for role, index in found.items() if index is not None}

    timed = "onset" in columns or "offset" in columns
    needed = ["onset", "duration" if "duration" in columns and "offset" not in columns else "offset"]
    needed = needed if timed else ["filename"]
    if timed or sum(map(bool, sheet.header)) > 1:
        needed.append("event_label")
    if missing := [role for role in needed if role not in columns]:
        raise sheet.error(f"has no {missing[0]} column among {', '.join(map(repr, sheet.header))}; {_RENAME}")
    return columns


def _rows(sheet: Sheet, columns: dict[str, int], recording: str) -> Iterator[Row]:
    selections: set[tuple[str, Row]] = set()
    first_filename = None
    for cells in sheet.rows():
        if cells[0] == "\\":  # Audacity's frequencies for the label above
            continue
        cell = {role: cells[index] for role, index in columns.items()}
        filename = _name(sheet, cell.get("filename", recording), "file name")
        if "filename" in cell and not cell.get("onset") and not cell.get("offset"):
            yield from ((filename, None, None, tag) for tag in _tags(sheet, columns, cells))
            continue

        row = (filename, *_times(sheet, cell), _name(sheet, cell["event_label"], "class"))
        if "selection" in cell:
            first_filename = first_filename or filename
            if filename != first_filename and "file_offset" not in cell:
                raise sheet.error("Raven's times run on from file to file; add its File Offset measurement")
            if (cell["selection"], row) in selections:  # Raven lists a selection once for each view
                continue
            selections.add((cell["selection"], row))
        yield row


def _tags(sheet: Sheet, columns: dict[str, int], cells: list[str]) -> list[str]:
    """Of a row with no times, or [""] if it has none. Times that were not understood must not be dropped."""
    unknown = (i for i, title in enumerate(sheet.header) if title and i not in columns.values())
    numeric = [repr(sheet.header[i]) for i in unknown if is_number(cells[i])]
    if "onset" not in columns and len(numeric) > 1:
        raise sheet.error(
            f"if {' and '.join(numeric[:2])} are times, {_RENAME}; if they are not, remove them"
        )
    if "onset" in columns and _TIMES_WITHIN.search(cells[columns["filename"]]):
        raise sheet.error(f"its cells are not separated by {sheet.delimiter!r}, as those of the header are")
    if "event_label" not in columns:
        return [""]
    text, title = cells[columns["event_label"]], sheet.header[columns["event_label"]]
    tags = text.split(",") if plain_name(title) in _LISTS_OF_TAGS else [text]
    return [_name(sheet, tag.strip(), "class") for tag in tags if tag.strip()] or [""]


def _name(sheet: Sheet, cell: str, what: str) -> str:
    if not cell:
        raise sheet.error(f"has no {what}")
    if min(cell) < " ":
        raise sheet.error(f"{what} {cell[:60]!r} holds a tab, a line break or another control character")
    return unescape(cell) if cell[0] == "'" else cell


def _times(sheet: Sheet, cell: dict[str, str]) -> tuple[float, float]:
    onset = sheet.seconds(cell["onset"], "onset")
    if "offset" in cell:
        offset = sheet.seconds(cell["offset"], "offset")
    else:
        offset = round(onset + sheet.seconds(cell["duration"], "duration"), 9)
    if offset < onset:
        raise sheet.error(f"offset {cell['offset']} is before onset {cell['onset']}")
    if "file_offset" in cell and "filename" in cell:
        start = sheet.seconds(cell["file_offset"], "File Offset")
        return start, round(start + offset - onset, 9)
    return onset, offset
