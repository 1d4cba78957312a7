"""Frame scores in sed_scores_eval's layout: a TSV a recording, with onset, offset and a column a class."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path, PurePath
from typing import Self

import numpy as np
import pandas as pd

from mrsed.core.events import Labels, split_unsure, timed_events
from mrsed.core.files import write_text
from mrsed.core.folders import Skipped, skipped_notes, walk
from mrsed.core.scores import Scores
from mrsed.core.tsv import format_tsv, unescape
from mrsed.errors import InputError, some
from mrsed.labels.classes import class_spellings
from mrsed.labels.names import Recordings
from mrsed.labels.sheet import MAX_SECONDS, Sheet, opening_rows, plain_name, read_text
from mrsed.metrics.intervals import Floats, Intervals
from mrsed.metrics.settings import EXACT_DECIMALS

_TIMES = ["onset", "offset"]
_SEAM_SECONDS = 1e-4  # rounding may leave this much between one frame's offset and the next one's onset


def _edges(scores: Scores, index: int) -> Floats:
    starts = np.arange(len(scores.of_recording(index))) * scores.frame_seconds
    return np.append(starts, scores.durations[index]).round(EXACT_DECIMALS)


@dataclass(frozen=True)
class TimedScores:
    """Frames may have any lengths, and scores any scale."""

    frames: Intervals  # of all recordings in turn
    values: Floats  # (frames, classes)
    classes: Sequence[str]
    filenames: Sequence[str]

    @classmethod
    def between(
        cls, edges: Sequence[Floats], values: Floats, classes: Sequence[str], filenames: Sequence[str]
    ) -> Self:
        """`edges` holds each recording's onsets and its last offset."""
        recording = np.repeat(np.arange(len(edges)), [len(each) - 1 for each in edges])
        onset = np.concatenate([[], *(each[:-1] for each in edges)])
        offset = np.concatenate([[], *(each[1:] for each in edges)])
        return cls(Intervals(recording, onset, offset), values, classes, filenames)

    @classmethod
    def of(cls, scores: Scores) -> Self:
        """Give the frames of evenly spaced scores their times."""
        edges = [_edges(scores, index) for index in range(len(scores.filenames))]
        return cls.between(edges, scores.values.astype(float), scores.classes, scores.filenames)

    def of_class(self, name: str) -> Floats:
        return np.ascontiguousarray(self.values[:, self.classes.index(name)])


def score_file(folder: Path, recording: str) -> Path:
    """Return the path of a recording's table, which lies within the folder whatever the recording's name."""
    name = PurePath(recording)
    parts = (part for part in name.parts if part not in (name.anchor, ".."))
    return folder.joinpath(*parts).with_suffix(".tsv")


def write_score_file(path: Path, scores: Scores, index: int = 0) -> None:
    """Write one recording's table, with the nine digits that tell any two float32 scores apart."""
    edges, line = _edges(scores, index), "%.6f\t%.6f" + "\t%.9g" * len(scores.classes) + "\n"
    rows = np.column_stack([edges[:-1], edges[1:], scores.of_recording(index)]).tolist()
    header = format_tsv(pd.DataFrame(columns=[*_TIMES, *scores.classes], dtype=float))
    write_text(path, header + "".join(line % tuple(row) for row in rows))


def _sheet(path: Path) -> tuple[Sheet, int]:
    """Return the table and the column of its onsets, before which pandas or R may have numbered the rows."""
    text = read_text(path)
    for line, delimiter, cells in opening_rows(text):
        first = int(cells[:1] == [""])
        if list(map(plain_name, cells[first : first + 2])) == _TIMES:
            return Sheet(path, text, delimiter, cells, line), first
    raise InputError(f"{path}: has no header of frame scores, which is onset, offset and then the classes")


def _numbers(sheet: Sheet, cells: Sequence[str]) -> list[float]:
    try:
        return list(map(float, cells))
    except ValueError:
        try:
            return [float(cell.replace(",", ".")) for cell in cells]
        except ValueError as error:
            raise sheet.error(f"needs a number in every column ({error})") from None


def _read_score_file(path: Path, classes: Sequence[str], notes: list[str]) -> tuple[Floats, Floats]:
    """Return the frames' edges, and the scores of those classes."""
    sheet, first = _sheet(path)
    names = list(map(unescape, sheet.header[first + 2 :]))
    names = list(map(class_spellings(names, notes, classes).__getitem__, names))
    if others := [repr(name) for name in names if name not in classes]:
        notes.append(f"classes that the reference lacks are not scored: {some(others, 12)}")
    for name in classes:
        if names.count(name) != 1:
            raise sheet.error(
                f"needs one column for the class {name!r}, and has {some(map(repr, names), 12)}"
            )
    wanted, rows = itemgetter(first, first + 1, *(first + 2 + names.index(name) for name in classes)), {}
    for cells in sheet.rows():
        rows[sheet.line] = _numbers(sheet, wanted(cells))
    if not rows:
        raise InputError(f"{path}: has no frames")
    table = np.array(list(rows.values()))
    onset, offset = table[:, :2].T
    edges = np.append(onset, offset[-1])
    faults = {
        "holds a value that is not a finite number": ~np.isfinite(table).all(1),
        f"has a time that is not between 0 and {MAX_SECONDS:,} seconds": (onset < 0) | (offset > MAX_SECONDS),
        "does not end where the next frame starts": ~np.isclose(offset, edges[1:], 1e-7, _SEAM_SECONDS),
        "does not end after it starts": edges[1:] <= onset,
    }
    for fault, is_faulty in faults.items():
        if is_faulty.any():
            sheet.line = list(rows)[is_faulty.argmax()]
            raise sheet.error(fault)
    return edges, table[:, 2:]


def read_score_folder(folder: Path, reference: Labels, among: str) -> tuple[TimedScores, list[str]]:
    """Read the scores of the reference's recordings and classes, and note what was left out.

    The scores take the reference's spellings. `among` says where the reference is, for messages.
    """
    if not folder.is_dir():
        raise InputError(
            f"{folder}: is not a folder; frame scores are a folder with a table for each recording"
        )
    listing = walk(folder, lambda entry: entry.name != ".snakemake_timestamp")
    if listing.faults:
        raise InputError(listing.faults[0])
    tables: dict[str, Path] = {}
    for path in listing.files:
        if path.suffix.lower() not in (".tsv", ".csv"):
            listing.skipped.append(Skipped(path, "not a .tsv or .csv file"))
        elif (rival := tables.setdefault(path.relative_to(folder).with_suffix("").as_posix(), path)) != path:
            raise InputError(f"{rival} and {path}: hold the scores of one recording")
    recordings = list(reference["filename"].unique())
    paths: dict[str, Path] = {}
    for name, recording in Recordings(recordings, among).match(tables, folder).items():
        if (rival := paths.setdefault(recording, tables[name])) != tables[name]:
            raise InputError(f"{rival} and {tables[name]}: hold the scores of one recording")
    if missing := [name for name in recordings if name not in paths]:
        raise InputError(f"{folder}: has no scores for {some(missing)}, which {among} lists")

    classes = sorted(timed_events(split_unsure(reference)[0])["event_label"].unique())
    notes = skipped_notes(listing.skipped)
    edges, values = zip(*(_read_score_file(paths[name], classes, notes) for name in recordings), strict=True)
    return TimedScores.between(edges, np.concatenate(values), classes, recordings), list(dict.fromkeys(notes))
