"""The checked sounds of a soundbank, and the index file that lists them."""

import logging
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import pandas as pd

from mrsed.core.audio import checked_duration, read_audio, read_header
from mrsed.core.events import OTHER
from mrsed.core.folders import Listing, skipped_notes
from mrsed.core.tsv import read_tsv, write_tsv
from mrsed.corpora.checks import check_all
from mrsed.corpora.settings import Split
from mrsed.corpora.synthesis.layout import BACKGROUND, FOREGROUND, OTHERS, class_folders, listed
from mrsed.corpora.synthesis.scene_labels import class_of
from mrsed.corpora.synthesis.trimming import silent_seconds
from mrsed.errors import InputError

_MOST_SILENCE_SECONDS = 0.2  # the usual collar

log = logging.getLogger(__name__)


class Sound(NamedTuple):
    path: str  # within the soundbank, or for an other sound within the working directory
    role: str
    folder: str  # for an other sound, its kind
    duration: float
    held_out: bool = False  # for validation alone
    fold: int = 0  # of a sound that some models train on, and the others are scored on

    @property
    def label(self) -> str:
        return OTHER if self.role == OTHERS else class_of(self.folder)

    def file(self, soundbank: Path) -> Path:
        return Path(self.path) if self.role == OTHERS else soundbank / self.path


def _layout_faults(soundbank: Path, listing: Listing) -> Iterator[str]:
    folders, filled = class_folders(soundbank), {folder for file in listing.files for folder in file.parents}
    if not folders:
        yield f"{soundbank / FOREGROUND}: needs a folder of sounds for each class"
    for folder in [*folders, soundbank / BACKGROUND]:
        if folder not in filled:
            yield f"{folder}: {'holds no sounds' if folder.is_dir() else 'no such folder'}"
        elif class_of(folder.name) == OTHER:
            yield f"{folder}: is not a possible class; sounds of no class belong in {soundbank / OTHERS}"
    yield from listing.faults


def _checked_sound(soundbank: Path, file: Path) -> Sound:
    path = PurePosixPath(file.relative_to(soundbank))
    role, *folders = path.parent.parts
    if role == FOREGROUND and not folders:
        raise InputError(f"{file}: belongs in the folder of its class")
    return Sound(str(path), role, folders[0] if folders else role, checked_duration(file))


def checked_sounds(soundbank: Path) -> list[Sound]:
    """Decode every sound, and name all that is wrong at once."""
    check, summary = partial(_checked_sound, soundbank), f"the soundbank {soundbank} cannot be used"
    listing = listed(soundbank)
    for note in skipped_notes(listing.skipped):
        log.info("Note: %s", note)
    return list(check_all(listing.files, check, summary, _layout_faults(soundbank, listing)).values())


def padded_foregrounds(soundbank: Path, sounds: Iterable[Sound]) -> Iterator[str]:
    """The foregrounds with so much silence at their ends that their labels would be wrong."""
    for sound in sounds:
        if sound.role == FOREGROUND:
            rate = read_header(file := sound.file(soundbank)).sample_rate
            if silent_seconds(read_audio(file, rate), rate) > max(_MOST_SILENCE_SECONDS, sound.duration / 5):
                yield sound.path


def by_class(sounds: Iterable[Sound]) -> dict[str, list[Sound]]:
    """The foregrounds of each class, with the classes in order."""
    groups: dict[str, list[Sound]] = {}
    for sound in sounds:
        if sound.role == FOREGROUND:
            groups.setdefault(sound.label, []).append(sound)
    return dict(sorted(groups.items()))


def backgrounds(sounds: Iterable[Sound]) -> list[Sound]:
    return [sound for sound in sounds if sound.role == BACKGROUND]


def others(sounds: Iterable[Sound]) -> list[Sound]:
    return [sound for sound in sounds if sound.role == OTHERS]


def by_kind(sounds: Iterable[Sound]) -> list[list[Sound]]:
    """The other sounds of each kind."""
    kinds: dict[str, list[Sound]] = {}
    for sound in others(sounds):
        kinds.setdefault(sound.folder, []).append(sound)
    return list(kinds.values())


def pools(sounds: list[Sound], split: Split) -> dict[int, list[Sound]]:
    """What each fold's scenes are mixed from. A training scene may also use fold 0, which all models hear."""
    if split == "validation":
        held = [sound for sound in sounds if sound.held_out or sound.fold]
        folds = sorted({sound.fold for sound in held if sound.role != BACKGROUND})
        return {fold: [sound for sound in held if sound.fold == fold] for fold in folds}
    found = {}
    for fold in sorted({sound.fold for sound in sounds} - {0}) or [0]:
        found[fold] = [sound for sound in sounds if sound.fold in (0, fold) and not sound.held_out]
        if not backgrounds(found[fold]):  # all are in other folds, so this one has generated noise
            found[fold] += [sound for sound in backgrounds(sounds) if sound.fold == fold]
    return found


def write_index(path: Path, sounds: list[Sound]) -> None:
    write_tsv(path, pd.DataFrame(sounds, columns=Sound._fields).astype({"held_out": int}))


def read_index(*paths: Path) -> list[Sound]:
    tables = (read_tsv(path, ["path", "role", "folder"]).astype({"held_out": bool}) for path in paths)
    return [Sound(*row) for table in tables for row in table.itertuples(index=False)]
