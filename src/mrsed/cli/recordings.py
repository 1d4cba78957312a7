"""The recordings named on a command line. A bad one is reported, and does not stop the rest."""

import os
import time
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

import typer

from mrsed.core.audio import AUDIO_SUFFIXES, Samples, is_audio, stream_audio
from mrsed.core.folders import files_under
from mrsed.core.progress import clock
from mrsed.detector.scoring import Recording
from mrsed.errors import InputError

_REPORT_SECONDS = 5


class Recordings:
    def __init__(self, arguments: Sequence[Path]) -> None:
        self.faults = 0
        self._reported = time.monotonic()
        names: dict[Path, Path] = {}
        for argument in (Path(os.path.normpath(each)) for each in arguments):
            for path in self._under(argument) if argument.is_dir() else [argument]:
                names.setdefault(path, Path(path.name) if path == argument else path.relative_to(argument))
        if len(set(names.values())) < len(names):
            absolute = {path: Path(os.path.normpath(path.absolute())) for path in names}
            root = os.path.commonpath([path.parent for path in absolute.values()])
            typer.echo(f"Note: some recordings share a name, so all go by their paths under {root}", err=True)
            names = {path: absolute[path].relative_to(root) for path in names}
        # Names in another encoding must still be written as UTF-8.
        self.paths = {
            os.fsencode(name).decode(errors="backslashreplace"): path for path, name in names.items()
        }

    def _report(self, fault: str) -> None:
        self.faults += 1
        typer.echo(f"Error: {fault}", err=True)

    def _under(self, folder: Path) -> list[Path]:
        """A folder that links make appear twice is searched once."""
        files = files_under(folder, lambda error: self._report(f"{error.filename}: {error.strerror}"))
        found: dict[Path, Path] = {}
        for path in filter(is_audio, files):
            found.setdefault(path.parent.resolve() / path.name, path)
        if not found:
            self._report(f"{folder}: holds no audio ({' '.join(sorted(AUDIO_SUFFIXES))})")
        return list(found.values())

    def _blocks(self, number: int, path: Path, sample_rate: int) -> Iterator[Samples]:
        """A file that fails partway ends there: hours of sound may come before a truncated end."""
        seconds = 0.0
        try:
            for block in stream_audio(path, sample_rate):
                yield block
                seconds += len(block) / sample_rate
                if time.monotonic() - self._reported >= _REPORT_SECONDS:
                    typer.echo(f"{number} of {len(self.paths)}: {clock(seconds)} into {path}", err=True)
                    self._reported = time.monotonic()
        except (InputError, OSError) as error:
            self._report(f"{error}; only its first {seconds:.1f} s were searched" if seconds else str(error))

    def read(self, sample_rate: int) -> Iterator[Recording]:
        for number, (name, path) in enumerate(self.paths.items(), 1):
            blocks = self._blocks(number, path, sample_rate)
            if (first := next(blocks, None)) is not None:
                yield Recording(name, chain([first], blocks))
