"""The recordings named on a command line. A bad one is reported, and does not stop the rest."""

import os
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, nullcontext, suppress
from functools import partial
from itertools import chain
from pathlib import Path
from queue import Queue
from threading import Thread

from mrsed.core.audio import Samples, audio_under, read_header, spooled, stream_audio, stream_pipe
from mrsed.core.folders import Skipped, Why, skipped_notes, written_name
from mrsed.core.outputs import is_own_output
from mrsed.core.progress import clock
from mrsed.detector.bandwidth import lacking_band
from mrsed.detector.detector import Detector
from mrsed.detector.interruption import Interruption
from mrsed.detector.scoring import Group, Recording
from mrsed.errors import InputError

STANDARD_STREAM = Path("-")
_REPORT_SECONDS = 5
_QUEUED_READS = 64


def _place(path: Path) -> Path:
    """Return a path that is the same whichever links lead to the file's folder."""
    return Path(os.path.realpath(path.parent), path.name)


def absolute(path: Path) -> Path:
    """After a link, `..` is the folder above the link's target."""
    return _place(path) if ".." in path.parts else path.absolute()


def _chunks(path: Path) -> Iterator[bytes]:
    with nullcontext(sys.stdin.buffer) if path == STANDARD_STREAM else path.open("rb") as pipe:
        yield from iter(partial(pipe.read1, 1 << 20), b"")  # type: ignore[union-attr]


def _arrivals(descriptor: int) -> Iterator[bytes]:
    """Yield all that has arrived since the last time. A thread reads ahead, so the recorder need not wait."""
    queue: Queue[bytes | OSError] = Queue(_QUEUED_READS)

    def read() -> None:
        try:
            while chunk := os.read(descriptor, 1 << 16):
                queue.put(chunk)
            queue.put(b"")
        except OSError as error:
            queue.put(error)

    Thread(target=read, daemon=True).start()
    while True:
        *chunks, last = [queue.get() for _ in range(max(1, queue.qsize()))]
        yield b"".join(each for each in (*chunks, last) if isinstance(each, bytes))
        if isinstance(last, OSError):
            raise last
        if not last:
            return


