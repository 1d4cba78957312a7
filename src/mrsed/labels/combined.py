"""Joins label files into one table, in which nothing counts twice and unannotated spans are marked."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from mrsed.core.events import UNSURE, Labels, Row, label_table, unsure
from mrsed.core.folders import Skipped, skipped_notes
from mrsed.errors import InputError, some
from mrsed.labels.classes import class_spellings
from mrsed.labels.label_file import LabelFile, require_same_sites

REVIEWED = "[reviewed]"
ONLY_CLASS = "event"  # of labels that name no class at all
_LEAST_HARD_CERTAINTY = 0.5
_ROUNDING_SECONDS = 1e-3

_Span: TypeAlias = tuple[float, float]


class Combined(NamedTuple):
    labels: Labels
    notes: list[str]
    has_classes: bool  # if not, every event is of `ONLY_CLASS`
    reviewed: frozenset[str]  # the recordings whose labels say where they are complete


def combine(files: Sequence[LabelFile], classes: Iterable[str] = (), *, soft: bool = False) -> Combined:
    """Join files that already spell each recording in one way. `classes` are any known from elsewhere.

    With `soft`, the labels have a column `certainty`. Without it every row counts in full, so the caller
    should first check each file with `require_hard`.
    """
    require_same_sites(files)
    classes = list(classes)
    notes = [f"{file.path}: {note}" for file in files for note in file.notes]
    files = _without_twins(files, notes)
    names = _class_names(files, classes, notes)
    has_classes = bool(classes) or any(_split(name)[1] for name in names)
    source: dict[Row, int] = {}
    certainties: dict[Row, float] = {}
    for number, file in enumerate(files):
        before, unnamed = len(source), []
        for recording, onset, offset, label, certainty in file.entries:
            if not label and onset is not None:
                unnamed.append(f"{onset:g} to {offset:g} s of {recording}")
                label = UNSURE if has_classes else ONLY_CLASS
            else:
                label = names[label]
            row: Row = (recording, onset, offset, label)
            source.setdefault(row, number)
            if soft:
                if not 0 <= certainty <= 1:
                    raise InputError(f"{file.path}: {file.certainty_column} {certainty:g} is not from 0 to 1")
                certainties[row] = max(certainty, certainties.get(row, 0))
        if unnamed and has_classes:
            notes.append(f"{file.path}: spans with no class count as not annotated: {some(unnamed)}")
        if repeats := len(file.entries) - (len(source) - before):
            notes.append(f"{file.path}: rows that repeat others count once ({repeats} of them)")
    if not has_classes and any(row[3] == ONLY_CLASS for row in source):
        notes.append(f"{files[0].path}: names no class, so every event is of the class {ONLY_CLASS!r}")
    if len(files) > 1:
        if known_already := list(_accepted_again(source, files)):
            notes.append(
                f"accepted events that another file has too count once ({len(known_already)} of them)"
            )
        for row in known_already:
            del source[row]
        _require_one_account(source, files)

    rows, reviewed = list(source), frozenset[str]()
    if any(file.has_verdicts for file in files) or any(name.startswith(REVIEWED) for name in names.values()):
        known = {*classes, *(_split(name)[1] for name in names.values())} - {""} or {ONLY_CLASS}
        rejected = [(*entry[:3], names[entry[3]] or ONLY_CLASS) for file in files for entry in file.rejected]
        rows, reviewed = _with_unsure(rows, rejected, files, sorted(known), notes)
    labels = label_table(rows)
    if soft:
        labels["certainty"] = [certainties.get(row, 1.0) for row in rows]
    return Combined(labels, notes, has_classes, reviewed)


def require_hard(file: LabelFile) -> None:
    """Refuse labels that hold an event which is more likely absent. A verdict overrules a confidence."""
    least = min((entry[4] for entry in file.entries), default=1)
    if least < _LEAST_HARD_CERTAINTY and not file.has_verdicts:
        raise InputError(
            f"{file.path}: its column {file.certainty_column!r} goes down to {least:g}, so these are "
            "soft labels; keep only the rows that are true events, and remove that column"
        )


def _agree(first: LabelFile, second: LabelFile) -> bool:
    """Tell whether two files have the same events, as a JAMS file and the text file made from it do."""
    ours, theirs = (
        sorted((label, onset or 0, offset or 0, sure) for _, onset, offset, label, sure in file.entries)
        for file in (first, second)
    )
    return len(ours) == len(theirs) and all(
        a[0] == b[0] and all(abs(x - y) <= _ROUNDING_SECONDS for x, y in zip(a[1:], b[1:], strict=True))
        for a, b in zip(ours, theirs, strict=True)
    )


def _without_twins(files: Sequence[LabelFile], notes: list[str]) -> list[LabelFile]:
    """Drop each file that repeats an earlier file's labels of the same single recording."""
    earlier: dict[str, LabelFile] = {}
    kept, twins = [], []
    for file in files:
        names = [] if file.has_verdicts or len(files) == 1 else file.recordings()
        first = earlier.setdefault(names[0], file) if len(names) == 1 else file
        if first is not file and _agree(first, file):
            twins.append(Skipped(file.path, "the same labels as another file's"))
        else:
            kept.append(file)
    notes += skipped_notes(twins)
    return kept


