"""Divides whole source recordings among folds, evenly by events and by files."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path

from mrsed.core.audio import read_header
from mrsed.core.digests import digest
from mrsed.corpora.folder.layout import INDEX
from mrsed.corpora.folder.recording import Event, Kind, Recording, Side
from mrsed.corpora.synthesis.holdout import recording_of, source_key, stated_recordings
from mrsed.corpora.synthesis.others import held_out_together, share_of
from mrsed.errors import InputError, some

_FEWEST_NAMED_SOURCES = 3
_MOST_PARTS, _SHORTEST_PART_SECONDS = 10, 5
_FURTHEST_MOVE_SECONDS, _CLEARANCE_SECONDS = 2, 0.25  # of a cut that would divide an event
_LARGEST_SHARE_HELD_OUT = 2 / 3  # of all timed events, in one source


def _groups(recordings: Iterable[Recording]) -> dict[tuple[Kind, str], set[str]]:
    """The sources of the recordings of each kind and class. Recordings of no class are under ""."""
    groups = defaultdict(set)
    for recording in recordings:
        for name in recording.classes or [""]:
            groups[recording.kind, name].add(recording.source)
    return groups


def _sources_by_name(recordings: list[Recording]) -> list[Recording]:
    """Takes NAME_1 and NAME_2 as pieces of one source recording.

    If that leaves a class with very few sources, its files are taken as separate recordings, like dog_1 and
    dog_2.
    """
    named = [recording._replace(source=recording_of(recording.file)) for recording in recordings]
    groups = _groups(named)
    return [
        each
        if all(len(groups[each.kind, name]) >= _FEWEST_NAMED_SOURCES for name in each.classes or [""])
        else each._replace(source=each.file)
        for each in named
    ]


def with_sources(
    root: Path, recordings: list[Recording], indexes: list[Path], notes: list[str]
) -> list[Recording]:
    """The recordings of the training side, each with its source filled in.

    Sources come from the folder's index files, or if it has none from that of its parent. A file that no
    index lists gets its source from its name.
    """
    sources: dict[str, str] = {}
    for table in indexes or filter(Path.is_file, [root.resolve().parent / INDEX]):
        try:
            stated = stated_recordings(table)
        except InputError as error:
            if indexes:
                raise InputError(f"{error} (if it is something else, rename it)") from error
            continue
        found = {each.file: ids for each in recordings if (ids := stated.get(source_key(root / each.file)))}
        if torn := [file for file, ids in found.items() if len(ids) > 1]:
            raise InputError(f"{table}: gives more than one source_id for {some(torn)}")
        if found or indexes:
            notes.append(f"{table} gives the source recording of {len(found)} of {len(recordings)} files")
        sources |= {file: source for file, [source] in found.items()}
    firsts: dict[str, Recording] = {}
    for each in recordings:
        if each.file in sources and (first := firsts.setdefault(sources[each.file], each)).side != each.side:
            raise InputError(
                f"{root}: {first.file} is for {first.side} and {each.file} for {each.side}, but {INDEX} "
                f"gives both the source {sources[each.file]!r}; keep each source on one side"
            )
    training = _sources_by_name([each for each in recordings if each.side == Side.TRAINING])
    return [each._replace(source=sources.get(each.file, each.source)) for each in training]


def _between(events: Iterable[Event], start: float, end: float) -> tuple[Event, ...]:
    """The events that reach into a stretch, cut to it and timed from its start."""
    return tuple(
        Event(max(onset, start) - start, min(offset, end) - start, label)
        for onset, offset, label in events
        if onset < end and (offset > start or onset == start)
    )


def _clear_of(events: Sequence[Event], cut: float) -> float:
    """Moves a cut that would divide an event into the nearest gap between events, if there is one nearby."""
    if not any(onset < cut < offset for onset, offset, _ in events):
        return cut
    places, reach = [], -math.inf
    for onset, offset, _ in [*sorted(events), Event(math.inf, math.inf, "")]:
        if onset >= reach:
            clearance = min(_CLEARANCE_SECONDS, (onset - reach) / 2)
            places.append(min(max(cut, reach + clearance), onset - clearance))
        reach = max(reach, offset)
    nearest = min(places, key=lambda place: abs(place - cut))
    return nearest if abs(nearest - cut) <= _FURTHEST_MOVE_SECONDS else cut


def _parts(root: Path, recording: Recording) -> Iterator[Recording]:
    """Cuts a recording into stretches, and leaves out those in which nothing is annotated.

    The cuts are evenly spaced, so correcting a label changes no audio unless a cut falls within its event.
    """
    length = read_header(root / recording.file).seconds
    seconds = int(length)
    count = min(_MOST_PARTS, seconds // _SHORTEST_PART_SECONDS)
    if count < 2:
        yield recording
        return
    cuts = (_clear_of(recording.events, seconds * number // count) for number in range(count))
    for start, end in pairwise([*cuts, math.inf]):
        events, unsure = (_between(each, start, end) for each in (recording.events, recording.unsure))
        classes = frozenset(event.label for event in events)
        part = recording._replace(classes=classes, events=events, unsure=unsure, part=(start, end))
        if part.annotated_seconds(min(end, length) - start):
            yield part._replace(source=part.name)


def in_parts_if_too_few(root: Path, recordings: list[Recording]) -> list[Recording]:
    """If most classes occur in only one recording, cuts those recordings up so that parts can be held out."""
    groups = _groups(each for each in recordings if each.kind in (Kind.TIMED, Kind.SOUND) and each.classes)
    classes = {name for _, name in groups}
    lone = classes - {name for (_, name), sources in groups.items() if len(sources) > 1}
    if 2 * len(lone) <= len(classes):
        return recordings
    return [
        part
        for each in recordings
        # A tag is true of the whole recording, and of no known part of it.
        for part in (_parts(root, each) if each.events and each.classes & lone and not each.tags else [each])
    ]


def _shares(recordings: list[Recording]) -> dict[str, dict[Hashable, float]]:
    """How much each source has of what the folds should divide evenly: files, events and each class."""
    amounts: dict[str, Counter[Hashable]] = defaultdict(Counter)
    for each in recordings:
        names = [event.label for event in each.events] or each.classes or [""]
        amounts[each.source].update([each.kind, *((each.kind, name) for name in names)])
        amounts[each.source].update(["events"] * len(each.events))
    totals: Counter[Hashable] = Counter()
    for amount in amounts.values():
        totals.update(amount)
    return {source: {key: amount[key] / totals[key] for key in amount} for source, amount in amounts.items()}


def _divided(recordings: list[Recording], sizes: Mapping[int, float], seed: int) -> dict[str, int]:
    """Gives each source a fold, so that each fold gets about the share that `sizes` states.

    The largest sources are placed first. No fold gets all the sources of a class. A source that fits in no
    fold goes to fold 0, which is never held out.
    """
    shares = _shares([each for each in recordings if each.kind != Kind.UNLABELLED])
    memberships = defaultdict(list)
    for key, sources in (groups := _groups(recordings)).items():
        for source in sources:
            memberships[source].append(key)
    placed, filled = Counter[Hashable](), defaultdict[Hashable, float](float)

    def cost(source: str, fold: int) -> float:
        return (
            sum(each * (filled[key, fold] + each / 2) for key, each in shares[source].items()) / sizes[fold]
        )

    def rank(source: str) -> tuple[int, str]:
        """Larger sources come first, and those of about the same size are shuffled by the seed."""
        return -math.floor(math.log2(max(shares[source].values()))), digest([seed, source])

    folds = {}
    for source in sorted(shares, key=rank):
        allowed = [
            fold
            for fold in sizes
            if all(placed[key, fold] < len(groups[key]) - 1 for key in memberships[source])
            if shares[source].get("events", 0) <= _LARGEST_SHARE_HELD_OUT
        ]
        fold = folds[source] = min(allowed, key=lambda each: cost(source, each), default=0)
        placed.update((key, fold) for key in memberships[source])
        for amount, share in shares[source].items():
            filled[amount, fold] += share
    return folds


def in_folds(recordings: list[Recording], count: int, seed: int) -> list[Recording]:
    """Divides the recordings among `count` folds. A fold that gets no class is merged into fold 0."""
    folds = _divided(recordings, dict.fromkeys(range(1, count + 1), 1 / count), seed)
    useful = {folds[each.source] for each in recordings if each.classes}
    return [
        each._replace(fold=fold if (fold := folds.get(each.source, 0)) in useful else 0)
        for each in recordings
    ]


def hold_out(recordings: list[Recording], share: float, seed: int) -> list[Recording]:
    """Moves about `share` of the recordings to validation.

    Tags cannot tune a decoder, so a tagged clip moves only if another recording of its source does.
    """
    timed = {each.source for each in recordings if each.kind != Kind.TAGGED}
    folds = _divided([each for each in recordings if each.source in timed], {0: 1 - share, 1: share}, seed)
    return [each._replace(side=Side.VALIDATION) if folds.get(each.source) else each for each in recordings]


def others_like(
    divided: list[Recording], others: list[Recording], share: float, seed: int
) -> list[Recording]:
    """Holds out the sounds of other/ in the folds of the `divided` recordings, or else a `share` of them.

    They are divided last, so that adding one moves no recording of a class.
    """
    if not any(each.is_held_out and each.classes for each in divided):
        return others
    kinds, sources = {each: each.other_kind for each in others}, {each: each.source for each in others}
    if folds := sorted({each.fold for each in divided} - {0}):
        groups = held_out_together(kinds, sources, len(folds))
        grouped = [each._replace(source=groups[each]) for each in others]
        fold_of = _divided(grouped, dict.fromkeys(folds, 1 / len(folds)), seed)
        return [each._replace(fold=fold_of[groups[each]]) for each in others]
    groups = held_out_together(kinds, sources)
    held = share_of(groups.values(), share, seed)
    return [each._replace(side=Side.VALIDATION) if groups[each] in held else each for each in others]
