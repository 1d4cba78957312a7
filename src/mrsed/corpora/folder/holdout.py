"""Holds out whole source recordings, with every class on both sides where the folder allows."""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from mrsed.core.audio import read_header
from mrsed.corpora.folder.layout import INDEX
from mrsed.corpora.folder.recording import Event, Kind, Recording
from mrsed.corpora.synthesis.holdout import choose_held_out, recording_of, stated_recordings
from mrsed.errors import InputError, some

_FEWEST_NAMED_SOURCES = 3
_MOST_PARTS, _SHORTEST_PART_SECONDS = 10, 5


def _groups(recordings: list[Recording]) -> dict[tuple[Kind, str], set[str]]:
    """The sources of each class, and of no class, among each kind of recording."""
    groups = defaultdict(set)
    for recording in recordings:
        for name in recording.classes or [""]:
            groups[recording.kind, name].add(recording.source)
    return groups


def _sources_by_name(recordings: list[Recording]) -> list[Recording]:
    """NAME_1 and NAME_2 are pieces of one recording, unless a class has few NAMEs: then they are takes."""
    named = [recording._replace(source=recording_of(recording.file)) for recording in recordings]
    groups = _groups(named)
    return [
        each
        if all(len(groups[each.kind, name]) >= _FEWEST_NAMED_SOURCES for name in each.classes or [""])
        else each._replace(source=each.file)
        for each in named
    ]


def with_sources(root: Path, recordings: list[Recording], notes: list[str]) -> list[Recording]:
    """From an index in the folder or its parent for the files that it lists, and otherwise from names."""
    for table in filter(Path.is_file, (root / INDEX, root.resolve().parent / INDEX)):
        try:
            stated = stated_recordings(table)
        except InputError as error:
            if table.parent == root:
                raise InputError(f"{error} (if it is something else, rename it)") from error
            continue
        sources = {each.file: ids for each in recordings if (ids := stated.get((root / each.file).resolve()))}
        if torn := [file for file, ids in sources.items() if len(ids) > 1]:
            raise InputError(f"{table}: gives more than one source_id for {some(torn)}")
        if sources:
            notes.append(f"{table} gives the source recording of {len(sources)} of {len(recordings)} files")
            return [
                each._replace(source=min(sources.get(each.file, [each.source])))
                for each in _sources_by_name(recordings)
            ]
    return _sources_by_name(recordings)


def _parts(root: Path, recording: Recording) -> Iterator[Recording]:
    """The cuts do not depend on the labels, so that correcting one changes no audio."""
    seconds = int(read_header(root / recording.file).seconds)
    count = min(_MOST_PARTS, seconds // _SHORTEST_PART_SECONDS)
    if count < 2:
        yield recording
        return
    for start, end in pairwise([*(seconds * number // count for number in range(count)), math.inf]):
        events = tuple(
            Event(round(max(onset, start) - start, 3), round(min(offset, end) - start, 3), label)
            for onset, offset, label in recording.events
            if onset < end and offset > start
        )
        part = Recording(recording.file, Kind.TIMED, frozenset(e.label for e in events), events, (start, end))
        yield part._replace(source=part.name)


def in_parts_if_too_few(root: Path, recordings: list[Recording]) -> list[Recording]:
    """Where most classes occur in one recording only, stretches of those stand in for whole ones."""
    groups = _groups([each for each in recordings if each.kind in (Kind.TIMED, Kind.SOUND) and each.classes])
    classes = {name for _, name in groups}
    lone = classes - {name for (_, name), sources in groups.items() if len(sources) > 1}
    if 2 * len(lone) <= len(classes):
        return recordings
    return [
        part
        for each in recordings
        for part in (_parts(root, each) if each.kind == Kind.TIMED and each.classes & lone else [each])
    ]


def hold_out(recordings: list[Recording], share: float, seed: int) -> list[Recording]:
    """Tagged clips are set aside only for the classes that have nothing better to be scored on."""
    groups = _groups([recording for recording in recordings if recording.kind != Kind.UNLABELLED])
    timed = {name for kind, name in groups if kind != Kind.TAGGED}
    wanted = [
        sources
        for (kind, name), sources in sorted(groups.items())
        if kind != Kind.TAGGED or name not in timed
    ]
    held = choose_held_out(wanted, share, seed)
    return [recording._replace(held_out=recording.source in held) for recording in recordings]
