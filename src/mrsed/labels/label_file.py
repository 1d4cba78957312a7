"""What one label file says, whatever its format."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain
from operator import itemgetter
from pathlib import Path
from typing import Self, TypeAlias

from mrsed.errors import InputError

# An entry holds a recording, an onset, an offset, a class and a certainty. One with times and no class is
# an unnamed box. Entries are tuples, since a table for each of ten thousand small files would cost a minute.
Entry: TypeAlias = tuple[str, float | None, float | None, str, float]

SAVE_AS_TABLE = (
    "save the labels as a CSV file in UTF-8 with the columns filename, onset, offset and event_label, "
    "with times in seconds"
)


class NotLabelsError(InputError):
    """The file shows no sign of being labels. Any other error means labels that cannot be read."""


@dataclass(frozen=True)
class LabelFile:
    path: Path
    entries: list[Entry]  # in a file with verdicts, only the accepted rows
    notes: list[str] = field(default_factory=list)
    rejected: list[Entry] = field(default_factory=list)
    has_verdicts: bool = False
    detector: str = ""  # "mrsed" or "BirdNET" if this is its output, and holds no verdicts
    certainty_column: str = ""
    names_recordings: bool = False  # false if the file describes the recording of its own name
    unread_column: str = ""  # a column that might tell recordings apart, in a table with no file names
    sites: dict[tuple[str, str], str] = field(default_factory=dict)  # by recording and title, such as `site`
    folders: tuple[str, ...] = ()  # the way from the folder that was read down to this file
    written: dict[str, str] = field(default_factory=dict)  # each name as written, before `folders` was added

    def recordings(self) -> list[str]:
        return list(dict.fromkeys(map(itemgetter(0), chain(self.entries, self.rejected))))

    def renamed(self, recordings: Mapping[str, str]) -> Self:
        """Return a copy whose recordings have these new names, without the recordings that are not listed."""
        if all(recordings.get(name) == name for name in self.recordings()):
            return self

        def rename(entries: list[Entry]) -> list[Entry]:
            return [(recordings[name], a, b, c, d) for name, a, b, c, d in entries if name in recordings]

        sites = {
            (recordings[name], title): each
            for (name, title), each in self.sites.items()
            if name in recordings
        }
        return replace(self, entries=rename(self.entries), rejected=rename(self.rejected), sites=sites)


def require_same_sites(files: Iterable[LabelFile]) -> None:
    """Refuse a recording that has two sites, since recorders at two sites give their files the same names."""
    stated: dict[tuple[str, str], tuple[str, Path]] = {}
    for file in files:
        for (name, title), value in file.sites.items():
            first, source = stated.setdefault((name, title), (value, file.path))
            if first.casefold() != value.casefold():
                raise InputError(
                    f"{source} and {file.path}: {name!r} has both {first!r} and {value!r} as its {title}; "
                    "give each recording a name of its own, such as its path, or remove that column"
                )
