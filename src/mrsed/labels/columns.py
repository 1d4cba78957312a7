"""Works out what each column of a table of labels holds."""

import re
from contextlib import suppress
from dataclasses import replace
from itertools import groupby, islice, pairwise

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
    "onset": "onset, event onset, onset time, start, start time, begin, begin time | starttime",
    "offset": "offset, event offset, offset time, end, end time, stop, stop time | endtime",
    "duration": "duration, length",
    "file_offset": "file offset",
    "event_label": "event label, label, class, event, tag, category, annotation, species, common name, "
    f"{', '.join(LISTS_OF_TAGS)} | class name, scientific name | species code",
    "certainty": "certainty | confidence | conf, confidence score, probability, prob, score",
    "verdict": "verdict, valid, correct",
    "selection": "selection",
}
_TIERS = {role: [tier.split(", ") for tier in names.split(" | ")] for role, names in _NAMES.items()}
ROLES = {
    role: tuple(name for tier in _TIERS[role] for name in tier)
    for role in ("filename", "onset", "offset", "duration", "event_label")
}
_PLACE = re.compile(
    r"(site|location|station|plot|deployment|recorder|device|aru)( (id|name|code|no|number))?"
    r"|(sub ?)?(dir|folder)|(file ?)?path|date|annotation number"
)
_OWN_TO_A_FILE = ("path", "annotation number")
_JUDGEMENT = re.compile(
    r"\b(verif|valid|confirm|(in)?correct|accept|reject|keep|presen|status|decision|[tf]p\b)"
)
_DATE = re.compile(r"\d{4}[-/.]\w+[-/.]\d|\d[-/.]\w+[-/.]\d{4}")
_TIMING = re.compile("start|begin|onset")
_ROW_NUMBER = re.compile(r"((event|row|label) )?(id|idx|n|no|nr|num|number)|row")
_REMARKS = re.compile(r"notes?|comments?|remarks?")
# Columns that are known to hold neither a recording, a class nor a time.
_BESIDE_THE_POINT = re.compile(
    r"view|channels?|annotator|rank|species code|scientific name|annot path|sequence"
    r"|velocity|snr|quality|(on|off)set sample|.*\b(freq|frequency|k?hz|db)\b.*"
)
_DAS_ONSET = re.compile("start.seconds", re.IGNORECASE)
_SAMPLED_ROWS = 1000


def is_recording(cell: str) -> bool:
    return cell[cell.rfind(".") :].lower() in AUDIO_SUFFIXES


