"""Finds the recordings that a label file names."""

import difflib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from mrsed.core.audio import AUDIO_SUFFIXES
from mrsed.errors import InputError
from mrsed.labels.label_file import LabelFile

_NAMES_COMPARED = 20_000  # bounds the search for a similar spelling
_ABSOLUTE = re.compile(r"(\w:)?[/\\]")
# Words in a folder's name that say what kind of file it holds, and not where that was recorded.
_KIND_OF_FILE = re.compile(
    r"(audio|wav|flac|sound|recording|clip|file|label|annotation|selection|table|textgrid|txt|csv|tsv|jam|raven"
    r"|audacity|praat|meta|metadata|data|verdict|ground|truth|groundtruth|gt|doc|info|export)s?"
)


@lru_cache(maxsize=4096)
def _place(folder: str) -> str:
    """Return a folder's name without the words that only say what kind of file it holds."""
    words = re.split(r"[-_ ]", unicodedata.normalize("NFC", folder))
    return "_".join(word for word in words if not _KIND_OF_FILE.fullmatch(word.lower()))


class _Spelling(NamedTuple):
    parts: tuple[str, ...]  # the folders and the stem
    extension: str

    def is_within(self, other: "_Spelling") -> bool:
        """Tell whether this is the other name with some of its folders or its extension left out."""
        rest = iter(other.parts)
        return all(part in rest for part in self.parts) and self.extension in ("", other.extension)

    def by_place(self) -> "_Spelling":
        """Reduce the folders to places, so that `labels/north/a` and `north_audio/a` are both `north/a`."""
        return _Spelling((*filter(None, map(_place, self.parts[:-1])), self.parts[-1]), self.extension)


@lru_cache(maxsize=1 << 16)
def _spelling(name: str) -> _Spelling:
    parts = re.split(r"[/\\]", unicodedata.normalize("NFC", name))  # macOS decomposes accents
    folders = (part for part in parts[:-1] if part not in ("", ".", ".."))
    stem, dot, extension = parts[-1].rpartition(".")
    if (suffix := dot + extension.lower()) in AUDIO_SUFFIXES:
        return _Spelling((*folders, stem), suffix)
    return _Spelling((*folders, parts[-1]), "")


def placed(name: str, folders: Sequence[str]) -> str:
    """Return a name from a label file that lies within `folders`, as it is seen from above them."""
    first, *rest = re.split(r"[/\\]", name)
    if _ABSOLUTE.match(name):
        return name
    kept = list(folders[: folders.index(first)] if rest and first in folders else folders)
    while name.startswith(("../", "..\\")):
        name, kept = name[3:], kept[:-1]
    return "/".join([*kept, name])


def one_spelling(names: Iterable[str]) -> dict[str, str]:
    """Map each name to one spelling of its recording.

    `a`, `a.wav` and `./a.WAV` are one recording. If there is an `a.flac` too, `a` stays apart from both.
    """
    spellings = {name: _spelling(name) for name in names}
    by_extension: dict[tuple[str, ...], dict[str, str]] = defaultdict(dict)
    for name, (parts, extension) in spellings.items():
        by_extension[parts].setdefault(extension, name)
    spelt = {}
    for name, (parts, extension) in spellings.items():
        whole = [each for each in by_extension[parts] if each]
        spelt[name] = by_extension[parts][whole[0] if len(whole) == 1 else extension]
    return spelt


class _Index:
    def __init__(self, spellings: dict[str, _Spelling]) -> None:
        self._spellings = spellings
        self._whole: dict[tuple[str, ...], list[str]] = defaultdict(list)
        self._ending: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for name, (parts, _) in spellings.items():
            self._whole[parts].append(name)
            for start in range(1, len(parts)):
                self._ending[parts[start:]].append(name)

    def find(self, spelling: _Spelling) -> list[str]:
        """Return the recordings that a name may mean, from the first of these groups that has any.

        First come the recordings with exactly its folders, then those that have further folders above them,
        and then those that lack its top folder, its top two, and so on.
        """
        parts, extension = spelling
        shorter = (self._whole.get(parts[start:], []) for start in range(1, len(parts)))
        for pool in (self._whole.get(parts, []), self._ending.get(parts, []), *shorter):
            if found := [r for r in pool if not extension or self._spellings[r].extension in ("", extension)]:
                return found
        return []

    def below(self, spelling: _Spelling) -> list[str]:
        """Return the recordings with other folders in between, as `train/weak/a.wav` for `train/a.wav`."""
        return [
            r for r in self._ending.get(spelling.parts[-1:], []) if spelling.is_within(self._spellings[r])
        ]


