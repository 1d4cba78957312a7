"""Labels in delimited text: DCASE's TSV, CSV, and the tables of Raven, Audacity, BirdNET, DAS and others."""

import re
from functools import cache, lru_cache
from pathlib import Path, PureWindowsPath
from unicodedata import normalize

from mrsed.core.events import COLUMNS
from mrsed.core.tsv import unescape
from mrsed.errors import InputError
from mrsed.labels.columns import LISTS_OF_TAGS, Columns
from mrsed.labels.headers import find_sheet
from mrsed.labels.label_file import Entry, LabelFile
from mrsed.labels.sheet import Sheet, is_number, plain_name

VERDICTS = {
    **dict.fromkeys("yes y true t 1 1.0 correct valid ok accept accepted tp pos".split(), True),  # noqa: SIM905
    **dict.fromkeys("no n false f 0 0.0 incorrect invalid wrong reject rejected fp neg".split(), False),  # noqa: SIM905
    **dict.fromkeys(("", "?", "na", "nan", "unsure", "maybe", "skip"), None),
}
# An extension followed by a number shows that a whole row has landed in one cell.
_TIMES_WITHIN = re.compile(r"\.[a-z]\w{2,3}[;|, ]+\d", re.IGNORECASE)
# What `mrsed detect` writes as a TSV, for Raven and for Audacity, down to the number of decimals.
_MRSED = re.compile(
    "\t".join(COLUMNS) + r"\tconfidence\r?\n(.*\t\d+\.\d{3}\t\d+\.\d{3}\t.*\t[01]\.\d{3}\r?\n|\Z)"
    r"|Selection\t.*\tFile Offset \(s\)\tAnnotation\tConfidence\r?\n(.*\t[01]\.\d{3}\r?\n|\Z)"
    r"|(\d+\.\d{3}0000\t\d+\.\d{3}0000\t.*\n)++\Z"
)
_BEST_RATING = 10  # certainties that go higher are percentages
_RAVEN_NAME = re.compile(r"\.Table\.\d+\.selections", re.IGNORECASE)
_BIRDNET_AUDACITY = re.compile(r"[\d.]+\t[\d.]+\t[^\t\n]+\t[01]\.\d{4}\s")


def read_delimited(path: Path, text: str, recording: str) -> LabelFile:
    """Read a table of labels. If it has no column of file names, it describes `recording`."""
    if not text.strip():
        return LabelFile(path, [(recording, None, None, "", 1.0)])
    return _Table(find_sheet(path, text), recording).read()


