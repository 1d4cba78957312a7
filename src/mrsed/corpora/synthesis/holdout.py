"""Sets whole source recordings aside for validation, so that it hears nothing that training heard."""

import re
from pathlib import Path
from unicodedata import normalize

from mrsed.core.digests import digest
from mrsed.corpora.synthesis.layout import BACKGROUND, FOREGROUND
from mrsed.corpora.synthesis.soundbank import Sound, backgrounds, by_class
from mrsed.errors import refuse
from mrsed.labels.sheet import read_columns

_COLUMNS = {"filename": ["path"], "source_id": ["source id"]}


def recording_of(path: str) -> str:
    """56380_4.wav is a piece of recording 56380."""
    return re.sub(r"_\d+$", "", Path(path).stem)


def recordings_by_name(sounds: list[Sound]) -> dict[Sound, str]:
    return {sound: recording_of(sound.path) for sound in sounds}


def source_key(path: Path) -> str:
    """A name for a file that does not depend on links, or on how macOS stores accents."""
    return normalize("NFC", str(path.resolve()))


def stated_recordings(table: Path) -> dict[str, set[str]]:
    """The source recordings that a table gives for each `source_key`. Its paths are relative to it."""
    stated: dict[str, set[str]] = {}
    for path, recording in read_columns(table, _COLUMNS)[1]:
        if recording:  # two spellings of one would let it onto both sides
            spelt = normalize("NFKC", recording).casefold().removesuffix(".")
            stated.setdefault(source_key(table.parent / path.replace("\\", "/")), set()).add(spelt)
    return stated


def recordings_by_table(sounds: list[Sound], soundbank: Path, table: Path) -> dict[Sound, str]:
    """Each sound's source recording. The table must list every sound, and may list other files too."""
    stated = stated_recordings(table)
    found = {sound: stated.get(source_key(soundbank / sound.path), set()) for sound in sounds}
    refuse(
        f"{table} must give each sound one source_id, with paths relative to the table",
        (
            f"{sound.path}: has {' and '.join(sorted(ids)) or 'none'}"
            for sound, ids in found.items()
            if len(ids) != 1
        ),
    )
    return {sound: recording for sound, [recording] in found.items()}


def choose_held_out(groups: list[set[str]], share: float, seed: int) -> set[str]:
    """Chooses about `share` of each group, but never all of it. A recording may be in several groups."""
    held: set[str] = set()
    for group in sorted(groups, key=len):  # the smallest have the least choice
        wanted = max(1, round(share * len(group)))
        for recording in sorted(group, key=lambda name: digest([seed, name])):
            if len(group & held) >= wanted:
                break
            if all(other - held != {recording} for other in groups if recording in other):
                held.add(recording)
    return held


def hold_out(recordings: dict[Sound, str], share: float, seed: int) -> list[Sound]:
    """Mark the validation sounds. Every class, and the backgrounds, end up on both sides."""
    if not share:
        return list(recordings)
    members = {f"{FOREGROUND}/{name}": sounds for name, sounds in by_class(recordings).items()}
    members[BACKGROUND] = backgrounds(recordings)
    groups = {name: {recordings[sound] for sound in sounds} for name, sounds in members.items()}
    held = choose_held_out(list(groups.values()), share, seed)
    refuse(
        "too few source recordings to give training and validation one each. Add sounds, or say which files "
        "share a recording with the `recordings` setting (without it, NAME_1 and NAME_2 do)",
        (
            f"{name}: has only {', '.join(sorted(group))}"
            for name, group in groups.items()
            if not group & held
        ),
    )
    return [sound._replace(held_out=recording in held) for sound, recording in recordings.items()]
