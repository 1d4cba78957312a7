"""The files that a search writes."""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from mrsed.errors import InputError
from mrsed.labels.formats import ONE_RECORDING_SUFFIXES, recording_paths
from mrsed.metrics.score_files import score_file

_PICTURE_SUFFIXES = (".png", ".pdf", ".svg", ".jpg")


def _is_folder(path: Path, suffixes: Collection[str]) -> bool:
    return path.is_dir() or not (path.exists() or path.suffix.lower() in suffixes)


class Destinations(NamedTuple):
    """Holds the outputs as the user gave them. The methods map each recording's name to its own file."""

    output: Path | None = None
    form: str = "tsv"
    plot: Path | None = None
    scores: Path | None = None
    clips: Path | None = None
    force: bool = False

    def label_files(self, names: Collection[str]) -> dict[str, Path]:
        """There are files only if `output` is a folder and the format holds one recording to a file."""
        output, form = self.output, self.form
        if form not in ONE_RECORDING_SUFFIXES or (len(names) == 1 and not (output and output.is_dir())):
            return {}
        if not output or not _is_folder(output, ONE_RECORDING_SUFFIXES.values()):
            raise InputError(
                f"a file of {form} labels describes one recording; for several, name a folder with -o"
            )
        return recording_paths(output, list(names), form)

    def pictures(self, names: Collection[str]) -> dict[str, Path]:
        if (plot := self.plot) is None:
            return {}
        if plot.is_dir() or not plot.suffix:
            return {name: plot / f"{name}.png" for name in names}
        if plot.suffix.lower() not in _PICTURE_SUFFIXES:
            raise InputError(
                f"{plot}: --plot takes a folder, or a file ending in {', '.join(_PICTURE_SUFFIXES)}"
            )
        if len(names) > 1:
            raise InputError(f"{plot}: a picture shows one recording; for several, name a folder with --plot")
        return dict.fromkeys(names, plot)

    def score_files(self, names: Collection[str]) -> dict[str, Path]:
        return {name: score_file(self.scores, name) for name in names} if self.scores else {}