def _split(label: str) -> tuple[str, str]:
    """Split a label such as `[unsure] Owl` into its marker and its class. Either may be empty."""
    for marker in (UNSURE, REVIEWED):
        if label[: len(marker)].lower() == marker:
            return marker, label[len(marker) :].strip()
    return "", label


def _class_names(files: Sequence[LabelFile], known: list[str], notes: list[str]) -> dict[str, str]:
    """Map each label to one spelling of its marker and its class."""
    labels = [entry[3] for file in files for entries in (file.entries, file.rejected) for entry in entries]
    parts = {label: _split(label) for label in dict.fromkeys(labels)}
    spelt = class_spellings(filter(None, (parts[label][1] for label in labels)), notes, known)
    return {
        label: " ".join(filter(None, (marker, spelt.get(name)))) for label, (marker, name) in parts.items()
    }


def _events_by_class(source: dict[Row, int]) -> dict[tuple[str, str], list[tuple[float, float, int]]]:
    """List the onset, offset and file number of each event, by recording and class."""
    spans: dict[tuple[str, str], list[tuple[float, float, int]]] = defaultdict(list)
    for (recording, onset, offset, label), number in source.items():
        if onset is not None and offset is not None and not label.startswith((UNSURE, REVIEWED)):
            spans[recording, label].append((onset, offset, number))
    return spans


def _accepted_again(source: dict[Row, int], files: Sequence[LabelFile]) -> Iterator[Row]:
    """Yield the accepted detections that overlap a labelled event, or one accepted in an earlier file.

    A detector finds the labelled events too, and they must not count twice.
    """
    ranks = [number if file.has_verdicts else -1 for number, file in enumerate(files)]
    for (recording, label), events in _events_by_class(source).items() if max(ranks) >= 0 else ():
        kept: list[_Span] = []
        for rank in sorted({ranks[number] for *_, number in events}):
            gaps = list(_gaps(kept))
            for span in (event[:2] for event in events if ranks[event[2]] == rank):
                gap = bisect_right(gaps, (span[0], math.inf))
                if gap and span[1] <= gaps[gap - 1][1]:
                    kept.append(span)
                else:
                    yield recording, *span, label


def _require_one_account(source: dict[Row, int], files: Sequence[LabelFile]) -> None:
    """Refuse overlapping events of one class from two files, such as two people's labels."""
    for (recording, label), events in _events_by_class(source).items():
        reach, reaching = 0.0, 0
        for onset, offset, number in sorted(events):
            if onset < reach and number != reaching:
                raise InputError(
                    f"{files[reaching].path} and {files[number].path} both have {label!r} at {onset:g} s of "
                    f"{recording}, which would count the same events twice; keep one of them"
                )
            reach, reaching = max((reach, reaching), (offset, number))


def _with_unsure(
    rows: list[Row], rejected: list[Row], files: Sequence[LabelFile], classes: list[str], notes: list[str]
) -> tuple[list[Row], frozenset[str]]:
    """Turn what says where a recording is annotated into `[unsure]` rows that say where it is not.

    Both `[reviewed]` rows and verdicts say so. The recordings that had either are returned with the rows.
    """
    judged = dict.fromkeys(name for file in files if file.has_verdicts for name in file.recordings())
    labelled = {name for file in files if not file.has_verdicts for name in file.recordings()}
    known: dict[str, dict[str, list[_Span]]] = {name: {} for name in judged if name not in labelled}
    if known:
        notes.append(f"{some(known)}: only what has a verdict or is marked {REVIEWED} counts as annotated")
    events = [row for row in rows if not row[3].startswith(REVIEWED)]
    reviewed = [row for row in rows if row[3].startswith(REVIEWED)]
    known |= {row[0]: {} for row in reviewed}
    verdicts = [row for row in (*events, *rejected) if row[0] in judged and row[3] and not _split(row[3])[0]]
    for recording, onset, offset, label in (*reviewed, *verdicts):
        if recording in known:
            span = (onset or 0.0, math.inf if offset is None else offset)
            known[recording].setdefault(_split(label)[1], []).append(span)

    for recording, spans in known.items():
        events += [(recording, *gap, UNSURE) for gap in _gaps(s for each in spans.values() for s in each)]
        for name in classes if spans.keys() - {""} else ():
            events += [
                (recording, *gap, unsure(name)) for gap in _gaps([*spans.get("", []), *spans.get(name, [])])
            ]
    named = {row[0] for row in events}
    return events + [(name, None, None, "") for name in known if name not in named], frozenset(known)


def _gaps(spans: Iterable[_Span]) -> Iterator[_Span]:
    """Yield the stretches from 0 s to infinity that no span covers."""
    reach = 0.0
    for onset, offset in (*sorted(spans), (math.inf, math.inf)):
        if onset > reach:
            yield reach, onset
        reach = max(reach, offset)