class Recordings(ExitStack):
    """Reads recordings and reports their faults. As a context, it keeps copies of what pipes delivered."""

    def __init__(
        self,
        given: Sequence[Path] | Mapping[str, Path],
        say: Callable[[str], None],
        channel: int | None = None,
        clips: Path | None = None,
    ) -> None:
        """Take a command line's arguments, or files that already have their names.

        What an earlier search wrote to the folder `clips` is not searched.
        """
        super().__init__()
        self.say, self.faults, self._reported = say, 0, time.monotonic()
        self._channel, self.interruption = channel, Interruption()
        self.copies: dict[str, Path] = {}
        self.damage: dict[str, str] = {}  # why a recording could not be read whole
        self.unfinished: str | None = None  # the recording at which Ctrl-C stopped the search
        self._skipped: list[Skipped] = []
        self._clips = clips and os.path.realpath(clips)
        self.paths = dict(given) if isinstance(given, Mapping) else self._found(given)

    def _found(self, arguments: Sequence[Path]) -> dict[str, Path]:
        found: dict[Path, tuple[Path, Path]] = {}
        for argument in arguments:
            for path, name in self._named(argument):
                if found.setdefault(_place(path), (path, name))[0] != path:
                    self._skipped.append(Skipped(path, "also found by another path"))
        named = set(arguments)
        for note in skipped_notes(each for each in self._skipped if each.path not in named):
            self.say(f"Note: {note}")
        names = dict(found.values())
        if len(set(names.values())) < len(names):
            root = os.path.commonpath([absolute(path).parent for path in names])
            self.say(f"Note: some recordings share a name, so all go by their paths under {root}")
            names = {path: absolute(path).relative_to(root) for path in names}
        return {written_name(name): path for path, name in names.items()}

    def report(self, fault: object) -> None:
        self.faults += 1
        self.say(f"Error: {fault}")

    def _named(self, argument: Path) -> list[tuple[Path, Path]]:
        """List the recordings that an argument stands for, each with its name."""
        if argument == STANDARD_STREAM:
            return [(argument, Path("stdin"))]
        if not os.path.isdir(argument):  # noqa: PTH112, since Path.is_dir raises without permission
            return [(argument, Path(argument.name))]
        listing = audio_under(argument)
        for fault in listing.faults:
            self.report(fault)
        self._skipped += [each for each in listing.skipped if each.why != Why.UNREADABLE]
        clips = set(filter(self._is_own_clip, listing.files))
        self._skipped += [Skipped(path, "clips of an earlier search") for path in sorted(clips)]
        if len(clips) == len(listing.files):
            self.report(f"{argument}: holds no audio")
        return [(path, path.relative_to(argument)) for path in listing.files if path not in clips]

    def _is_own_clip(self, path: Path) -> bool:
        return bool(self._clips and _place(path).is_relative_to(self._clips) and is_own_output(path))

    def _delivered(self, name: str, chunks: Iterator[bytes]) -> Iterator[bytes]:
        """Ctrl-C ends the pipe, and what it delivered until then is searched."""
        try:
            while True:
                with self.interruption.at_once():
                    if not (chunk := next(chunks, b"")):
                        return
                yield chunk
        except KeyboardInterrupt:
            self.unfinished = name

    def live(self, sample_rate: int) -> Iterator[Samples]:
        """Stream standard input, which must be the only recording."""
        [(name, path)] = self.paths.items()
        chunks = self._delivered(name, _arrivals(sys.stdin.fileno()))
        note = partial(self.say, "Note: standard input is not plain WAV, so it is searched when it ends.")
        try:
            yield from stream_pipe(chunks, sample_rate, self._channel, path, note)
        except InputError as error:
            self.report(error)

    def _blocks(self, number: int, name: str, sample_rate: int) -> Iterator[Samples]:
        """A fault is reported after all that could be read, which may be hours of sound."""
        path, seconds = self.paths[name], 0.0
        try:
            if path == STANDARD_STREAM or path.is_fifo():
                self.copies[name] = self.enter_context(spooled(self._delivered(name, _chunks(path))))
            for block in self.stream(name, sample_rate):
                if self.interruption.is_asked and not self.unfinished:
                    self.unfinished = name
                    return
                if len(block):
                    yield block
                seconds += len(block) / sample_rate
                if time.monotonic() - self._reported >= _REPORT_SECONDS:
                    self.say(f"{number} of {len(self.paths)}: {clock(seconds)} into {path}")
                    self._reported = time.monotonic()
        except (InputError, OSError) as error:
            self.damage[name] = str(error).removeprefix(f"{path}: ")
            self.report(f"{error}; {seconds:.1f} s were searched" if seconds else error)

    def _read(self, detector: Detector) -> Iterator[Recording]:
        for number, name in enumerate(self.paths, 1):
            blocks = self._blocks(number, name, detector.sample_rate)
            if (first := next(blocks, None)) is not None:
                if lack := lacking_band(first, detector.sample_rate, detector.needs_hertz):
                    self.say(f"Note: {self.paths[name]} {lack}, so those may be missed.")
                yield Recording(name, chain([first], blocks))
            if self.unfinished:
                return

    def scored_by(self, detector: Detector) -> Iterator[Group]:
        return detector.score(self._read(detector))

    def stream(self, name: str, sample_rate: int) -> Iterator[Samples]:
        """Read one recording. A pipe can be read again, from its copy."""
        path = self.paths[name]
        return stream_audio(self.copies.get(name, path), sample_rate, self._channel, path)

    def own_rate(self, name: str) -> int | None:
        """Return the sample rate that a recording's header states, unless the header is damaged."""
        with suppress(InputError):  # which was reported when the file was searched
            return read_header(self.copies.get(name, self.paths[name])).sample_rate
        return None
