"""Reads a user's reference labels, and matches the other files of an evaluation to its names."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import permutations
from pathlib import Path

from mrsed.core.events import UNSURE, Events, Labels, split_unsure, timed_events
from mrsed.errors import InputError, some
from mrsed.labels.classes import class_spellings
from mrsed.labels.combined import ONLY_CLASS, Combined, combine, require_hard
from mrsed.labels.label_file import LabelFile, require_same_sites
from mrsed.labels.names import Recordings
from mrsed.labels.reader import read_durations, read_label_files

_SLACK_SECONDS = 1.0  # a clip may have been cut a little short since it was labelled
_MOST_COPIES = 4  # bounds the search where many recordings share an event
_PADDED_SECONDS = 10.0  # DCASE's systems pad shorter clips to this, and report events in the padding


class Reference:
    """The recordings that are scored are those of the reference. `notes` says how files were understood."""

    def __init__(self, path: Path, durations_path: Path | None) -> None:
        self.path = path
        self.notes: list[str] = []
        self._files = read_label_files(path, self.notes)
        for file in self._files:
            if file.detector:
                self.notes.append(
                    f"{path}: the reference holds {file.detector}'s detections, with no verdicts"
                )
            else:
                require_hard(file)
        combined = self._combine(self._files, path)
        self.labels, self._has_classes = combined.labels, combined.has_classes
        self.recordings = list(dict.fromkeys(name for file in self._files for name in file.recordings()))
        if not self.classes:
            raise InputError(f"{path}: holds no events to score against")
        self.durations = self._read_durations(durations_path) if durations_path else {}
        self._require_within_recordings(self.events, path, shortest=0)

    @property
    def events(self) -> Events:
        return timed_events(split_unsure(self.labels)[0])

    @property
    def classes(self) -> list[str]:
        return sorted(self.events["event_label"].unique())

    def read_estimates(self, paths: Sequence[Path]) -> list[Events]:
        """Read each estimate, and reduce it and the reference to what both can say.

        If either side has no classes, both lose theirs. A class that has no lengths in the reference is
        scored by its onsets.
        """
        estimates = []
        classes = {name.removeprefix(UNSURE).strip() for name in self.labels["event_label"].unique()} - {""}
        new_classes: set[str] = set()
        has_classes = self._has_classes
        for path in paths:
            files = self._read_matched(path)
            require_same_sites([*self._files, *files])
            if path == paths[0]:  # an operating point may well find nothing
                self._check_unnamed(files, path)
            combined = self._combine(files, path)
            events = timed_events(split_unsure(combined.labels)[0])
            self._require_within_recordings(events, path, shortest=_PADDED_SECONDS)
            spelt = class_spellings(events["event_label"].unique(), self.notes, classes | new_classes)
            new_classes |= set(spelt.values()) - classes
            estimates.append(events.assign(event_label=events["event_label"].map(spelt).astype(str)))
            has_classes &= combined.has_classes or events.empty
        if not has_classes:
            self.notes.append("one side or both name no class, so only the events' times are scored")
            self.labels, *estimates = map(_without_classes, (self.labels, *estimates))
        elif new_classes:  # where only some classes were reviewed, these were not
            self.labels = combine(self._files, classes | new_classes).labels

        events = self.events
        longest = (events["offset"] - events["onset"]).groupby(events["event_label"]).max()
        if instants := list(longest.index[longest == 0]):
            self.notes.append(f"the reference gives {some(instants)} no length, so only onsets are scored")
            for table in estimates:
                table["offset"] = table["offset"].mask(table["event_label"].isin(instants), table["onset"])
        return estimates

    def _combine(self, files: Sequence[LabelFile], path: Path) -> Combined:
        combined = combine(files)
        self.notes += combined.notes
        untimed = split_unsure(combined.labels[combined.labels["onset"].isna()])[0]
        if len(tags := untimed[untimed["event_label"] != ""]):
            name, label = tags.iloc[0][["filename", "event_label"]]
            raise InputError(f"{path}: {label!r} in {name!r} has no onset and offset, so it cannot be scored")
        return combined

    def _read_matched(self, path: Path) -> list[LabelFile]:
        files = read_label_files(path, self.notes)
        both = (*self._files, *files)
        if not any(file.names_recordings for file in both):
            # Nothing but the files' own names says that each describes one recording.
            doubtful = next((file for file in both if file.unread_column), None)
            if doubtful and not self.durations:
                raise InputError(
                    f"{doubtful.path}: has no column of file names. If {doubtful.unread_column!r} tells "
                    "recordings apart, name it filename; if it does not, remove it or add --durations"
                )
            if not (self.path.is_dir() or path.is_dir()):
                names = files[0].recordings()
                if names != self.recordings:
                    self.notes.append(
                        "the files name no recording, so they are taken to describe the same one"
                    )
                return [files[0].renamed({names[0]: self.recordings[0]})]
        aliases = {}
        if not any(file.folders for file in files):
            named = Recordings(name for file in files for name in file.recordings())
            aliases = named.aliases_in(self._files, self.notes)
        elif not any(file.folders for file in self._files):  # if both sides have folders, they must agree
            aliases = Recordings(self.recordings).aliases_in(files, self.notes)
        return Recordings(self.recordings, str(self.path), aliases).match_files(files)

    def _check_unnamed(self, estimate: list[LabelFile], path: Path) -> None:
        """Note the recordings that only the reference names, and refuse one that comes from a copied file."""
        named = {name for file in estimate for name in file.recordings()}
        unnamed = dict.fromkeys(name for name in self.events["filename"].unique() if name not in named)
        if self.durations or not unnamed:
            return
        self.notes.append(f"{path}: never names {some(unnamed)}, so nothing counts as detected there")
        sources: dict[tuple[float | None, float | None, str], list[tuple[str, Path]]] = defaultdict(list)
        for file in self._files if len(self._files) > 1 else ():
            for name, onset, offset, label, _ in file.entries:
                if onset:  # events that fill whole clips have the same times without being copies
                    sources[onset, offset, label].append((name, file.path))
        for each in sources.values():
            for (copy, copied), (name, original) in permutations(each[:_MOST_COPIES], 2):
                stem = re.escape(re.split(r"[/\\]", name)[-1])
                if (
                    copy in unnamed
                    and copy != name
                    and copied != original
                    and re.search(rf"(?<![^\W_]){stem}(?![^\W_])", copy)
                ):
                    raise InputError(
                        f"{original} and {copied} would count the same events twice; keep one of them, "
                        f"or add --durations if {name!r} and {copy!r} are two recordings"
                    )

    def _read_durations(self, path: Path) -> dict[str, float]:
        durations = read_durations(path)
        aliases = Recordings(durations).aliases_in(self._files, self.notes)
        names = Recordings(durations, str(path), aliases).match(self.recordings, self.path)
        if unused := len(durations) - len(names):
            self.notes.append(
                f"{path}: recordings that the reference lacks are not scored ({unused} of them)"
            )
        return {recording: durations[name] for recording, name in names.items()}

    def _require_within_recordings(self, events: Events, path: Path, shortest: float) -> None:
        if not self.durations:
            return
        ends = events["filename"].map(self.durations).astype(float).clip(lower=shortest) + _SLACK_SECONDS
        if len(late := events[events["onset"] > ends]):
            name, onset, _, label = late.iloc[0]
            raise InputError(
                f"{path}: {label!r} begins at {onset:g} s of {name}, which lasts {self.durations[name]:g} s; "
                "times must be seconds from the start of each recording"
            )


def _without_classes(labels: Labels) -> Labels:
    names = labels["event_label"]
    plain = names.mask(names != "", ONLY_CLASS).mask(names.str.startswith(UNSURE), UNSURE)
    return labels.assign(event_label=plain).drop_duplicates()