class Columns:
    """The columns of one table. `roles` maps each role that was found, such as `onset`, to its position."""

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
        self._sample: list[list[str]] = []
        with suppress(InputError):  # if these are labels, reading all the rows raises it again
            self._sample.extend(islice(replace(sheet).rows(), _SAMPLED_ROWS))
        self._values = [{cells[i] for cells in self._sample} - {""} for i in range(len(self._titles))]
        self._find_by_content()
        self._path = [self.roles[role] for role in ("parent_folder", "folder") if role in self.roles]
        self._unread = [i for i in range(len(self._titles)) if self._is_in_doubt(i)]
        # Unread columns that may tell recordings of one name apart, or true rows from false ones.
        self.places = [i for i in self._unread if _PLACE.fullmatch(self._titles[i])]
        self.judgements = [i for i in self._unread if _JUDGEMENT.search(self._titles[i])]
        # Unread columns of names or whole numbers may stand for classes.
        self._names = [
            i for i in self._unread if not any(is_time(c) and not c.isdecimal() for c in self._values[i])
        ]
        self.categories = [
            i for i in self._unread if not (_REMARKS.fullmatch(self._titles[i]) or self._is_measure(i))
        ]
        # These are compared between files, so paths and numbering, which differ by program, are left out.
        self.sites = {i: self._titles[i] for i in self.places if not self._titles[i].endswith(_OWN_TO_A_FILE)}

    def with_folders(self, name: str, cells: list[str]) -> str:
        """Put before a row's file name any folders that its other columns give."""
        if not self._path or "/" in name or "\\" in name:
            return name
        return "/".join([*filter(None, (cells[index] for index in self._path)), name])

    def has(self, *titles: str) -> bool:
        return set(titles) <= set(self._titles)

    def _is_in_doubt(self, index: int) -> bool:
        """Tell whether a column is neither read nor known to be irrelevant."""
        title, values, rows = self._titles[index], self._values[index], len(self._sample)
        is_index = title in ("", "index", "unnamed 0") or (_ROW_NUMBER.fullmatch(title) and "1" in values)
        numbers_rows = is_index and len(values) == rows and all(map(str.isdecimal, values))
        return not (index in self.roles.values() or numbers_rows or _BESIDE_THE_POINT.fullmatch(title))

    def _is_measure(self, index: int) -> bool:
        """Tell whether a column holds measurements.

        A column of decimals does, unless each value has a run of rows to itself, as a recording's name would.
        """
        cells = [row[index] for row in self._sample if row[index]]
        has_runs = len(list(groupby(cells))) == len(self._values[index]) < len(cells)
        return not has_runs and any(is_number(cell) and not cell.isdecimal() for cell in self._values[index])

    def greatest(self, role: str) -> float:
        """Return the greatest number in that role's column, among the first rows."""
        return max(map(_size, self._filled(role)), default=0)

    def _find_by_content(self) -> None:
        """Find the file names and the onsets by their cells, where the titles did not give them away."""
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

    def _filled(self, role: str) -> set[str]:
        return self._values[self.roles[role]] if role in self.roles else set()

    def _lacks(self, role: str, kind: type[InputError] = InputError) -> InputError:
        titles = ", ".join(map(repr, self._sheet.header))
        return kind(str(self._sheet.error(f"has no {role} column among {titles}; {RENAME}")))

    def require_labels(self) -> None:
        """Refuse a table that lacks a needed column, or whose offsets or classes may be in an unread one."""
        roles = self.roles.keys()
        times = [i for i in self._unread if self._values[i] and all(map(is_time, self._values[i]))]
        starts = [i for i in times if _TIMING.search(self._titles[i])]
        onsets = self._filled("onset")
        if "event_label" not in roles and onsets and all(map(_DATE.search, onsets)):
            raise self._lacks("event_label", NotLabelsError)
        if "onset" not in roles:
            if "offset" in roles or "filename" not in roles:
                is_timed = "offset" in roles or any(map(_TIMING.search, self._titles))
                raise self._lacks("onset", InputError if is_timed else NotLabelsError)
            if starts or "event_label" in roles:
                self._require_no_spans(times, starts)
            elif self._titles[1:]:
                raise self._lacks("event_label", NotLabelsError)
        elif times and not roles & {"offset", "duration"}:
            raise self._lacks("offset")
        elif onsets and not self._filled("event_label"):
            known = ("annotation number", *ROLES["filename"])
            if any(self._values[i] and self._titles[i] not in known for i in self._names):
                raise self._lacks("event_label" if "event_label" not in roles else "filled event_label")

    def _require_no_spans(self, times: list[int], starts: list[int]) -> None:
        """Refuse a table of tags if its other columns of numbers could be onsets and offsets."""
        spans = (
            [i, j]
            for i, j in pairwise(times)
            if j == i + 1 and all(_size(cells[i]) <= _size(cells[j]) for cells in self._sample)
        )
        if doubtful := next(spans, starts):
            titles = " and ".join(repr(self._sheet.header[i]) for i in doubtful)
            raise self._sheet.error(f"if {titles} are times, {RENAME}; if they are not, remove them")


def _size(cell: str) -> float:
    """Return a cell's number, or 0 for a clock time or an empty cell."""
    return float(cell.replace(",", ".")) if is_number(cell) else 0