class _Table:
    def __init__(self, sheet: Sheet, recording: str) -> None:
        self._sheet, self._recording = sheet, recording
        self._columns = columns = Columns(sheet)
        columns.require_labels()
        self._roles = roles = columns.roles
        self._titles = {role: plain_name(sheet.header[index]) for role, index in roles.items()}
        says_percent = "certainty" in roles and "%" in sheet.header[roles["certainty"]]
        self._full_certainty = 100 if says_percent or columns.greatest("certainty") > _BEST_RATING else 1
        self._name = cache(self._checked_name)
        self._notes: list[str] = []
        self._seen: dict[tuple[int, str], str] = {}  # the first value of each column, by recording
        self._first_of_sequence = ""
        self._is_sequence = self._titles.get("filename", "").startswith("begin ") or "selection" in roles
        self._has_both_names = _BIRDNET_AUDACITY.match(sheet.text) is not None
        self._is_birdnet = self._has_both_names or any(
            columns.has("common name", "confidence", other) for other in ("species code", "scientific name")
        )

    def read(self) -> LabelFile:
        sheet, roles = self._sheet, self._roles
        by_verdict: dict[bool | None, list[Entry]] = {True: [], False: [], None: []}
        selections: set[tuple[str, Entry]] = set()
        # Raven has columns of its own for a table of several recordings.
        watched = [] if roles.keys() & {"filename", "selection"} else self._columns.categories
        varied = ""
        judged: dict[int, set[str]] = {i: set() for i in self._columns.judgements if "verdict" not in roles}
        for cells in sheet.rows():
            if cells[0] == "\\" and "filename" not in roles:  # Audacity's frequencies for the label above
                continue
            for index in watched:
                if cells[index] and self._seen.setdefault((index, ""), cells[index]) != cells[index]:
                    varied = sheet.header[index] or f"column {index + 1}"
            for index, words in judged.items():
                words.add(cells[index].lower())
            entries = by_verdict[self._verdict(cells) if "verdict" in roles else True]
            for entry in self._entries(cells):
                if "selection" in roles:  # Raven lists a selection once for each view
                    if (key := (cells[roles["selection"]], entry)) in selections:
                        continue
                    selections.add(key)
                entries.append(entry)

        for index, words in judged.items():
            if _are_verdicts(words):
                raise InputError(
                    f"{sheet.path}: if the column {sheet.header[index]!r} tells true events from false ones, "
                    "name it verdict and fill it with yes or no; if it does not, remove it"
                )
        entries, notes = by_verdict[True], self._notes[:3]
        if unjudged := by_verdict[None]:
            notes.append(f"rows with no verdict are left out ({len(unjudged)} of them)")
            entries += [(name, None, None, "", 1.0) for name in dict.fromkeys(each[0] for each in unjudged)]
        if not entries and not by_verdict[False] and ("filename" not in roles or self._is_named_by_raven()):
            entries.append((self._recording, None, None, "", 1.0))
        if "onset" in roles and not roles.keys() & {"offset", "duration"}:
            notes.append("has onsets but no offsets, so each event is an instant")
        detector = "BirdNET" if self._is_birdnet else "mrsed" if _MRSED.match(sheet.text) else ""
        return LabelFile(
            sheet.path,
            entries,
            notes,
            rejected=by_verdict[False],
            has_verdicts="verdict" in roles,
            detector="" if "verdict" in roles else detector,
            certainty_column=sheet.header[roles["certainty"]] if "certainty" in roles else "",
            names_recordings="filename" in roles,
            unread_column=varied,
            sites={
                (name or self._recording, self._columns.sites[index]): value
                for (index, name), value in self._seen.items()
                if index in self._columns.sites and not varied
            },
        )

    def _is_named_by_raven(self) -> bool:
        return self._recording != self._sheet.path.stem

    def _entries(self, cells: list[str]) -> list[Entry]:
        roles = self._roles
        filename = self._filename(cells) if "filename" in roles else self._recording
        label = cells[roles["event_label"]] if "event_label" in roles else ""
        onset = cells[roles["onset"]] if "onset" in roles else ""
        certainty = (
            _certainty(cells[roles["certainty"]], self._full_certainty) if "certainty" in roles else 1.0
        )
        if self._is_birdnet:
            if label == "nocall":
                return [(filename, None, None, "", 1.0)]
            if self._has_both_names:  # its other tables give the common name a column of its own
                label = label.split(", ", 1)[-1]
        if self._columns.is_das and onset.lower() in ("", "nan"):
            self._notes.append(f"line {self._sheet.line} has no start, so it only declares a class")
            return []
        if not onset and "filename" in roles and not ("offset" in roles and cells[roles["offset"]]):
            return [(filename, None, None, tag, certainty) for tag in self._tags(cells, label)]
        if not label and filename.lower() in ("total", "sum") and "filename" in roles:
            raise self._sheet.error("is a row of totals; remove it")
        start, end = self._times(cells, onset, filename)
        return [(filename, start, end, self._name(label, "class"), certainty)]

    def _filename(self, cells: list[str]) -> str:
        sheet = self._sheet
        if not (name := self._name(cells[self._roles["filename"]], "file name")):
            raise sheet.error("has no file name")
        name = self._columns.with_folders(name, cells)
        for index in self._columns.places:
            if cells[index] and (first := self._seen.setdefault((index, name), cells[index])) != cells[index]:
                raise sheet.error(
                    f"{name!r} has both {first!r} and {cells[index]!r} as its {sheet.header[index]}; "
                    "give each recording a name of its own, such as its path"
                )
        return name

    def _tags(self, cells: list[str], text: str) -> list[str]:
        """Return the classes of a row that has no times, or [""] if it names none."""
        if "onset" in self._roles and not any(cells[1:]) and _TIMES_WITHIN.search(cells[0]):
            delimiter = self._sheet.delimiter
            raise self._sheet.error(
                f"its cells are not separated by {delimiter!r}, as those of the header are"
            )
        tags = re.split("[,;]", text) if self._titles.get("event_label") in LISTS_OF_TAGS else [text]
        return [self._name(tag.strip(), "class") for tag in tags if tag.strip()] or [""]

    def _checked_name(self, cell: str, what: str) -> str:
        if cell and min(cell) < " ":
            raise self._sheet.error(
                f"{what} {cell[:60]!r} holds a tab, a line break or another control character"
            )
        return unescape(cell)

    def _times(self, cells: list[str], start: str, filename: str) -> tuple[float, float]:
        sheet, roles = self._sheet, self._roles
        onset = offset = sheet.seconds(start, "onset")
        if "offset" in roles:
            if (offset := sheet.seconds(cells[roles["offset"]], "offset")) < onset:
                raise sheet.error(f"offset {cells[roles['offset']]} is before onset {start}")
        elif "duration" in roles:
            offset = round(onset + sheet.seconds(cells[roles["duration"]], "duration"), 9)
        # Raven's times run on from file to file.
        if "file_offset" in roles:
            within = sheet.seconds(cells[roles["file_offset"]], "File Offset")
            if "filename" in roles:
                return within, round(within + offset - onset, 9)
            if abs(within - onset) > 0.01:
                raise sheet.error("Raven's times run on from file to file; add its Begin Path measurement")
        elif self._is_sequence and filename != self._first_of_sequence:
            if self._first_of_sequence or self._is_later_file(filename):
                raise sheet.error("Raven's times run on from file to file; add its File Offset measurement")
            self._first_of_sequence = filename
        return onset, offset

    def _is_later_file(self, filename: str) -> bool:
        """Tell whether a recording comes after the first of a Raven sequence, whose name the table bears."""
        stem, table = (
            normalize("NFC", each) for each in (PureWindowsPath(filename).stem, self._sheet.path.name)
        )
        return _RAVEN_NAME.search(table) is not None and stem.lower() not in table.lower()

    def _verdict(self, cells: list[str]) -> bool | None:
        index = self._roles["verdict"]
        if (cell := cells[index].lower()) not in VERDICTS:
            raise self._sheet.error(f"{self._sheet.header[index]} {cells[index]!r} is not yes, no or empty")
        return VERDICTS[cell]


def _are_verdicts(words: set[str]) -> bool:
    """Tell whether a column's words look like verdicts. Among other words, `n` is likely an initial."""
    plain = {word for word in words if word[1:]} if words - VERDICTS.keys() else words
    return len(words) > 1 and any(VERDICTS.get(word) is not None for word in plain)


@lru_cache(maxsize=1 << 14)
def _certainty(cell: str, full: int) -> float:
    """Return a certainty as a share of `full`. A word, such as "high", or an empty cell counts as 1."""
    number = cell.removesuffix("%").rstrip()
    return float(number.replace(",", ".")) / (full if number == cell else 100) if is_number(number) else 1.0
