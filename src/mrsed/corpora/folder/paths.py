"""What the path of an audio file says of it."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from itertools import takewhile
from pathlib import Path, PurePosixPath

from mrsed.core.audio import read_header
from mrsed.core.outputs import is_own_output
from mrsed.corpora.folder.recording import Kind, Recording, Side
from mrsed.corpora.folder.sides import require_clear_sides, side_among, side_named
from mrsed.corpora.synthesis.layout import OTHERS
from mrsed.corpora.synthesis.scene_labels import class_of
from mrsed.errors import InputError, some
from mrsed.labels.classes import class_key

_FOREGROUND = re.compile(r"foregrounds?", re.IGNORECASE)
_BACKGROUND = re.compile(r"_?backgrounds?([-_ ]noise_?)?", re.IGNORECASE)
OTHER_NAME = re.compile(OTHERS, re.IGNORECASE)
_UNLABELLED = re.compile(r"unlabel(l?ed|_in_domain)", re.IGNORECASE)
_NOT_A_CLASS = re.compile(
    r"audio|(wav|clip|file|sample|sound|recording)s?|flac|mp3|data(set)?|dev|fold[-_ ]?\d+", re.IGNORECASE
)
_NUMBERED = re.compile(r"([^\W\d_]\D*?)[-_ ]+\(?\d+\)?")
_LONGEST_GUESSED_SECONDS = 30

Folders = tuple[str, ...]


def _sound(file: str, name: str) -> Recording:
    return Recording(file, Kind.SOUND, frozenset([class_of(name)]))


def _folders(file: str) -> Folders:
    return tuple(file.split("/")[:-1])


def _by_name(files: Collection[str]) -> dict[str, Recording]:
    """Reads classes from names such as dog_1.wav, if all files are named so and there are two or more."""
    names = {file: match[1] for file in files if (match := _NUMBERED.fullmatch(PurePosixPath(file).stem))}
    if len(names) < len(files) or len(set(map(class_key, names.values()))) < 2:
        return {}
    return {
        file: Recording(file, Kind.BACKGROUND) if _BACKGROUND.fullmatch(name) else _sound(file, name)
        for file, name in names.items()
    }


class Paths:
    """Reads sides and classes from the paths of the `files` in `root`, and adds each guess to `notes`."""

    def __init__(self, root: Path, files: Iterable[str], notes: list[str]) -> None:
        self._root, self._notes = root, notes
        every = sorted(set(map(_folders, files)))
        require_clear_sides(
            root, (tuple(takewhile(lambda n: not _FOREGROUND.fullmatch(n), f)) for f in every)
        )
        self._divided = {  # the folders that hold a validation or a test folder
            folders[:depth]
            for folders in every
            for depth, name in enumerate(folders)
            if side_named(name) in (Side.VALIDATION, Side.TEST)
        }

    def _is_side(self, folders: Folders, depth: int) -> bool:
        """Whether the folder at that depth names a side.

        `train/a.wav` is the sound of a train, unless there is a `test/` beside it.
        """
        if depth < len(folders) - 1:
            return side_named(folders[depth]) is not None
        if depth and _FOREGROUND.fullmatch(folders[depth - 1]):
            return False
        return side_named(folders[depth]) is not None and folders[:depth] in self._divided

    def _own_folders(self, file: str) -> Folders:
        """The file's folders, without those that name a side."""
        folders = _folders(file)
        return tuple(name for depth, name in enumerate(folders) if not self._is_side(folders, depth))

    def side(self, file: str) -> Side | None:
        folders = _folders(file)
        return side_among(name for depth, name in enumerate(folders) if self._is_side(folders, depth))

    def by_place(self, file: str) -> Recording | None:
        """What a file under foreground/CLASS/, background/ or other/ is. The outermost of them counts."""
        folders = self._own_folders(file)
        for depth, folder in enumerate(folders, 1):
            if _BACKGROUND.fullmatch(folder):
                return Recording(file, Kind.BACKGROUND)
            if OTHER_NAME.fullmatch(folder):
                return Recording(file, Kind.OTHER, other_folder="".join(folders[depth : depth + 1]))
            if _FOREGROUND.fullmatch(folder):
                return _sound(file, folders[depth]) if depth < len(folders) else Recording(file, Kind.SOUND)
        return None

    def _is_short(self, file: str) -> bool:
        try:
            return read_header(self._root / file).seconds <= _LONGEST_GUESSED_SECONDS
        except InputError:
            return True  # the check of the audio names it, with all other faults

    def _short_ones(self, guessed: dict[str, Recording]) -> dict[str, Recording]:
        short = {file: each for file, each in guessed.items() if not each.classes or self._is_short(file)}
        if long := some(file for file in guessed if file not in short):
            self._notes.append(
                f"taken as unlabelled, being over {_LONGEST_GUESSED_SECONDS} s long: {long}. "
                "A file that is one sound from start to end belongs in foreground/CLASS/"
            )
        return short

    def _may_be_sounds(self, files: Iterable[str]) -> list[str]:
        return [file for file in files if not any(map(_UNLABELLED.fullmatch, _folders(file)))]

    def in_folders_of(
        self, classes: Iterable[str], files: Iterable[str], labelled: Iterable[str]
    ) -> dict[str, Recording]:
        """Finds the sounds in folders that are named after `classes` and hold no `labelled` recording."""
        known = set(map(class_key, classes))
        taken = {each[: depth + 1] for each in set(map(_folders, labelled)) for depth in range(len(each))}
        found = {
            file: _sound(file, name)
            for file, folders in ((each, _folders(each)) for each in self._may_be_sounds(files))
            for depth, name in enumerate(folders)
            if class_key(name) in known and folders[: depth + 1] not in taken
            if not self._is_side(folders, depth)
        }
        if clips := [file for file in found if is_own_output(self._root / file)]:
            self._notes.append(
                f"taken as unlabelled, being clips of mrsed's detections: {some(clips)}. "
                "Once you have checked them, move them to foreground/CLASS/"
            )
        for file in clips:
            del found[file]
        if short := self._short_ones(found):
            self._notes.append(f"taken as isolated sounds of their folder's class: {some(short)}")
        return short

    def _by_folder(self, files: Iterable[str]) -> dict[str, Recording]:
        """Takes the first level at which the files' folders differ as their classes."""
        named = {
            file: [name for name in self._own_folders(file) if not _NOT_A_CLASS.fullmatch(name)]
            for file in files
        }
        named = {file: names for file, names in named.items() if names}
        while len({names[0] for names in named.values()}) == 1 and any(n[1:] for n in named.values()):
            named = {file: names[1:] for file, names in named.items() if names[1:]}
        below = defaultdict(set)
        for first, second, *_ in ([*names, ""] for names in named.values()):
            below[first].add(second)
        # As may/owl beside june/owl, or export/owl and export/wren beside misc/.
        shared = Counter(name for names in below.values() for name in names if name)
        has_flat = {""} in below.values()
        if doubtful := [
            first
            for first, names in below.items()
            if any(shared[name] > 1 for name in names) or (has_flat and len(names) > 1 and "" not in names)
        ]:
            raise InputError(
                f"{self._root}: there are more folders in {some(sorted(doubtful))}, so either level could "
                "be the classes. Put the folders of the classes in foreground/"
            )
        return {file: _sound(file, names[0]) for file, names in named.items()}

    def guessed_sounds(self, files: Iterable[str]) -> dict[str, Recording]:
        """Guesses classes when nothing states any: from dog/a.wav, or from dog_1.wav beside cat_1.wav."""
        files = self._may_be_sounds(files)
        clue, found = "folder", self._by_folder(files)
        classes = {name for each in found.values() for name in each.classes}
        if len(classes) == 1 and side_named(*classes):  # a lone `train/` is no class
            classes, found = set(), {}
        if len(classes) < 2 and (by_name := _by_name(files)):
            if classes:
                raise InputError(
                    f"{self._root}: the class could be the folder {some(classes)}, or the names of its files "
                    f"({some(by_name)}). Put the sounds of each class in foreground/CLASS/"
                )
            clue, found = "name", by_name
        short = self._short_ones(found)
        if 2 * len(short) <= len(found):
            return {}
        self._notes.append(
            f"with no labels, each file is taken as an isolated sound, and its {clue} as its class"
        )
        return short
