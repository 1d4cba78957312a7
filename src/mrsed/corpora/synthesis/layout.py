"""Where the sounds of a soundbank are: foreground/CLASS/ and background/."""

from pathlib import Path

from mrsed.core.audio import is_audio
from mrsed.core.folders import Listing, Skipped, is_visible, walk

FOREGROUND, BACKGROUND = "foreground", "background"


def class_folders(soundbank: Path) -> list[Path]:
    """Even empty ones, which a walk would not show."""
    entries = (soundbank / FOREGROUND).glob("*")
    return sorted(entry for entry in entries if entry.is_dir() and is_visible(entry.name))


def sounds_under(folder: Path) -> list[Path]:
    return list(filter(is_audio, walk(folder).files))


def listed(soundbank: Path) -> Listing:
    """Its sounds, foregrounds first, and all else that it holds."""
    files, skipped = walk(soundbank)
    sounds: dict[str, list[Path]] = {FOREGROUND: [], BACKGROUND: []}
    for file in files:
        if (role := file.relative_to(soundbank).parts[0]) not in sounds:
            skipped.append(Skipped(file, f"outside {FOREGROUND}/ and {BACKGROUND}/"))
        elif is_audio(file):
            sounds[role].append(file)
        else:
            skipped.append(Skipped(file, "not audio"))
    return Listing(sounds[FOREGROUND] + sounds[BACKGROUND], skipped)
