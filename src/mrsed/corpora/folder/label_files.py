"""Which text files of a folder are labels, and what they say of each recording."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import pandas as pd

from mrsed.corpora.folder.recording import Event, Kind, Recording
from mrsed.errors import InputError, some
from mrsed.labels.delimited import ROLES
from mrsed.labels.names import Recordings, match_names
from mrsed.labels.reader import own_recording, read_user_labels
from mrsed.labels.sheet import find_header, is_number, opening_rows, plain_name

_OPENING_BYTES = 1 << 16


def _is_meant_as_labels(path: Path) -> bool:
    """Tells labels with a fault from a README or a table of other facts."""
    with path.open("rb") as file:
        text = file.read(_OPENING_BYTES).decode(errors="replace")
    if sheet := find_header(path, text, ROLES):
        roles = {role for role, names in ROLES.items() if set(map(plain_name, sheet.header)) & set(names)}
        return {"onset", "offset"} <= roles or {"filename", "event_label"} <= roles
    rows = (cells[:3] for *_, cells in opening_rows(text) if len(cells) <= 4)
    return path.suffix.lower() == ".jams" or any(
        is_number(onset) and is_number(offset) for cells in rows for onset, offset in pairwise(cells)
    )


class _Gatherer:
    def __init__(self, root: Path, recordings: Sequence[str], notes: list[str]) -> None:
        self._root, self._names, self._notes = root, recordings, notes
        self._known = Recordings(recordings)
        self._classes: dict[str, set[str]] = defaultdict(set)
        self._events: dict[str, dict[str, tuple[Path, list[Event]]]] = defaultdict(dict)
        self.used: list[Path] = []

    def _nearest(self, path: Path, name: str) -> str | None:
        """The name with as many of the label file's folders before it as still fit a recording."""
        folders = path.parent.relative_to(self._root).parts
        spellings = ("/".join([*folders[start:], name]) for start in range(len(folders) + 1))
        if spelling := next(filter(self._known.candidates, spellings), None):
            return spelling
        return self._names[0] if len(self._names) == 1 and name == own_recording(path) else None

    def _match(self, path: Path, names: Sequence[str]) -> dict[str, str]:
        spellings = {name: spelling for name in names if (spelling := self._nearest(path, name))}
        if lost := [name for name in names if name not in spellings]:
            if not spellings:
                match_names(lost, self._names, path, str(self._root))  # raises, showing both spellings
            self._notes.append(f"{path.name}: skipped the labels of {some(lost)}: there is no such recording")
        found = {name: self._known.candidates(spelling) for name, spelling in spellings.items()}
        # Only the candidates, so that a file beside each recording does not index them all again.
        candidates = dict.fromkeys(each for recordings in found.values() for each in recordings)
        matched = match_names(spellings.values(), candidates, path, str(self._root))
        return {name: matched[spelling] for name, spelling in spellings.items()}

    def read(self, path: Path) -> None:
        try:
            labels = read_user_labels(path)
        except InputError as error:
            if _is_meant_as_labels(path):
                raise InputError(f"{error} (if it is not labels, move it out of {self._root})") from error
            self._notes.append(f"not taken as labels: {str(error).removeprefix(f'{self._root}/')}")
            return
        own = own_recording(path)
        is_beside = set(labels["filename"]) == {own} and self._known.candidates(own)
        if not (is_beside or labels["event_label"].ne("").any()):
            self._notes.append(f"not taken as labels: {path.relative_to(self._root)}: names no class")
            return
        recordings = self._match(path, list(labels["filename"].unique()))
        timed: dict[tuple[str, str], list[Event]] = defaultdict(list)
        for name, onset, offset, label in labels.itertuples(index=False):
            if name in recordings:
                self._classes[recordings[name]] |= {label} - {""}
                if pd.notna(onset):
                    timed[recordings[name], label].append(Event(round(onset, 3), round(offset, 3), label))
        for (recording, label), events in timed.items():
            rival, known = self._events[recording].setdefault(label, (path, sorted(set(events))))
            if set(known) != set(events):
                raise InputError(f"{rival} and {path} time {label!r} in {recording} differently; keep one")
        self.used.append(path)

    def recordings(self) -> dict[str, Recording]:
        """One with a class that has no times counts as tagged, or that class would be learnt as absent."""
        found = {}
        for name, classes in self._classes.items():
            timed = self._events[name]
            if classes == set(timed):
                events = sorted(event for _, each in timed.values() for event in each)
                found[name] = Recording(name, Kind.TIMED, frozenset(classes), tuple(events))
            else:
                found[name] = Recording(name, Kind.TAGGED, frozenset(classes))
        if demoted := some(name for name, each in found.items() if self._events[name] and not each.events):
            self._notes.append(f"only the tags of {demoted} are used, as some classes there have no times")
        return found


def read_label_files(
    root: Path, recordings: Sequence[str], files: Sequence[Path], notes: list[str]
) -> dict[str, Recording]:
    """`recordings` are paths within `root`. `notes` gains what was read and what was skipped."""
    gatherer = _Gatherer(root, recordings, notes)
    for path in files:
        gatherer.read(path)
    if gatherer.used:
        notes.append(f"labels come from {some(str(path.relative_to(root)) for path in gatherer.used)}")
    return gatherer.recordings()
