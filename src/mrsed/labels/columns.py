"""Which column of a table of labels is which."""

import re
from dataclasses import replace
from itertools import islice, product
from pathlib import Path

from mrsed.core.audio import AUDIO_SUFFIXES
from mrsed.errors import InputError
from mrsed.labels.label_file import NotLabelsError
from mrsed.labels.sheet import Sheet, find_header, is_number, is_time, opening_rows, plain_name

RENAME = "name the columns filename, onset, offset and event_label, with times in seconds"
LISTS_OF_TAGS = ("event labels", "labels", "tags", "classes")
# Each role's names, as `plain_name` spells them. Names after a bar count only where none before it is found.
_NAMES = {
    "filename": "filename, file name, file, filepath, file path, path, audio file, recording, clip"
    " | begin path, notated path | begin file, in file, sound file, sound files, source file, wav, fname",
    "folder": "folder, directory",
    "parent_folder": "indir",
    "onset": "onset, event onset, onset time, start, start time, begin, begin time",
    "offset": "offset, event offset, offset time, end, end time, stop, stop time",
    "duration": "duration, length",
    "file_offset": "file offset",
    "event_label": "event label, label, class, event, tag, category, annotation, species, common name, "
    f"{', '.join(LISTS_OF_TAGS)} | class name, scientific name | species code",
    "certainty": "certainty | confidence | probability, prob, score",
    "verdict": "verdict, valid, correct",
    "selection": "selection",
}
_TIERS = {role: [tier.split(", ") for tier in names.split(" | ")] for role, names in _NAMES.items()}
ROLES = {
    role: tuple(name for tier in _TIERS[role] for name in tier)
    for role in ("filename", "onset", "offset", "duration", "event_label")
}
_PLACE = re.compile(r"(site|location|station|deployment|recorder|device)( id| name)?|annotation number")
# Columns that are known to hold neither a recording, a class nor a time.
_BESIDE_THE_POINT = re.compile(
    r"|index|unnamed 0|view|channels?|sequence|scene|notes?|comments?|remarks?|annotator|rank|species code"
    r"|scientific name|velocity|(on|off)set sample|.*\b(freq|frequency|k?hz|db)\b.*"
)
# Tables with no header, by what their cells begin with: a time (n), a recording (a) or other text (t).
_SPANS = {
    "nnn[tn]$|[at]nn[atn]$": ["filename", "onset", "offset", "event_label"],
    "ann$": ["filename", "onset", "offset"],
    "a[tn]nn": ["filename", "scene", "onset", "offset", "event_label", "note", "note"],  # TUT
    "nn[at]n$": ["onset", "offset", "event_label", "confidence"],  # BirdNET and MAESTRO
    "nn": ["onset", "offset", "event_label"],
}
_ONSETS = {"ant?$": ["filename", "onset", "event_label"], "nt?$": ["onset", "event_label"]}
_DAS_ONSET = re.compile("start.seconds", re.IGNORECASE)
_SAMPLED_ROWS = 1000


def _is_recording(cell: str) -> bool:
    return cell[cell.rfind(".") :].lower() in AUDIO_SUFFIXES


def find_sheet(path: Path, text: str) -> Sheet:
    if not (sheet := find_header(path, text, ROLES)):
        return _headerless(path, text)
    titles = list(map(plain_name, sheet.header))
    if "notated path" in titles:  # crowsetta numbers its annotations
        sheet.header = [f"{cell} number" if cell.lower() == "annotation" else cell for cell in sheet.header]
    # Raven never quotes, and programs that quote every text quote the header too.
    sheet.quoted = not (
        "selection" in titles and sheet.delimiter == "\t" and '"Selection"' not in text[:1000]
    )
    return sheet


def _headerless(path: Path, text: str) -> Sheet:
    opening = opening_rows(text)
    for layouts, (_, delimiter, cells) in product((_SPANS, _ONSETS), opening):
        kinds = "".join("n" if is_time(cell) else "a" if _is_recording(cell) else "t" for cell in cells)
        header = next((header for pattern, header in layouts.items() if re.match(pattern, kinds)), None)
        if header is None:
            continue
        rows = [row for _, split_by, row in opening if split_by == delimiter]
        # Only a lone cell of words is a title: anything else may be a faulty row.
        titles = next(
            i
            for i, row in enumerate(rows)
            if row[1:] or (row and (row[0][0].isdigit() or _is_recording(row[0])))
        )
        if layouts is _ONSETS and not all(
            is_time(row[header.index("onset")]) for row in rows[titles:] if row[1:]
        ):
            continue  # prose, or a table of other facts
        # Audacity never quotes, and programs that quote every cell quote the times too.
        is_audacity = header[0] == "onset" and delimiter == "\t" and not re.search(r'(?m)^"\d', text[:1000])
        sheet = Sheet(path, text, delimiter, header, titles, quoted=not is_audacity)
        if kinds == "nnnn":
            raise InputError(f"{path}: has four columns of numbers and no header; {RENAME}")
        return sheet
    raise NotLabelsError(
        f"{path}: begins with neither a known header nor a row of times and a class; {RENAME}"
    )


