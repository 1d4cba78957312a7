"""A delimited text file as people and spreadsheets save it: its header, and its rows with their lines."""

import csv
import io
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from mrsed.errors import InputError

MAX_BYTES = 100_000_000
MAX_LINES = 2_000_000
MAX_SECONDS = 1_000_000

# A comma may be a decimal mark and a space part of a name, so they come last.
DELIMITERS = "\t;|, "
_OPENING_LINES = 30
_UNIT = re.compile(r" (in )?(s|secs?|seconds)$")
_CAMEL = re.compile(r"(?<=[a-z])(?=[A-Z][a-z])")
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
_CLOCK = re.compile(r"(?:(\d{1,3}):(?=[0-5]?\d:))?(\d{1,5}):([0-5]\d(?:[.,]\d+)?)")
HOW_TO_SAVE = (
    "save it as UTF-8 (in Excel, as CSV UTF-8; in Praat, choose UTF-8 in the text writing settings first)"
)


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from error
    if len(data) > MAX_BYTES or max(data.count(b"\n"), data.count(b"\r")) > MAX_LINES:
        raise InputError(f"{path}: is over the limit of {MAX_BYTES // 10**6} MB or {MAX_LINES:,} lines")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: is not UTF-8 text; {HOW_TO_SAVE}") from error


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def is_time(cell: str) -> bool:
    return is_number(cell) or _CLOCK.fullmatch(cell) is not None


@lru_cache(maxsize=4096)
def plain_name(cell: str) -> str:
    """Strip a column's name of case, punctuation and the unit, so `Begin Time (s)` is `begin time`."""
    return _UNIT.sub("", " ".join(re.findall(r"[^\W_]+", _CAMEL.sub(" ", cell).lower())))


def _cells(row: Sequence[str]) -> list[str]:
    cells = list(map(str.strip, row))
    while cells and not cells[-1]:
        cells.pop()
    return cells


def opening_rows(text: str) -> list[tuple[int, str, list[str]]]:
    """Split the first lines by each delimiter that they hold. Each row is (line, delimiter, cells)."""
    lines = io.StringIO(text[: csv.field_size_limit()], newline="").readlines()[:_OPENING_LINES]
    delimiters = [each for each in DELIMITERS if each == "\t" or any(each in line for line in lines)]
    return [
        (number, delimiter, _cells(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))))
        for number, line in enumerate(lines, 1)
        for delimiter in delimiters
    ]


@dataclass
class Sheet:
    path: Path
    text: str
    delimiter: str
    header: list[str]
    line: int  # the last one read, which errors name
    quoted: bool = True  # false where a quotation mark is a letter like any other
    _decimal_marks: dict[bool, str] = field(default_factory=dict)

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.path}, line {self.line}: {cause}")

    def column(self, names: Sequence[str]) -> int | None:
        """Find the column with the first of these names, or else the only one with any of the others."""
        plain = [plain_name(cell) for cell in self.header]
        wanted = names[:1] if names[0] in plain else names
        found = [index for index, name in enumerate(plain) if name in wanted]
        if len(found) > 1:
            rivals = " and ".join(repr(self.header[index]) for index in found)
            raise self.error(f"columns {rivals} compete; name only one of them {names[0].replace(' ', '_')}")
        return found[0] if found else None

    def rows(self) -> Iterator[list[str]]:
        """Yield the rows below `line`, as wide as the header. Skip blanks, comments and repeated headers."""
        file, skipped, width = io.StringIO(self.text, newline=""), self.line, len(self.header)
        for _ in range(skipped):
            file.readline()
        reader = csv.reader(
            file,
            delimiter=self.delimiter,
            quoting=csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=True,
        )
        self.line += 1
        try:
            for row in reader:
                cells = _cells(row)
                is_comment = len(cells) == 1 and cells[0].startswith(("# ", "```"))
                if cells and cells != self.header and not is_comment:
                    if len(cells) > width:
                        remedy = "put quotes round any cell that holds" if self.quoted else "no cell may hold"
                        raise self.error(
                            f"has {len(cells)} cells for {width} columns ({', '.join(self.header)}); "
                            f"{remedy} {self.delimiter!r}"
                        )
                    yield cells + [""] * (width - len(cells))
                self.line = skipped + reader.line_num + 1
        except csv.Error as error:
            raise self.error(f"has a stray quotation mark or an overlong cell ({error})") from error

    def seconds(self, cell: str, name: str) -> float:
        """Read a time in seconds, m:ss or h:mm:ss.

        A file that has both decimal marks is refused, since one of them may mark thousands.
        """
        if cell.replace(".", "", 1).isdecimal() or is_number(cell):  # the first test is only quicker
            seconds = float(cell.replace(",", "."))
        elif clock := _CLOCK.fullmatch(cell):
            hours, minutes, rest = clock.groups("0")
            seconds = round(int(hours) * 3600 + int(minutes) * 60 + float(rest.replace(",", ".")), 9)
        else:
            cause = f"{name} {cell!r} is not a number of seconds, m:ss or h:mm:ss"
            raise self.error(cause if cell else f"has no {name}")
        if (comma := "," in cell) or "." in cell:
            self._decimal_marks[comma] = cell
            if other := self._decimal_marks.get(not comma):
                raise self.error(
                    f"{cell} and {other} have different decimal marks; use one, and no thousands mark"
                )
        if not 0 <= seconds <= MAX_SECONDS:
            raise self.error(f"{name} {cell} is not between 0 and {MAX_SECONDS:,} seconds")
        return seconds


def read_columns(path: Path, roles: Mapping[str, Sequence[str]]) -> tuple[Sheet, Iterator[list[str]]]:
    """Return the sheet, which words any errors, and the cells of these columns in each of its rows."""
    sheet = find_header(path, read_text(path), roles)
    found = [i for names in roles.values() if sheet and (i := sheet.column(names)) is not None]
    if sheet is None or len(found) < len(roles):
        titles = " and ".join(names[0].replace(" ", "_") for names in roles.values())
        raise InputError(f"{path}: needs a header with the columns {titles}")
    return sheet, ([cells[i] for i in found] for cells in sheet.rows())


def find_header(path: Path, text: str, roles: Mapping[str, Collection[str]]) -> Sheet | None:
    """The header is the opening line that names the most roles; any lines above it are titles."""

    def named(row: tuple[int, str, list[str]]) -> int:
        _, delimiter, cells = row
        plain = {plain_name(cell) for cell in cells}
        count = sum(not plain.isdisjoint(names) for names in roles.values())
        is_title = len(cells) == 1 and plain.isdisjoint(roles.get("filename", ()))
        is_prose = delimiter == " " and count < len(cells)
        return 0 if is_title or is_prose or any(map(is_time, cells)) else count

    best = max(opening_rows(text), key=named, default=None)
    if best is None or not named(best):
        return None
    line, delimiter, header = best
    return Sheet(path, text, delimiter, header, line)
