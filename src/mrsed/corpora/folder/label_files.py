"""Which files of a folder are labels, and what they say of each recording."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from mrsed.core.events import UNSURE, unsure
from mrsed.corpora.folder.recording import Event, Kind, Recording
from mrsed.corpora.folder.sides import StatedSides, side_among, sides_in_table
from mrsed.errors import InputError, some
from mrsed.labels.combined import combine, require_hard
from mrsed.labels.label_file import LabelFile, NotLabelsError
from mrsed.labels.names import Recordings
from mrsed.labels.reader import own_recording, read_label_file

_ROUNDING_SECONDS = 1e-3
_ONLY_SIDES = "not labels, though used to tell training from validation and test"
_HOW_TO_CHECK = "once you have checked them, add a column verdict or remove the confidence column"


def _says_nothing(file: LabelFile) -> bool:
    """It is empty, or a bare list of names."""
    return not file.rejected and all(onset is None and not label for _, onset, _, label, _ in file.entries)


def _agree(first: LabelFile, second: LabelFile) -> bool:
    """Whether they have the same events, as a JAMS file and the text file made from it do."""
    ours, theirs = (
        sorted((label, onset or 0, offset or 0) for _, onset, offset, label, _ in file.entries)
        for file in (first, second)
    )
    return (
        not (first.has_verdicts or second.has_verdicts)
        and len(ours) == len(theirs)
        and all(
            a[0] == b[0] and max(abs(a[1] - b[1]), abs(a[2] - b[2])) <= _ROUNDING_SECONDS
            for a, b in zip(ours, theirs, strict=True)
        )
    )


def _labelled(name: str, rows: list[tuple[float, float, str]]) -> Recording:
    """A class with a tag and no times is not annotated in time, or it would be learnt as absent."""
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
    """`recordings` are paths within `root`. `notes` gains what was read and what was skipped."""

    def __init__(self, root: Path, recordings: Sequence[str], notes: list[str]) -> None:
        self._root, self._names, self._notes = root, recordings, notes
        self._known = Recordings(recordings, str(root))
        self._files: list[LabelFile] = []
        self._skipped: dict[str, list[str]] = defaultdict(list)
        self.sides = StatedSides()

    def _skip(self, path: Path, why: str) -> None:
        self._skipped[why].append(path.relative_to(self._root).as_posix())

    def _note_sides(self, path: Path, file: LabelFile | None) -> bool:
        """Return whether the file gives any."""
        is_table = file is None or file.names_recordings
        stated = list(sides_in_table(path, self._root, self._known)) if is_table else []
        names = [*path.parent.relative_to(self._root).parts, *[path.stem] * is_table]
        if file and not stated and (side := side_among(names)):
            found = map(self._known.candidates, file.recordings())
            stated = [(each[0], side) for each in found if len(each) == 1]
        for recording, side in stated:
            self.sides.add(recording, side, path)
        return bool(stated)

    def _without_absent(self, file: LabelFile) -> LabelFile:
        """A file that fits no recording is left whole, for the matching to refuse."""
        names = file.recordings()
        kept = {name: name for name in names if self._known.candidates(name)}
        if not kept and len(self._names) == 1 and not file.names_recordings:
            return file.renamed(dict.fromkeys(names, self._names[0]))
        if kept and (lost := some(name for name in names if name not in kept)):
            self._notes.append(f"{file.path}: skipped the labels of {lost}: there is no such recording")
        return file.renamed(kept) if kept else file

    def read(self, path: Path) -> None:
        try:
            file = read_label_file(path, self._root)
        except NotLabelsError:
            self._skip(path, _ONLY_SIDES if self._note_sides(path, None) else "not labels")
            return
        except InputError as error:
            raise InputError(f"{error} (if it is not labels, move it out of {self._root})") from error
        if file.detector:
            self._skip(path, f"unchecked detections by {file.detector}; {_HOW_TO_CHECK}")
            return
        has_sides = self._note_sides(path, file)
        names = file.recordings()
        is_beside = len(names) == 1 and Path(names[0]).name.startswith(own_recording(path))
        if _says_nothing(file) and not (is_beside and self._known.candidates(names[0])):
            self._skip(path, _ONLY_SIDES if has_sides else "with no class and no times")
            return
        require_hard(file)
        self._files.append(self._without_absent(file))

    def _distinct(self) -> Iterator[LabelFile]:
        earlier: dict[str, LabelFile] = {}
        for file in self._known.match_files(self._files):
            names = file.recordings()
            twin = earlier.setdefault(names[0], file) if len(names) == 1 else file
            if twin is not file and _agree(twin, file):
                self._skip(file.path, "the same labels as another file's")
            else:
                yield file

    def recordings(self, classes: Collection[str]) -> dict[str, Recording]:
        """Those that the files describe, with the spelling of any `classes` that are known already."""
        rows: dict[str, list[tuple[float, float, str]]] = defaultdict(list)
        if files := list(self._distinct()):
            combined = combine(files, classes)
            used = some(file.path.relative_to(self._root).as_posix() for file in files)
            self._notes += [f"labels come from {used}", *combined.notes]
            for name, onset, offset, label in combined.labels.itertuples(index=False):
                rows[name].append((onset, offset, label))
        self._notes += [
            f"skipped {len(each)} ({why}): {some(each, 10)}" for why, each in self._skipped.items()
        ]
        return {name: _labelled(name, each) for name, each in rows.items()}
