"""Says what each audio file of a folder is, from its place, its name and the label files."""

import re
from collections import Counter
from pathlib import Path, PurePosixPath
from unicodedata import normalize

from mrsed.audio import AUDIO_SUFFIXES, is_audio
from mrsed.corpora.folder.label_files import LabelFiles
from mrsed.corpora.folder.recording import Kind, Recording, some
from mrsed.corpora.synthesis.layout import files_under
from mrsed.corpora.synthesis.scene_labels import class_of
from mrsed.corpora.synthesis.soundbank import refuse
from mrsed.errors import InputError
from mrsed.labels.reader import is_label_file

INDEX = "index.tsv"  # of source recordings

_FOREGROUND = re.compile(r"foregrounds?", re.IGNORECASE)
_BACKGROUND = re.compile(r"_?backgrounds?(_noise_?)?", re.IGNORECASE)
_UNLABELLED = re.compile(r"unlabel(l?ed|_in_domain)", re.IGNORECASE)
_NOT_A_CLASS = re.compile(
    r"audio|(wav|clip|file|sample|sound|recording)s?|flac|mp3|data(set)?|train(ing)?|test|val(id(ation)?)?",
    re.IGNORECASE,
)
_NUMBERED = re.compile(r"([^\W\d_]\D*?)[-_ ]+\(?\d+\)?")


def _sound(file: str, label: str) -> Recording:
    return Recording(file, Kind.SOUND, frozenset([class_of(label)]))


def _by_place(root: Path, file: str) -> Recording | None:
    """Under foreground/CLASS/ or background/, at any depth."""
    folders = PurePosixPath(file).parent.parts
    for depth, folder in enumerate(folders, 1):
        if _BACKGROUND.fullmatch(folder):
            return Recording(file, Kind.BACKGROUND)
        if _FOREGROUND.fullmatch(folder):
            if depth == len(folders):
                raise InputError(f"{root / file}: belongs in a folder named after its class")
            return _sound(file, folders[depth])
    return None


def _by_folder_or_name(files: list[str], notes: list[str]) -> dict[str, Recording]:
    """Where nothing else gives a class: dog/a.wav, or else dog_1.wav beside cat_1.wav."""
    paths = {file: PurePosixPath(file) for file in files}
    paths = {file: path for file, path in paths.items() if not any(map(_UNLABELLED.fullmatch, path.parts))}
    folders = {
        file: named[0]
        for file, path in paths.items()
        if (named := [folder for folder in path.parent.parts if not _NOT_A_CLASS.fullmatch(folder)])
    }
    if folders:
        notes.append("there are no label files, so each folder is taken as a class of isolated sounds")
        return {file: _sound(file, folder) for file, folder in folders.items()}
    stems = {file: match[1] for file, path in paths.items() if (match := _NUMBERED.fullmatch(path.stem))}
    if len(stems) < len(paths) or len({stem.casefold() for stem in stems.values()}) < 2:
        return {}
    notes.append("there are no label files, so NAME_1.wav is taken as an isolated sound of the class NAME")
    return {
        file: Recording(file, Kind.BACKGROUND) if _BACKGROUND.fullmatch(stem) else _sound(file, stem)
        for file, stem in stems.items()
    }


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
            f"{root}: holds audio, but nothing says what is in it. Put isolated sounds in a folder for each "
            "class, or add a table with the columns filename, onset, offset and event_label"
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
    found = {file: recording for file in audio if (recording := _by_place(root, file))}
    if loose := [file for file in audio if file not in found]:
        label_files = LabelFiles(root, audio, notes)
        for path in files:
            if is_label_file(path) and path.name != INDEX:
                label_files.read(path)
        found = label_files.recordings() | found
        if label_files.used:
            notes.append(f"labels come from {some(str(path.relative_to(root)) for path in label_files.used)}")
        elif not any(recording.classes for recording in found.values()):
            found |= _by_folder_or_name(loose, notes)
    recordings = [found.get(file, Recording(file, Kind.UNLABELLED)) for file in audio]
    _check_learnable(root, recordings := _with_negatives(_one_spelling(recordings, notes)), notes)
    return recordings
