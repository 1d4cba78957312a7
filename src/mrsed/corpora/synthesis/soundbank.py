"""The checked sounds of a soundbank, and the index file that lists them."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import pandas as pd

from mrsed.core.audio import checked_duration
from mrsed.core.tsv import read_tsv, write_tsv
from mrsed.corpora.checks import check_all
from mrsed.corpora.synthesis.layout import BACKGROUND, FOREGROUND, class_folders, sound_files, sounds_under
from mrsed.corpora.synthesis.scene_labels import class_of
from mrsed.errors import InputError


class Sound(NamedTuple):
    path: str  # within the soundbank
    role: str
    folder: str
    duration: float
    held_out: bool = False  # for validation

    @property
    def label(self) -> str:
        return class_of(self.folder)


def _layout_faults(soundbank: Path) -> Iterator[str]:
    folders = class_folders(soundbank)
    if not folders:
        yield f"{soundbank / FOREGROUND}: needs a folder of sounds for each class"
    for folder in [*folders, soundbank / BACKGROUND]:
        if not sounds_under(folder):
            yield f"{folder}: {'holds no sounds' if folder.is_dir() else 'no such folder'}"


def _checked_sound(soundbank: Path, file: Path) -> Sound:
    path = PurePosixPath(file.relative_to(soundbank))
    role, *folders = path.parent.parts
    if role == FOREGROUND and not folders:
        raise InputError(f"{file}: belongs in the folder of its class")
    return Sound(str(path), role, folders[0] if folders else role, checked_duration(file))


def checked_sounds(soundbank: Path) -> list[Sound]:
    """Decode every sound, and name all that is wrong at once."""
    check, summary = partial(_checked_sound, soundbank), f"the soundbank {soundbank} cannot be used"
    return list(check_all(sound_files(soundbank), check, summary, _layout_faults(soundbank)).values())


def by_class(sounds: Iterable[Sound]) -> dict[str, list[Sound]]:
    """The foregrounds, with their classes in order."""
    groups: dict[str, list[Sound]] = {}
    for sound in sounds:
        if sound.role == FOREGROUND:
            groups.setdefault(sound.label, []).append(sound)
    return dict(sorted(groups.items()))


def backgrounds(sounds: Iterable[Sound]) -> list[Sound]:
    return [sound for sound in sounds if sound.role == BACKGROUND]


def write_index(path: Path, sounds: list[Sound]) -> None:
    write_tsv(path, pd.DataFrame(sounds).astype({"held_out": int}))


def read_index(path: Path) -> list[Sound]:
    table = read_tsv(path, ["path", "role", "folder"]).astype({"held_out": bool})
    return [Sound(*row) for row in table.itertuples(index=False)]
