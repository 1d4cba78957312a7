"""Which column of a table of labels is which."""

import re
from dataclasses import replace
from itertools import islice

from mrsed.core.audio import AUDIO_SUFFIXES
from mrsed.errors import InputError
from mrsed.labels.label_file import NotLabelsError
from mrsed.labels.sheet import Sheet, is_number, is_time, plain_name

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
_REMARKS = re.compile(r"notes?|comments?|remarks?")
# Columns that are known to hold neither a recording, a class nor a time.
_BESIDE_THE_POINT = re.compile(
    r"view|channels?|annotator|rank|species code|scientific name|annot path|sequence"
    r"|velocity|(on|off)set sample|.*\b(freq|frequency|k?hz|db)\b.*"
)
_DAS_ONSET = re.compile("start.seconds", re.IGNORECASE)
_SAMPLED_ROWS = 1000


def is_recording(cell: str) -> bool:
    return cell[cell.rfind(".") :].lower() in AUDIO_SUFFIXES


class Columns:
    """`roles` has the position of each column that is read. The other lists are of columns that are not."""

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
        unread = [
            i
            for i in range(len(self._titles))
            if i not in self.roles.values() and self._is_in_doubt(i, len(sample))
        ]
        self.places = [i for i in unread if _PLACE.fullmatch(self._titles[i])]
        self._times = [i for i in unread if self._values[i] and all(map(is_time, self._values[i]))]
        # Names and whole numbers, which may stand for recordings or classes.
        names = [i for i in unread if not any(is_time(c) and not c.isdecimal() for c in self._values[i])]
        self._require_times_and_class([i for i in names if self._values[i]])
        self.categories = [i for i in names if not _REMARKS.fullmatch(self._titles[i])]

    def has(self, *titles: str) -> bool:
        return set(titles) <= set(self._titles)

    def _is_in_doubt(self, index: int, rows: int) -> bool:
        title, values = self._titles[index], self._values[index]
        numbers_rows = (
            title in ("", "index", "unnamed 0") and len(values) == rows and all(map(str.isdecimal, values))
        )
        return not (numbers_rows or _BESIDE_THE_POINT.fullmatch(title))

    def _find_by_content(self) -> None:
        """Under whatever title, a column of recordings' names is the column of file names."""
        if "filename" not in self.roles:
            free = (i for i, cells in enumerate(self._values) if cells and i not in self.roles.values())
            named = [i for i in free if all(map(is_recording, self._values[i]))]
            if len(named) > 1:
                rivals = " and ".join(repr(self._sheet.header[i]) for i in named)
                raise self._sheet.error(f"columns {rivals} compete; name only one of them filename")
            if named:
                self.roles["filename"] = named[0]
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

    def _require_times_and_class(self, names: list[int]) -> None:
        """A table may lack offsets or classes, but only if no unread column could hold them."""
        roles, times = self.roles.keys(), self._times
        if "onset" not in roles:
            if "offset" in roles or "filename" not in roles:
                raise self._lacks("onset")
            timed = [i for i in times if re.search("start|begin|onset", self._titles[i])]
            if timed or len(times) > 1:
                titles = " and ".join(repr(self._sheet.header[i]) for i in times[:2])
                raise self._sheet.error(f"if {titles} are times, {RENAME}; if they are not, remove them")
        elif times and not roles & {"offset", "duration"}:
            raise self._lacks("offset")
        known = ("annotation number", *ROLES["filename"])
        if "event_label" not in roles and any(self._titles[i] not in known for i in names):
            raise self._lacks("event_label")
