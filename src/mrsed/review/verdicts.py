"""The file of verdicts. Its owner may edit it at any time, so only the lines just added are ever touched."""

import csv
import io
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from mrsed.core.digests import digest
from mrsed.core.events import COLUMNS, TIME_DECIMALS
from mrsed.core.files import atomic, remove_partials
from mrsed.core.folders import CHECKSUM_FOLDER
from mrsed.core.tsv import escape, unescape
from mrsed.detector.recordings import absolute
from mrsed.errors import InputError
from mrsed.labels.delimited import VERDICTS
from mrsed.labels.names import Recordings
from mrsed.labels.reader import is_label_file
from mrsed.labels.sheet import Sheet, find_header, plain_name, read_text

_HEADER = [*COLUMNS, "verdict"]
_DELIMITERS = {".tsv": "\t", ".txt": "\t", ".csv": ","}
_WORDS = {True: "yes", False: "no", None: "skip"}


class Verdict(NamedTuple):
    filename: str
    onset: float
    offset: float
    label: str
    is_there: bool | None  # None if it was skipped


class VerdictFile:
    """Call `refresh` before reading or changing it."""

    def __init__(self, path: Path) -> None:
        if path.suffix.lower() not in _DELIMITERS or not is_label_file(path):
            raise InputError(f"{path}: would not be read as labels; choose a name such as verdicts.tsv")
        self.path, self._folder, self._text = path, absolute(path).parent, ""
        self._stamp: tuple[int, ...] | None = None
        # Where no walk through the user's folders looks.
        self.memo = path.parent / CHECKSUM_FOLDER / f"review-{digest(path.name)}.sqlite"
        self.refresh()
        self._stamp = None

    @contextmanager
    def locked(self) -> Iterator[None]:
        self.memo.parent.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(self.memo.with_suffix(".lock")).acquire(blocking=False)
        except Timeout:
            raise InputError(f"{self.path}: another review is writing to it; stop that one first") from None
        with held:
            remove_partials(self.path)
            yield

    def name_of(self, recording: Path) -> str:
        """Name a recording by its path from this file's folder, since recorders reuse base names."""
        with suppress(ValueError):  # another drive, on Windows
            return os.path.relpath(recording, self._folder).replace(os.sep, "/")
        return recording.as_posix()

    def matched(self, names: set[str], recordings: Sequence[str]) -> dict[str, int]:
        """Map each of the file's names to its place in `recordings`, which are named by `name_of`.

        A name that leads nowhere, since this file or the audio has moved, is matched as `train` would.
        """
        places = {name: place for place, name in enumerate(recordings)}
        found = {name: places[name] for name in names if name in places}
        if others := sorted(names - found.keys()):
            known, real = Recordings(places), {(self._folder / name).resolve(): name for name in places}
            for name in others:
                path = self._folder / name
                candidates = [real.get(path.resolve(), "")] if path.exists() else known.candidates(name)
                if len(candidates) == 1 and candidates[0]:
                    found[name] = places[candidates[0]]
        return found

    def _current_stamp(self) -> tuple[int, ...]:
        if not self.path.exists():
            return ()
        status = self.path.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns

    def refresh(self) -> list[Verdict] | None:
        """Return all the verdicts, or None if nobody else has changed the file since the last call."""
        if (stamp := self._current_stamp()) == self._stamp:
            return None
        text = read_text(self.path) if stamp else ""
        text = text if text.strip() else _DELIMITERS[self.path.suffix.lower()].join(_HEADER)
        titles = list(map(plain_name, _HEADER))
        sheet = find_header(self.path, text, {title: [title] for title in titles})
        columns = [sheet.column([title]) for title in titles] if sheet else []
        self._columns = [each for each in columns if each is not None]
        if not sheet or len(self._columns) < len(titles):
            raise InputError(
                f"{self.path}: is not a file of verdicts (with the columns {', '.join(_HEADER)}), "
                "so it is left as it is; choose another name"
            )
        self._sheet, self._mark = sheet, "."
        verdicts = list(self._read(sheet))
        self._ending = "\r\n" if "\r\n" in text else "\n"
        self._text, self._stamp = text if text.endswith(("\r", "\n")) else text + self._ending, stamp
        return verdicts

    def _read(self, sheet: Sheet) -> Iterator[Verdict]:
        for cells in sheet.rows():
            filename, onset, offset, label, word = (cells[index] for index in self._columns)
            if word.lower() not in VERDICTS:
                raise sheet.error(f"verdict {word!r} is not yes, no or empty")
            if "," in onset + offset:
                self._mark = ","
            if word and (onset or offset):
                start, end = sheet.seconds(onset, "onset"), sheet.seconds(offset, "offset")
                if end < start:
                    raise sheet.error(f"offset {offset} is before onset {onset}")
                yield Verdict(unescape(filename), start, end, unescape(label), VERDICTS[word.lower()])

    def _line(self, verdict: Verdict) -> str:
        """Format a verdict with the columns, the delimiter and the decimal mark that the file now has."""
        times = (f"{each:.{TIME_DECIMALS}f}".replace(".", self._mark) for each in verdict[1:3])
        values = escape(verdict.filename), *times, escape(verdict.label), _WORDS[verdict.is_there]
        cells = dict(zip(self._columns, values, strict=True))
        writer = csv.writer(line := io.StringIO(), delimiter=self._sheet.delimiter, lineterminator="")
        writer.writerow(cells.get(index, "") for index in range(len(self._sheet.header)))
        return line.getvalue()

    def _write(self, text: str) -> None:
        with atomic(self.path) as partial:
            # Excel needs the byte-order mark to know that a CSV file is UTF-8.
            partial.write_bytes(text.encode("utf-8-sig" if self.path.suffix.lower() == ".csv" else "utf-8"))
            if self._current_stamp() != self._stamp:
                raise InputError(f"{self.path}: was saved by another program just now; try again")
        self._text, self._stamp = text, self._current_stamp()

    def add(self, verdicts: Sequence[Verdict]) -> None:
        self._write(self._text + "".join(self._line(each) + self._ending for each in verdicts))

    def remove(self, verdicts: Sequence[Verdict]) -> bool:
        """Take back what `add` wrote, unless any of it was edited since."""
        text = self._text
        for line in map(re.escape, map(self._line, verdicts)):
            text, count = re.subn(rf"{line}(?<=[\r\n]{line})\r?\n", "", text, count=1)
            if not count:
                return False
        self._write(text)
        return True
