"""The one reader of users' labels, whatever their format."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mrsed.core.audio import AUDIO_SUFFIXES
from mrsed.core.events import Labels
from mrsed.core.folders import Skipped, skipped_notes, walk
from mrsed.core.outputs import is_own_output
from mrsed.core.tsv import unescape
from mrsed.errors import InputError, refuse
from mrsed.labels.columns import ROLES
from mrsed.labels.combined import combine
from mrsed.labels.delimited import read_delimited
from mrsed.labels.jams_events import read_jams
from mrsed.labels.label_file import SAVE_AS_TABLE, LabelFile
from mrsed.labels.names import one_spelling, placed
from mrsed.labels.sheet import HOW_TO_SAVE, read_columns, read_text
from mrsed.labels.textgrid import read_textgrid

LABEL_SUFFIXES = {".tsv", ".csv", ".txt", ".lab", ".ann", ".label", ".labels", ".tab", ".jams", ".textgrid"}
# These formats hold labels and are not read. Files with a general suffix may also hold anything else.
_FOREIGN_SUFFIXES = {
    *(".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers"),
    *(".eaf", ".mat", ".svl", ".phn", ".rttm", ".srt", ".vtt"),
}
_GENERAL_SUFFIXES = {".xml", ".json"}
_SIGNS_OF_LABELS = re.compile(rb'[<"](annotations?|label|onset|(start|begin)(_?time)?)[ >"]', re.IGNORECASE)
# What lies beside labels: notes for people, and the settings that BirdNET and DAS save.
_COMPANION = re.compile(
    r"(readme|licen[cs]e)\.txt|.*_definitions\.csv|birdnet_(analysis_params\.csv|.*\.list\.txt)|(\.|~\$).*",
    re.IGNORECASE,
)
# What Raven, BirdNET and DAS add to a recording's name.
_ENDING = re.compile(
    r"((\.Table\.\d+)?\.selections|\.BirdNET\.(selection\.table|results(\.\w+)?))\.\w+$|_annotations\.csv$",
    re.IGNORECASE,
)


def is_label_file(path: Path) -> bool:
    """Tell whether a file may hold labels, even in a format that `read_label_file` refuses."""
    suffix = path.suffix.lower()
    if _COMPANION.fullmatch(path.name):
        return False
    if suffix in _GENERAL_SUFFIXES and path.is_file():
        try:
            with path.open("rb") as file:
                return _SIGNS_OF_LABELS.search(file.read(1 << 16)) is not None
        except OSError:
            return True  # reading it names the fault
    return suffix in LABEL_SUFFIXES | _FOREIGN_SUFFIXES


def without_originals(paths: Sequence[Path], skipped: list[Skipped]) -> list[Path]:
    """Drop `a.xlsx` and its like if it has been saved as `a.csv`, and add it to `skipped`."""
    saved = {path.with_suffix("") for path in paths if path.suffix.lower() in LABEL_SUFFIXES}
    originals = {p for p in paths if p.suffix.lower() in _FOREIGN_SUFFIXES and p.with_suffix("") in saved}
    skipped += [Skipped(path, "the text file of its name is read instead") for path in sorted(originals)]
    return [path for path in paths if path not in originals]


def own_recording(path: Path) -> str:
    """Return the recording that a label file describes when it has no column of file names."""
    return path.name[: ending.start()] if (ending := _ENDING.search(path.name)) else path.stem


def read_label_file(path: Path, root: Path | None = None) -> LabelFile:
    """Under a `root`, recordings are named from there: `rec.wav` in `north/a.csv` is `north/rec.wav`."""
    suffix = path.suffix.lower()
    if suffix in {*_FOREIGN_SUFFIXES, ".xml"}:
        raise InputError(f"{path}: labels in {suffix} files cannot be read; {SAVE_AS_TABLE}")
    text = read_text(path)
    if "\0" in text:
        raise InputError(f"{path}: is not UTF-8 text; {HOW_TO_SAVE}")
    if suffix in (".jams", ".json"):
        file = read_jams(path, text, own_recording(path))
    elif suffix == ".textgrid" or text.startswith('File type = "oo'):
        file = read_textgrid(path, text, own_recording(path))
    else:
        file = read_delimited(path, text, own_recording(path))
    if not (file.detector or file.has_verdicts) and is_own_output(path):
        file = replace(file, detector="mrsed")
    if not (folders := path.parent.relative_to(root).parts if root else ()):
        return file
    names = {name: placed(name, folders) for name in file.recordings()}
    return replace(file.renamed(names), folders=folders, written={new: old for old, new in names.items()})


def read_label_files(path: Path, notes: list[str]) -> list[LabelFile]:
    """Read a file, or all the files under a folder, with one spelling for each recording.

    Whatever is skipped is added to `notes`.
    """
    files = _read_folder(path, notes) if path.is_dir() else [read_label_file(path)]
    spelt = one_spelling(name for file in files for name in file.recordings())
    return [file.renamed(spelt) for file in files]


def _read_folder(folder: Path, notes: list[str]) -> list[LabelFile]:
    listing = walk(folder)
    refuse(f"{folder}: cannot be read in full", listing.faults)
    paths, skipped = [], listing.skipped
    for path in listing.files:
        if is_label_file(path):
            paths.append(path)
        elif path.suffix.lower() not in AUDIO_SUFFIXES:
            skipped.append(Skipped(path, "not labels"))
    if not paths:
        raise InputError(f"{folder}: holds no label files ({', '.join(sorted(LABEL_SUFFIXES))})")
    files = [read_label_file(path, folder) for path in without_originals(paths, skipped)]
    notes += skipped_notes(skipped)
    return files


def read_user_labels(path: Path) -> Labels:
    """Read a file or a folder as one table, without the notes. Rows keep their order, overlaps and times."""
    return combine(read_label_files(path, [])).labels


def read_durations(path: Path) -> dict[str, float]:
    """Read each recording's seconds from a table with the columns filename and duration."""
    sheet, rows = read_columns(path, {role: ROLES[role] for role in ("filename", "duration")})
    durations: dict[str, float] = {}
    for cell, length in rows:
        name, seconds = unescape(cell), sheet.seconds(length, "duration")
        if not name or not seconds:
            raise sheet.error("needs a file name and a duration above 0")
        if durations.setdefault(name, seconds) != seconds:
            raise sheet.error(f"{name!r} already has a duration of {durations[name]:g}")
    return durations
