"""Which files of a folder are labels, and what they say of each recording."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path, PureWindowsPath
from typing import TypeAlias

from mrsed.core.events import UNSURE, unsure
from mrsed.core.folders import Skipped, skipped_notes
from mrsed.corpora.folder.recording import Event, Kind, Recording
from mrsed.corpora.folder.sides import StatedSides, side_among, sides_in_table
from mrsed.errors import InputError, some
from mrsed.labels.combined import REVIEWED, combine, require_hard
from mrsed.labels.label_file import LabelFile, NotLabelsError
from mrsed.labels.names import Recordings, placed
from mrsed.labels.reader import own_recording, read_label_file
from mrsed.labels.sheet import is_time, opening_rows, read_text

_LABEL_WORD = re.compile(r"(?<![a-z])(label|annotation|tag|class(es)?\b|species|truth)", re.IGNORECASE)
_ONLY_SIDES = "not labels, though used to tell training from validation and test"
_HOW_TO_CHECK = (
    "once you have checked them, add a column verdict, remove the confidence column "
    "or export them from Audacity"
)

_Row: TypeAlias = tuple[float, float, str]  # a missing time is NaN


def _says_nothing(file: LabelFile) -> bool:
    """Whether the file is empty or only lists names."""
    return not file.rejected and all(onset is None and not label for _, onset, _, label, _ in file.entries)


def _require_checked(file: LabelFile) -> None:
    """Refuses what may be a detector's unchecked guesses.

    mrsed knows its own tables by their decimals, which a spreadsheet changes, so this goes by the columns.
    """
    require_hard(file)
    has_confidences = file.certainty_column.lower() == "confidence" and any(e[4] < 1 for e in file.entries)
    if has_confidences and file.names_recordings and not file.has_verdicts:
        raise InputError(
            f"{file.path}: has confidences, so it may hold a detector's guesses; {_HOW_TO_CHECK}"
        )


def _outside_unsure(rows: list[_Row]) -> list[_Row]:
    """Drops the events that lie wholly where their class is not annotated, as they could teach nothing."""
    reach: dict[str, float] = {}  # of the unsure spans that have begun
    timed = (
        (0, math.inf, row[2]) if math.isnan(row[0]) else row
        for row in rows
        if row[2].startswith(UNSURE) or not math.isnan(row[0])
    )
    hidden = set()
    for onset, offset, label in sorted(timed, key=lambda row: (row[0], not row[2].startswith(UNSURE))):
        if label.startswith(UNSURE):
            reach[label] = max(reach.get(label, 0), offset)
        elif reach and offset <= max(reach.get(each, -math.inf) for each in (UNSURE, unsure(label))):
            hidden.add((onset, offset, label))
    return [row for row in rows if row not in hidden]


def _labelled(name: str, rows: list[_Row]) -> Recording:
    """Makes a recording from its rows.

    A class that has a tag but no times is marked unsure throughout, or it would be learnt as absent.
    """
    spans = sorted(
        Event(0, math.inf, label) if math.isnan(onset) else Event(onset, offset, label)
        for onset, offset, label in rows
        if label.startswith(UNSURE)
    )
    ordinary = [Event(*row) for row in rows if row[2] and not row[2].startswith(UNSURE)]
    events = sorted(event for event in ordinary if not math.isnan(event.onset))
    recording = Recording(name, Kind.TIMED, frozenset(e.label for e in ordinary), tuple(events), tuple(spans))
    if not recording.classes and Event(0, math.inf, UNSURE) in spans:
        return Recording(name, Kind.UNLABELLED)
    if recording.classes and not events:
        return recording._replace(kind=Kind.TAGGED)
    untimed = (Event(0, math.inf, unsure(tag)) for tag in sorted(recording.tags))
    return recording._replace(unsure=(*spans, *untimed))


class LabelGatherer:
    """Reads the label files of a folder whose `recordings` are given as paths within `root`.

    It adds a line to `notes` for what it reads and for what it skips.
    """

    def __init__(self, root: Path, recordings: Sequence[str], notes: list[str]) -> None:
        self._root, self._names, self._notes = root, recordings, notes
        self._known = Recordings(recordings, str(root))
        self._files: list[LabelFile] = []
        self._skipped: list[Skipped] = []
        self.sides = StatedSides()

    def _skip(self, path: Path, why: str) -> None:
        self._skipped.append(Skipped(path.relative_to(self._root), why))

    def _note_sides(self, path: Path, file: LabelFile | None) -> bool:
        """Records the recordings that a file assigns to a side, and returns whether there are any."""
        is_table = file is None or file.names_recordings
        stated = list(sides_in_table(path, self._root, self._known)) if is_table else []
        names = [*path.parent.relative_to(self._root).parts, *[path.stem] * is_table]
        if file and not stated and (side := side_among(names)):
            found = map(self._known.candidates, file.recordings())
            stated = [(each[0], side) for each in found if len(each) == 1]
        for recording, side in stated:
            self.sides.add(recording, side, path)
        return bool(stated)

    def _seems_labels(self, path: Path) -> bool:
        """Whether a file that no reader understands was probably meant as labels.

        It was if it is named after a recording and holds times, or if it lists recordings under a name or
        title such as `labels`.
        """
        rows = [
            cells for _, split_by, cells in opening_rows(read_text(path)) if cells[1:] and split_by != " "
        ]
        own = placed(own_recording(path), path.parent.relative_to(self._root).parts)
        if self._known.candidates(own) and any(sum(map(is_time, cells)) > 1 for cells in rows):
            return True
        says_so = _LABEL_WORD.search(" ".join([path.stem, *next(iter(rows), [])]))
        return bool(says_so) and any(self._known.candidates(cell) for cells in rows for cell in cells)

    def _fitted(self, file: LabelFile) -> LabelFile:
        """Fits a file's names to the recordings, and drops the labels of those that are not there.

        If none of its names fits, the file is returned unchanged, and the matching later refuses it.
        """
        names, own = file.recordings(), own_recording(file.path)
        if kept := {name: name for name in names if self._known.candidates(name)}:
            if lost := some(name for name in names if name not in kept):
                self._notes.append(f"{file.path}: skipped the labels of {lost}: there is no such recording")
            return file.renamed(kept)
        if len(names) != 1:
            return file
        # Raven and BirdNET store a path, which is out of date once both files have been moved.
        beside = file.path.with_name(PureWindowsPath(names[0]).name or own)
        if file.names_recordings and beside.stem == own and beside.is_file():
            return file.renamed({names[0]: beside.relative_to(self._root).as_posix()})
        only, *others = self._names
        if others or self._files[1:] or file.names_recordings or Path(only).stem == own:
            return file
        self._notes.append(f"{file.path}: is taken to describe {only}, the only recording")
        return file.renamed({names[0]: only})

    def read(self, paths: Sequence[Path]) -> None:
        files = list(filter(None, map(self._read, paths)))
        if aliases := self._known.aliases_in(files, self._notes):
            self._known = Recordings(self._names, str(self._root), aliases)
        for file in files:
            self._take(file)
        self._files = self._known.match_files(list(map(self._fitted, self._files)))

    def _read(self, path: Path) -> LabelFile | None:
        try:
            file = read_label_file(path, self._root)
        except InputError as error:
            if not isinstance(error, NotLabelsError) or self._seems_labels(path):
                raise InputError(f"{error} (if it is not labels, move it out of {self._root})") from error
            self._skip(path, _ONLY_SIDES if self._note_sides(path, None) else "not labels")
            return None
        if file.detector:
            self._skip(path, f"unchecked detections by {file.detector}; {_HOW_TO_CHECK}")
            return None
        return file

    def _take(self, file: LabelFile) -> None:
        path, names = file.path, file.recordings()
        has_sides = self._note_sides(path, file)
        is_beside = len(names) == 1 and Path(names[0]).name.startswith(own_recording(path))
        if _says_nothing(file) and not (is_beside and self._known.candidates(names[0])):
            self._skip(path, _ONLY_SIDES if has_sides else "with no class and no times")
            return
        _require_checked(file)
        self._files.append(file)

    def recordings(self, classes: Collection[str]) -> dict[str, Recording]:
        """The recordings that the label files describe. Any of the known `classes` keeps its spelling."""
        rows: dict[str, list[_Row]] = defaultdict(list)
        reviewed = frozenset[str]()
        if files := self._files:
            combined = combine(files, classes)
            reviewed = combined.reviewed
            used = some(file.path.relative_to(self._root).as_posix() for file in files)
            self._notes += [f"labels come from {used}", *combined.notes]
            for name, onset, offset, label in combined.labels.itertuples(index=False):
                rows[name].append((onset, offset, label))
        kept = {name: _outside_unsure(each) for name, each in rows.items()}
        if lost := {name: count for name in rows if (count := len(rows[name]) - len(kept[name]))}:
            self._notes.append(
                f"events outside what is {REVIEWED} or inside what is {UNSURE} are left out "
                f"({sum(lost.values())} of them, in {some(lost)})"
            )
        self._notes += skipped_notes(self._skipped)
        return {
            name: _labelled(name, each)._replace(is_reviewed=name in reviewed) for name, each in kept.items()
        }
