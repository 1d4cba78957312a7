"""Where the sounds of a soundbank are: foreground/CLASS/, background/ and other/."""

from pathlib import Path

from mrsed.core.audio import is_audio
from mrsed.core.folders import Listing, Skipped, is_visible, walk

FOREGROUND, BACKGROUND, OTHERS = "foreground", "background", "other"


def class_folders(soundbank: Path) -> list[Path]:
    """The folders in foreground/, including empty ones, which a walk would not show."""
    entries = (soundbank / FOREGROUND).glob("*")
    return sorted(entry for entry in entries if entry.is_dir() and is_visible(entry.name))


def other_folder(soundbank: Path) -> Path | None:
    """The soundbank's other/, whose name may be in any letter case."""
    return min((each for each in soundbank.glob("*/") if each.name.lower() == OTHERS), default=None)


def sounds_under(folder: Path) -> list[Path]:
    return list(filter(is_audio, walk(folder).files))


def listed(soundbank: Path) -> Listing:
    """Its foregrounds, then its backgrounds. All else is skipped, but for other/, which is read apart."""
    others = other_folder(soundbank)
    files, skipped = walk(soundbank, lambda entry: Path(entry.path) != others)
    sounds: dict[str, list[Path]] = {FOREGROUND: [], BACKGROUND: []}
    for file in files:
        if (role := file.relative_to(soundbank).parts[0]) not in sounds:
            skipped.append(Skipped(file, f"outside {FOREGROUND}/, {BACKGROUND}/ and {OTHERS}/"))
        elif is_audio(file):
            sounds[role].append(file)
        else:
            skipped.append(Skipped(file, "not audio"))
    return Listing(sounds[FOREGROUND] + sounds[BACKGROUND], skipped)
