"""Says what each audio file of a folder is, from its place, its name and the label files."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path

from mrsed.core.audio import AUDIO_SUFFIXES, is_audio
from mrsed.core.events import unsure
from mrsed.core.folders import Skipped, skipped_notes, walk
from mrsed.corpora.folder.label_files import LabelGatherer
from mrsed.corpora.folder.others import check_others, without_labels_of_others
from mrsed.corpora.folder.paths import Paths
from mrsed.corpora.folder.recording import Kind, Recording, Side
from mrsed.errors import InputError, refuse, some
from mrsed.labels.classes import class_spellings
from mrsed.labels.reader import is_label_file, without_originals

INDEX = "index.tsv"  # of source recordings
_LICENCES = re.compile(r"licen[cs]es", re.IGNORECASE)  # a folder of other people's documents


def classes_of(recordings: Iterable[Recording]) -> set[str]:
    return {name for recording in recordings for name in recording.classes}


def _sorted_files(root: Path, notes: list[str]) -> tuple[list[str], list[Path], list[Path]]:
    """Lists the audio, the files that may be labels, and the indexes. All else is noted as skipped."""
    if not root.is_dir():
        raise InputError(f"{root}: {'is not a folder' if root.exists() else 'no such folder'}")
    listing = walk(root)
    refuse(f"{root}: cannot be read in full", listing.faults)
    audio, texts, indexes, skipped = [], [], [], list(listing.skipped)
    for path in listing.files:
        if path.name == INDEX:
            indexes.append(path)
        elif is_audio(path):
            audio.append(path.relative_to(root).as_posix())
        elif is_label_file(path) and not _LICENCES.fullmatch(path.parent.name):
            texts.append(path)
        else:
            skipped.append(Skipped(path, "neither audio nor labels"))
    if not audio:
        raise InputError(f"{root}: holds no audio ({' '.join(sorted(AUDIO_SUFFIXES))})")
    refuse(
        f"{root}: rename these files, whose names are not UTF-8 or hold control characters",
        (ascii(file) for file in audio if re.search(r"[\x00-\x1f\ud800-\udfff]", file)),
    )
    texts = without_originals(texts, skipped)
    notes += skipped_notes(each._replace(path=each.path.relative_to(root)) for each in skipped)
    return audio, texts, indexes


def _spelt(sounds: dict[str, Recording], known: Collection[str], notes: list[str]) -> dict[str, Recording]:
    """Gives each class one spelling, which is that in `known` if it is there."""
    spelt = class_spellings((name for each in sounds.values() for name in each.classes), notes, known)
    return {
        file: each._replace(classes=frozenset(spelt[name] for name in each.classes))
        for file, each in sounds.items()
    }


def _merged(root: Path, placed: dict[str, Recording], labelled: dict[str, Recording]) -> dict[str, Recording]:
    """Combines what a file's folder says of it with what its labels say.

    Timed labels overrule foreground/, background/ and other/. Tags must agree with the folder.
    """
    found = labelled | placed
    for file in placed.keys() & labelled.keys():
        place, labels = placed[file], labelled[file]
        is_loose, is_background = (
            place.kind == Kind.SOUND and not place.classes,
            place.kind == Kind.BACKGROUND,
        )
        if labels.events or is_loose or (is_background and labels.unsure):
            found[file] = labels
    classes = classes_of(found.values())
    refuse(
        f"{root}: the folders of these files contradict their tags; move them, or correct the tags",
        (
            f"{file}: is tagged {some(sorted(others))}"
            for file, each in labelled.items()
            if (others := (each.classes & classes) - found[file].classes)
        ),
    )
    refuse(
        f"{root}: these files belong in a folder named after their class",
        (file for file, each in found.items() if each.kind == Kind.SOUND and not each.classes),
    )
    return found


def _with_trained_classes(recordings: list[Recording], notes: list[str]) -> list[Recording]:
    """Drops the classes that only validation or the test has, since they cannot be learnt."""
    trained = classes_of(each for each in recordings if each.side == Side.TRAINING)
    if not (others := classes_of(recordings) - trained):
        return recordings
    notes.append(f"neither trained nor scored, as no training file has them: {some(sorted(others), 10)}")
    markers = set(map(unsure, others))
    return [
        each._replace(
            classes=each.classes - others,
            events=tuple(event for event in each.events if event.label not in others),
            unsure=tuple(span for span in each.unsure if span.label not in markers),
        )
        for each in recordings
        if not (each.kind == Kind.SOUND and each.classes <= others)
    ]


def _with_negatives(recordings: list[Recording]) -> list[Recording]:
    """Turns audio of no class into labelled recordings with no events, unless its side mixes scenes."""
    kinds = {each.kind for each in recordings if each.classes and each.side == Side.TRAINING}
    negative = Kind.TAGGED if kinds == {Kind.TAGGED} else Kind.TIMED
    mixed = {each.side for each in recordings if each.kind == Kind.SOUND}
    return [
        each._replace(kind=negative)
        if not each.classes
        and (
            each.kind == Kind.TIMED or (each.kind in (Kind.BACKGROUND, Kind.OTHER) and each.side not in mixed)
        )
        else each
        for each in recordings
    ]


def _check_learnable(root: Path, recordings: list[Recording], notes: list[str]) -> None:
    labelled = [each for each in recordings if each.kind != Kind.UNLABELLED and each.side == Side.TRAINING]
    if not classes_of(labelled):
        cause = (
            "all its labelled audio is set aside for validation or a test, so none is left to train on"
            if classes_of(recordings)
            else "holds audio, but nothing says what is in it. Put isolated sounds in foreground/CLASS/, "
            "or add a table with the columns filename, onset, offset and event_label"
        )
        raise InputError(f"{root}: {cause}" + "".join(f"\n  {note}" for note in notes))
    if all(each.kind == Kind.TAGGED and each.classes == labelled[0].classes for each in labelled):
        raise InputError(
            f"{root}: every clip has the same tags, so none shows what their absence sounds like. "
            "Add recordings without them, in background/"
        )


def find_recordings(root: Path, notes: list[str]) -> tuple[list[Recording], list[Path]]:
    """Returns the recordings and the index files. Whatever is guessed or skipped is added to `notes`."""
    audio, texts, indexes = _sorted_files(root, notes)
    paths, labels = Paths(root, audio, notes), LabelGatherer(root, audio, notes)
    placed = _spelt({file: each for file in audio if (each := paths.by_place(file))}, (), notes)
    labels.read(texts)
    labelled = without_labels_of_others(placed, labels.recordings(classes_of(placed.values())), notes)
    found = _merged(root, placed, labelled)
    sides = {file: labels.sides.of(file, paths.side(file)) for file in audio}
    classes = classes_of(each for each in found.values() if sides[each.file] == Side.TRAINING)
    rest = [file for file in audio if file not in found]
    guessed = paths.in_folders_of(classes, rest, labelled) if classes else paths.guessed_sounds(rest)
    found |= _spelt(guessed, classes_of(found.values()), notes)
    recordings = [
        found.get(file, Recording(file, Kind.UNLABELLED))._replace(side=sides[file]) for file in audio
    ]
    check_others(root, recordings, notes)
    _check_learnable(root, _with_negatives(recordings), notes)
    if unused := [
        each.file for each in recordings if each.kind == Kind.UNLABELLED and each.side != Side.TRAINING
    ]:
        notes.append(f"skipped {len(unused)} (set aside for scoring, but with no labels): {some(unused)}")
    recordings = [each for each in recordings if each.kind != Kind.UNLABELLED or each.side == Side.TRAINING]
    return _with_negatives(_with_trained_classes(recordings, notes)), indexes
