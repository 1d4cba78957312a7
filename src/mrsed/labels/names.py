"""Finding the recordings that a label file names."""

import difflib
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from mrsed.core.audio import AUDIO_SUFFIXES
from mrsed.core.events import Labels
from mrsed.errors import InputError
from mrsed.labels.reader import own_recording

_NAMES_COMPARED = 20_000  # bounds the search for a similar spelling


class _Spelling(NamedTuple):
    parts: tuple[str, ...]  # the folders and the stem
    extension: str

    def is_within(self, other: "_Spelling") -> bool:
        return other.parts[-len(self.parts) :] == self.parts and self.extension in ("", other.extension)


def _spelling(name: str) -> _Spelling:
    path = PurePosixPath(unicodedata.normalize("NFC", name).replace("\\", "/"))  # macOS decomposes accents
    if path.suffix.lower() in AUDIO_SUFFIXES:
        return _Spelling((*path.parent.parts, path.stem), path.suffix.lower())
    return _Spelling((*path.parent.parts, path.name), "")


class Recordings:
    """Known recordings, which a name may spell with or without folders and extension."""

    def __init__(self, names: Iterable[str]) -> None:
        self._spellings = {name: _spelling(name) for name in names}
        self._whole: dict[tuple[str, ...], list[str]] = defaultdict(list)
        self._ending: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for name, (parts, _) in self._spellings.items():
            self._whole[parts].append(name)
            for start in range(1, len(parts)):
                self._ending[parts[start:]].append(name)

    def candidates(self, name: str) -> list[str]:
        """Those with the same folders; or else with more of them; or else with as few less as possible."""
        if name in self._spellings:
            return [name]
        parts, extension = _spelling(name)
        shorter = (self._whole.get(parts[start:], []) for start in range(1, len(parts)))
        for pool in (self._whole.get(parts, []), self._ending.get(parts, []), *shorter):
            if found := [r for r in pool if not extension or self._spellings[r].extension in ("", extension)]:
                return found
        return []

    def closest(self, name: str) -> str:
        names = list(self._spellings)[:_NAMES_COMPARED]
        similar = difflib.get_close_matches(name[-200:], names, n=1, cutoff=0.7)
        return (similar or names or [""])[0]


def match_names(names: Iterable[str], recordings: Iterable[str], source: Path, among: str) -> dict[str, str]:
    """Map each name in the file `source` to one recording. For messages, `among` says where those are."""
    known = Recordings(recordings)
    found = {name: known.candidates(name) for name in names}
    if lost := [name for name, candidates in found.items() if not candidates]:
        detail = f"unmatched: {len(lost)} of {len(found)} names"
        if list(found) == [own_recording(source)]:
            detail = "a file with no column of file names describes the recording of its own name"
        raise InputError(
            f"{source}: {lost[0]!r} matches no recording in {among}, which has names such as "
            f"{known.closest(lost[0])!r} ({detail})"
        )
    spelt: dict[str, str] = {}
    for name, (recording, *others) in found.items():
        if others:
            raise InputError(
                f"{source}: {name!r} could be {recording!r} or {others[0]!r} in {among}; "
                "give its folder and extension"
            )
        # site1/a.wav and site2/a.wav are two recordings, even if only an a.wav is known.
        rival = spelt.setdefault(recording, name)
        if rival != name and not all(_spelling(n).is_within(_spelling(recording)) for n in (rival, name)):
            raise InputError(f"{source}: {rival!r} and {name!r} would both be {recording!r} in {among}")
    return {name: candidates[0] for name, candidates in found.items()}


def match_recordings(labels: Labels, recordings: Iterable[str], source: Path, among: str) -> Labels:
    """The labels read from `source`, with each file name spelt as in `recordings`."""
    names = match_names(labels["filename"].unique(), recordings, source, among)
    return labels.assign(filename=labels["filename"].map(names).astype(str))
