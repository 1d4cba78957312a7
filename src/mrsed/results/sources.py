"""The files that a table or a figure is made from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from mrsed.core.events import Labels, read_labels
from mrsed.core.files import read_json
from mrsed.core.manifest import Clips, read_clips
from mrsed.corpora.settings import SPLITS, About
from mrsed.results.reference import read_reference
from mrsed.results.sidecar import Coverage
from mrsed.results.subject import Subject


class LeftOut(Exception):
    """The corpus lacks what a result needs. The message says what, and takes the result's place."""


@dataclass(frozen=True)
class Sources:
    """`files` are the job's named inputs, such as `labels_strong` and `features_BS`."""

    subject: Subject
    files: Mapping[str, Sequence[Path]]

    @cached_property
    def about(self) -> About:
        return About.model_validate(read_json(self.files["about"][0]))

    @cached_property
    def classes(self) -> list[str]:
        return read_json(self.files["classes"][0])

    def paths(self, kind: str, part: str | None = None) -> Sequence[Path]:
        """Of the subject's split, unless another split or a resolution is named."""
        return self.files[f"{kind}_{part or self.subject.split}"]

    def clips(self, split: str | None = None) -> Clips:
        return read_clips(self.paths("clips", split)[0])

    def labels(self, split: str | None = None) -> Labels:
        """Of every clip, at hand or not."""
        return read_labels(self.paths("labels", split)[0])

    def reference(self, split: str | None = None) -> Labels:
        return read_reference(self.paths("labels", split)[0], self.paths("clips", split)[0])

    def by_system(self, kind: str, split: str | None = None) -> dict[str, Sequence[Path]]:
        """The file of each run."""
        paths, runs = self.paths(kind, split), self.subject.runs
        return {name: paths[place * runs :][:runs] for place, name in enumerate(self.subject.systems)}

    def json_by_system(self, kind: str) -> dict[str, list[Any]]:
        return {name: [read_json(path) for path in paths] for name, paths in self.by_system(kind).items()}

    def _usable_labels(self, split: str) -> Labels:
        """A result that needs no audio has every labelled clip."""
        return self.reference(split) if f"clips_{split}" in self.files else self.labels(split)

    def coverage(self) -> dict[str, Coverage]:
        return {
            split: Coverage(
                clips=self._usable_labels(split)["filename"].nunique(),
                expected=self.labels(split)["filename"].nunique(),
            )
            for split in SPLITS
            if f"labels_{split}" in self.files
        }

    def require_events(self) -> None:
        split = self.subject.split
        if split and self._usable_labels(split)["onset"].isna().all():
            raise LeftOut(f"the {split} split has no clips with timed events")
