"""Where the sounds of a soundbank are: foreground/CLASS/ and background/."""

from pathlib import Path

from mrsed.core.audio import is_audio
from mrsed.core.folders import files_under, is_visible

FOREGROUND, BACKGROUND = "foreground", "background"


def class_folders(soundbank: Path) -> list[Path]:
    entries = (soundbank / FOREGROUND).glob("*")
    return sorted(entry for entry in entries if entry.is_dir() and is_visible(entry.name))


def sounds_under(folder: Path) -> list[Path]:
    return list(filter(is_audio, files_under(folder)))


def sound_files(soundbank: Path) -> list[Path]:
    return sounds_under(soundbank / FOREGROUND) + sounds_under(soundbank / BACKGROUND)