class Columns:
    """`roles` has the position of each column that is read, and `unread` the titles of those in doubt."""

    def __init__(self, sheet: Sheet) -> None:
        self._sheet = sheet
        self._titles = list(map(plain_name, sheet.header))
        self.roles: dict[str, int] = {}
        for role, tiers in _TIERS.items():
            found = (sheet.column(names) for names in tiers)
            if (index := next((each for each in found if each is not None), None)) is not None:
                self.roles[role] = index
        if "parent_folder" in self.roles and "onset" not in self.roles and "offset" in self.roles:
            self.roles["onset"] = self.roles.pop("offset")  # Kaleidoscope's OFFSET is from the file's start
        self.is_das = self.has("name") and any(_DAS_ONSET.fullmatch(cell) for cell in sheet.header)
        if self.is_das:  # elsewhere a name may as well be a recording's
            self.roles.setdefault("event_label", self._titles.index("name"))
        try:
            sample = list(islice(replace(sheet).rows(), _SAMPLED_ROWS))
        except InputError:
            self._require_labels()
            raise
        self._values = [{cells[i] for cells in sample} - {""} for i in range(len(self._titles))]
        self._find_by_content()
        self._require_labels()
        self.places = [i for i in self._others() if _PLACE.fullmatch(self._titles[i])]
        self.unread = {i: self._values[i] for i in self._others() if self._values[i]}
        self._require_times_and_class()

    def has(self, *titles: str) -> bool:
        return set(titles) <= set(self._titles)

    def _others(self) -> list[int]:
        taken = self.roles.values()
        return [
            i
            for i, title in enumerate(self._titles)
            if i not in taken and not _BESIDE_THE_POINT.fullmatch(title)
        ]

    def _find_by_content(self) -> None:
        """Under whatever title, a column of recordings' names is the column of file names."""
        if "filename" not in self.roles:
            named = [i for i, cells in enumerate(self._values) if cells and all(map(_is_recording, cells))]
            if len(named) > 1:
                rivals = " and ".join(repr(self._sheet.header[i]) for i in named)
                raise self._sheet.error(f"columns {rivals} compete; name only one of them filename")
            if named:
                self.roles = {role: i for role, i in self.roles.items() if i != named[0]} | {
                    "filename": named[0]
                }
        if self.has("time") and not self.roles.keys() & {"onset", "offset"}:
            index = self._titles.index("time")
            if all(map(is_number, self._values[index])):  # 05:30:00 is more likely the time of day
                self.roles["onset"] = index

    def _require_labels(self) -> None:
        roles = self.roles.keys()
        if roles >= {"filename", "event_label"} or roles & {"onset", "offset"} or self._titles[1:] == []:
            return
        has_times = any(re.search("start|begin|onset", title) for title in self._titles)
        missing = "event_label" if "filename" in roles and not has_times else "onset"
        raise (InputError if has_times else NotLabelsError)(str(self._lacks(missing)))

    def _lacks(self, role: str) -> InputError:
        return self._sheet.error(
            f"has no {role} column among {', '.join(map(repr, self._sheet.header))}; {RENAME}"
        )

    def _require_times_and_class(self) -> None:
        """A table may lack offsets or classes, but only if no unread column could hold them."""
        roles = self.roles.keys()
        times = [i for i, cells in self.unread.items() if all(map(is_time, cells))]
        if "onset" not in roles:
            if "offset" in roles or "filename" not in roles:
                raise self._lacks("onset")
            timed = [i for i in times if re.search("start|begin|onset", self._titles[i])]
            if timed or len(times) > 1:
                titles = " and ".join(repr(self._sheet.header[i]) for i in times[:2])
                raise self._sheet.error(f"if {titles} are times, {RENAME}; if they are not, remove them")
        elif times and not roles & {"offset", "duration"}:
            raise self._lacks("offset")
        if "event_label" not in roles and self.categories():
            raise self._lacks("event_label")

    def categories(self) -> dict[str, int]:
        """The unread columns that hold names or whole numbers, each with the number of its values."""
        return {
            self._sheet.header[i]: len(cells)
            for i, cells in self.unread.items()
            if not any(is_time(cell) and not cell.isdecimal() for cell in cells)
            and self._titles[i] not in ("annot path", "annotation number", *ROLES["filename"])
        }