class Recordings:
    """A set of known recordings, to which the names in label files are matched.

    Either side may leave out the extension and folders, but no folder may differ. `among` says where the
    recordings are, for messages. A name of either side that is in `aliases` is compared as its alias.
    """

    def __init__(
        self, names: Iterable[str], among: str = "", aliases: Mapping[str, str] | None = None
    ) -> None:
        self._among, self._aliases = among, aliases or {}
        self._spellings = {name: self._spelling(name) for name in names}

    def _spelling(self, name: str) -> _Spelling:
        return _spelling(self._aliases.get(name, name))

    def aliases_in(self, files: Sequence[LabelFile], notes: list[str]) -> dict[str, str]:
        """Find aliases for the names in tables whose own folder does not say where the recordings are.

        An annotator's folder is such a one. A folder does say so if recordings lie in a folder of the same
        name, or if that is true of a neighbouring folder of labels.
        """
        tables = [file for file in files if file.folders and file.names_recordings]
        known = {part for each in self._spellings.values() for part in each.by_place().parts[:-1] if tables}
        depths = {  # down to the last folder that is a place
            folders: max((n for n, each in enumerate(folders, 1) if _place(each) in known), default=0)
            for folders in {file.folders for file in files}
        }
        above_places = {folders[:n] for folders, depth in depths.items() for n in range(depth)}
        aliases: dict[str, str] = {}
        for file in tables:
            if (kept := file.folders[: depths[file.folders]]) not in above_places:
                lost = {n: placed(each, kept) for n, each in file.written.items() if not self.candidates(n)}
                if found := {name: alias for name, alias in lost.items() if self.candidates(alias)}:
                    notes.append(f"{file.path}: is taken to describe recordings outside its own folder")
                    aliases |= found
        return aliases

    @cached_property
    def _by_path(self) -> _Index:
        return _Index(self._spellings)

    @cached_property
    def _by_place(self) -> _Index:
        return _Index({name: spelling.by_place() for name, spelling in self._spellings.items()})

    def candidates(self, name: str) -> list[str]:
        if name in self._spellings:
            return [name]
        if found := self._by_path.find(self._spelling(name)):
            return found
        place = self._spelling(name).by_place()
        return self._by_place.find(place) or self._by_place.below(place)

    def match(self, names: Iterable[str], source: Path, hint: str = "") -> dict[str, str]:
        """Map each name in the file `source` to one recording."""
        found = {name: self.candidates(name) for name in names}
        if lost := [name for name, candidates in found.items() if not candidates]:
            known = list(self._spellings)[:_NAMES_COMPARED]
            similar = difflib.get_close_matches(lost[0][-200:], known, n=1, cutoff=0.6) or known or [""]
            raise InputError(
                f"{source}: {lost[0]!r} matches no recording in {self._among}, which has names such as "
                f"{similar[0]!r} (unmatched: {len(lost)} of {len(found)} names{hint and f'; {hint}'})"
            )
        spelt: dict[str, str] = {}
        for name, (recording, *others) in found.items():
            if others:
                raise InputError(
                    f"{source}: {name!r} could be {recording!r} or {others[0]!r} in {self._among}; "
                    "give its folder and extension"
                )
            # site1/a.wav and site2/a.wav are two recordings, even if only an a.wav is known.
            rival = spelt.setdefault(recording, name)
            if rival != name and not all(_spelling(n).is_within(_spelling(recording)) for n in (rival, name)):
                raise InputError(
                    f"{source}: {rival!r} and {name!r} would both be {recording!r} in {self._among}"
                )
        return {name: candidates[0] for name, candidates in found.items()}

    def match_files(self, files: Iterable[LabelFile]) -> list[LabelFile]:
        """Return the files with their recordings spelt as they are here."""
        matched = []
        claims: dict[str, tuple[str, Path]] = {}
        for file in files:
            hint = "a file with no column of file names describes the recording of its own name"
            if file.names_recordings:
                is_placed = any(f"{file.path.parent.name}/" in name for name in file.recordings()[:1])
                hint = "a table's names are taken from its own folder" * is_placed
            names = self.match(file.recordings(), file.path, hint)
            for name, recording in names.items():
                rival, source = claims.setdefault(recording, (name, file.path))
                if rival != name and not _may_share(rival, name, recording):
                    raise InputError(
                        f"{source} and {file.path}: {rival!r} and {name!r} would both be {recording!r} "
                        f"in {self._among}"
                    )
            matched.append(file.renamed(names))
        return matched


def _may_share(name: str, other: str, recording: str) -> bool:
    """Tell whether the names in two files may both mean the recording.

    They must agree in any extension, and in the folders that the recording's own name lacks.
    """
    first, second, whole = (_spelling(each).by_place() for each in (name, other, recording))
    if len({first.extension, second.extension} - {""}) > 1:
        return False
    if first.parts == second.parts or (first.is_within(whole) and second.is_within(whole)):
        return True
    shorter, longer = sorted((first.parts, second.parts), key=len)
    return longer[-len(shorter) :] == shorter and any(_ABSOLUTE.match(each) for each in (name, other))
