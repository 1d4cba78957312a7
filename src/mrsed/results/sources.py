"""The files that a table or a figure is made from."""

import json
import platform
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

from mrsed.core.events import Events, Labels, read_labels
from mrsed.core.files import read_json
from mrsed.core.manifest import Clips, read_clips
from mrsed.corpora.settings import SPLITS, About
from mrsed.metrics.scored_labels import hardened, read_reference, scored_events
from mrsed.metrics.settings import evaluator_settings
from mrsed.results.sidecar import Coverage, Sidecar
from mrsed.results.subject import Subject

_PACKAGES = ("mrsed", "snakemake", "numpy", "scipy", "pandas", "scaper", "sed_eval")
_CONDITIONS = ("device", "precision", "threads", "code", "versions", "conditions", "file")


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
        """Return the files of a kind for the subject's split, or for another split or a resolution."""
        return self.files[f"{kind}_{part or self.subject.split}"]

    def clips(self, split: str | None = None) -> Clips:
        return read_clips(self.paths("clips", split)[0])

    def labels(self, split: str | None = None) -> Labels:
        """Return the labels of every clip, whether or not its audio is at hand."""
        return hardened(read_labels(self.paths("labels", split)[0]))

    def events(self) -> Events:
        """Return the timed events among the `labels`, without those in unannotated spans."""
        return scored_events(self.labels())

    def reference(self, split: str | None = None) -> Labels:
        """Return the `labels` of the clips whose audio is at hand."""
        return read_reference(self.paths("labels", split)[0], self.paths("clips", split)[0])

    def by_system(self, kind: str, split: str | None = None) -> dict[str, Sequence[Path]]:
        """Return each system's files of a kind, one for each run."""
        paths, runs = self.paths(kind, split), self.subject.runs
        return {name: paths[place * runs :][:runs] for place, name in enumerate(self.subject.systems)}

    def json_by_system(self, kind: str) -> dict[str, list[Any]]:
        return {name: [read_json(path) for path in paths] for name, paths in self.by_system(kind).items()}

    def _usable_labels(self, split: str) -> Labels:
        """Return the labels of the clips at hand, or of every clip if the result needs no audio."""
        return self.reference(split) if f"clips_{split}" in self.files else self.labels(split)

    def _coverage(self) -> dict[str, Coverage]:
        return {
            split: Coverage(
                clips=self._usable_labels(split)["filename"].nunique(),
                expected=self.labels(split)["filename"].nunique(),
            )
            for split in SPLITS
            if f"labels_{split}" in self.files
        }

    def require_resolutions(self) -> None:
        if not self.subject.resolutions:
            raise LeftOut("the models of its systems all come from files, so it has no resolutions")

    def _trainings(self) -> list[dict[str, Any]]:
        """List the conditions that the trainings recorded, each with the number of models that share it."""
        records = map(read_json, self.files.get("provenance", ()))
        counts = Counter(
            json.dumps({key: each[key] for key in _CONDITIONS if key in each}) for each in records
        )
        return [json.loads(conditions) | {"models": count} for conditions, count in counts.items()]

    def sidecar(self, **content: Any) -> Sidecar:
        """`content` holds the fields that only the result itself knows."""
        trainings = self._trainings()
        versions = {"python": platform.python_version(), **{name: version(name) for name in _PACKAGES}}
        if used := {each.get("versions", {}).get("torch") for each in trainings} - {None}:
            versions["torch"] = " and ".join(
                sorted(used)
            )  # the version that trained, not the one installed now
        return Sidecar(
            title=self.subject.title,
            corpus=self.about,
            coverage=self._coverage(),
            settings=self.subject.settings,
            trainings=trainings,
            evaluators=evaluator_settings(),
            versions=versions,
            **content,
        )

    def require_events(self) -> None:
        split = self.subject.split
        if split and scored_events(self._usable_labels(split)).empty:
            raise LeftOut(f"the {split} split has no clips with timed events")
