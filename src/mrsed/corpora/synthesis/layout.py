"""Where the sounds of a soundbank are: foreground/CLASS/ and background/."""

import os
from pathlib import Path

from mrsed.audio import is_audio

FOREGROUND, BACKGROUND = "foreground", "background"


def _is_visible(name: str) -> bool:
    return not name.startswith(".") and name != "__MACOSX"


def class_folders(soundbank: Path) -> list[Path]:
    entries = (soundbank / FOREGROUND).glob("*")
    return sorted(entry for entry in entries if entry.is_dir() and _is_visible(entry.name))


def sounds_under(folder: Path) -> list[Path]:
    """At any depth, through links, in an order that no file system changes."""
    found = []
    for parent, children, names in os.walk(folder, followlinks=True):
        children[:] = filter(_is_visible, children)
        found += [Path(parent, name) for name in names]
    return sorted(filter(is_audio, found))


def sound_files(soundbank: Path) -> list[Path]:
    return sounds_under(soundbank / FOREGROUND) + sounds_under(soundbank / BACKGROUND)
