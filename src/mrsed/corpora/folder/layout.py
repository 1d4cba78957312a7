"""Says what each audio file of a folder is, from its place, its name and the label files."""

import re
from collections import Counter
from pathlib import Path
from unicodedata import normalize

from mrsed.core.audio import AUDIO_SUFFIXES, is_audio
from mrsed.core.folders import files_under
from mrsed.corpora.folder.label_files import read_label_files
from mrsed.corpora.folder.paths import by_place, guessed_sounds, in_folders_of
from mrsed.corpora.folder.recording import Kind, Recording
from mrsed.errors import InputError, refuse, some
from mrsed.labels.reader import is_label_file

INDEX = "index.tsv"  # of source recordings


def _one_spelling(recordings: list[Recording], notes: list[str]) -> list[Recording]:
    """The commonest of each class. Single letters keep their case, which tells syllables of a song apart."""
    counts = Counter(name for recording in recordings for name in sorted(recording.classes))
    first: dict[str, str] = {}
    spelt = {}
    for name, _ in counts.most_common():
        letters = normalize("NFC", name)
        spelt[name] = first.setdefault(letters.casefold() if len(letters) > 1 else letters, name)
    if merged := [f"{name!r} as {kept!r}" for name, kept in spelt.items() if name != kept]:
        notes.append(f"a class has several spellings: took {some(merged, 10)}")
    return [
        recording._replace(
            classes=frozenset(spelt[name] for name in recording.classes),
            events=tuple(sorted({event._replace(label=spelt[event.label]) for event in recording.events})),
        )
        for recording in recordings
    ]


def _with_negatives(recordings: list[Recording]) -> list[Recording]:
    """Audio of no class joins the labelled recordings, unless it is needed for mixing."""
    kinds = {recording.kind for recording in recordings if recording.classes}
    negative = Kind.TAGGED if kinds == {Kind.TAGGED} else Kind.TIMED
    joining = {Kind.TIMED} if Kind.SOUND in kinds else {Kind.TIMED, Kind.BACKGROUND}
    return [each._replace(kind=negative) if each.kind in joining else each for each in recordings]


def _check_learnable(root: Path, recordings: list[Recording], notes: list[str]) -> None:
    labelled = [recording for recording in recordings if recording.kind != Kind.UNLABELLED]
    if not any(recording.classes for recording in labelled):
        raise InputError(
            f"{root}: holds audio, but nothing says what is in it. Put isolated sounds in "
            "foreground/CLASS/, or add a table with the columns filename, onset, offset and event_label"
            + "".join(f"\n  {note}" for note in notes)
        )
    if all(each.kind == Kind.TAGGED and each.classes == labelled[0].classes for each in labelled):
        raise InputError(
            f"{root}: every clip has the same tags, so none shows what their absence sounds like. "
            "Add recordings without them, in background/"
        )
    events = [event for recording in recordings for event in recording.events]
    lasting = {event.label for event in events if event.offset > event.onset}
    if points := sorted({event.label for event in events} - lasting):
        raise InputError(f"{root}: the labels of {some(points)} are points in time; give each an end")


def _classified(root: Path, audio: list[str], texts: list[Path], notes: list[str]) -> dict[str, Recording]:
    """A place in foreground/ or background/ counts first, then the labels, then a guess from the path."""
    found = {file: recording for file in audio if (recording := by_place(root, file))}
    if len(found) < len(audio):
        found = read_label_files(root, audio, texts, notes) | found
    elif texts:
        notes.append(
            f"not read, as all audio is in foreground/ or background/: {some(p.name for p in texts)}"
        )
    classes = {name for recording in found.values() for name in recording.classes}
    rest = [file for file in audio if file not in found]
    return found | (in_folders_of(classes, rest) if classes else guessed_sounds(root, rest, notes))


def find_recordings(root: Path, notes: list[str]) -> list[Recording]:
    """Decodes no audio. `notes` gains whatever was guessed or skipped."""
    if not root.is_dir():
        raise InputError(f"{root}: {'is not a folder' if root.exists() else 'no such folder'}")
    files = files_under(root)
    audio = [path.relative_to(root).as_posix() for path in files if is_audio(path)]
    if not audio:
        raise InputError(f"{root}: holds no audio ({' '.join(sorted(AUDIO_SUFFIXES))})")
    refuse(
        f"{root}: rename these files, whose names are not UTF-8 or hold control characters",
        (ascii(file) for file in audio if re.search(r"[\x00-\x1f\ud800-\udfff]", file)),
    )
    found = _classified(root, audio, [p for p in files if is_label_file(p) and p.name != INDEX], notes)
    recordings = [found.get(file, Recording(file, Kind.UNLABELLED)) for file in audio]
    _check_learnable(root, recordings := _with_negatives(_one_spelling(recordings, notes)), notes)
    return recordings
