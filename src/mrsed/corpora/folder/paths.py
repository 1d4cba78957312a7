"""What the path of an audio file says of it."""

import re
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from statistics import median

from mrsed.core.audio import read_header
from mrsed.corpora.folder.recording import Kind, Recording
from mrsed.corpora.synthesis.scene_labels import class_of
from mrsed.errors import InputError

_FOREGROUND = re.compile(r"foregrounds?", re.IGNORECASE)
_BACKGROUND = re.compile(r"_?backgrounds?(_noise_?)?", re.IGNORECASE)
_UNLABELLED = re.compile(r"unlabel(l?ed|_in_domain)", re.IGNORECASE)
_NOT_A_CLASS = re.compile(
    r"audio|(wav|clip|file|sample|sound|recording)s?|flac|mp3|data(set)?|train(ing)?|test|val(id(ation)?)?",
    re.IGNORECASE,
)
_NUMBERED = re.compile(r"([^\W\d_]\D*?)[-_ ]+\(?\d+\)?")
_LONGEST_GUESSED_SECONDS, _FILES_MEASURED = 30, 9


def _sound(file: str, name: str) -> Recording:
    return Recording(file, Kind.SOUND, frozenset([class_of(name)]))


def _folders(file: str) -> tuple[str, ...]:
    return PurePosixPath(file).parent.parts


def by_place(root: Path, file: str) -> Recording | None:
    """Under foreground/CLASS/ or background/, at any depth."""
    folders = _folders(file)
    for depth, folder in enumerate(folders, 1):
        if _BACKGROUND.fullmatch(folder):
            return Recording(file, Kind.BACKGROUND)
        if _FOREGROUND.fullmatch(folder):
            if depth == len(folders):
                raise InputError(f"{root / file}: belongs in a folder named after its class")
            return _sound(file, folders[depth])
    return None


def in_folders_of(classes: Iterable[str], files: list[str]) -> dict[str, Recording]:
    """The files in a folder that is named after a known class, as isolated sounds of it."""
    known = {name.casefold() for name in classes}
    return {file: _sound(file, name) for file in files for name in _folders(file) if name.casefold() in known}


def _by_folder(files: list[str]) -> dict[str, Recording]:
    named = {file: [name for name in _folders(file) if not _NOT_A_CLASS.fullmatch(name)] for file in files}
    return {file: _sound(file, names[0]) for file, names in named.items() if names}


def _by_name(files: list[str]) -> dict[str, Recording]:
    """A single name, as in rec_1.wav and rec_2.wav, is no class."""
    names = {file: match[1] for file in files if (match := _NUMBERED.fullmatch(PurePosixPath(file).stem))}
    if len(names) < len(files) or len({name.casefold() for name in names.values()}) < 2:
        return {}
    return {
        file: Recording(file, Kind.BACKGROUND) if _BACKGROUND.fullmatch(name) else _sound(file, name)
        for file, name in names.items()
    }


def guessed_sounds(root: Path, files: list[str], notes: list[str]) -> dict[str, Recording]:
    """Where nothing else gives a class: dog/a.wav, or else dog_1.wav beside cat_1.wav."""
    files = [file for file in files if not any(map(_UNLABELLED.fullmatch, _folders(file)))]
    for clue, guess in (("folder", _by_folder), ("name", _by_name)):
        if found := guess(files):
            measured = list(found)[:: -(-len(found) // _FILES_MEASURED)]
            if median(read_header(root / file).seconds for file in measured) > _LONGEST_GUESSED_SECONDS:
                notes.append(
                    f"most files last over {_LONGEST_GUESSED_SECONDS} s, so a {clue} may be no class"
                )
                return {}
            notes.append(
                f"with no labels, each file is taken as an isolated sound, and its {clue} as its class"
            )
            return found
    return {}
