"""The one reader of users' labels, whatever their format."""

import re
from pathlib import Path

from mrsed.core.events import Labels, label_table
from mrsed.core.tsv import unescape
from mrsed.errors import InputError
from mrsed.labels.delimited import ROLES, Row, delimited_rows
from mrsed.labels.jams_events import jams_rows
from mrsed.labels.sheet import find_header, read_text

LABEL_SUFFIXES = {".tsv", ".csv", ".txt", ".jams"}
_RAVEN_ENDING = re.compile(r"(\.Table\.\d+)?\.selections$", re.IGNORECASE)


def is_label_file(path: Path) -> bool:
    """Hidden files are not, nor the lock files that Excel leaves."""
    return path.suffix.lower() in LABEL_SUFFIXES and not path.name.startswith((".", "~$"))


def own_recording(path: Path) -> str:
    """The recording that a label file describes when it has no column of file names."""
    return _RAVEN_ENDING.sub("", path.stem)


def read_user_labels(path: Path) -> Labels:
    """Of a file, or of all label files under a folder. Rows keep their order, overlaps and times."""
    return label_table(_folder_rows(path) if path.is_dir() else _file_rows(path, own_recording(path)))


def _file_rows(path: Path, recording: str) -> list[Row]:
    parse = jams_rows if path.suffix.lower() in (".jams", ".json") else delimited_rows
    return parse(path, read_text(path), recording)


def _folder_rows(folder: Path) -> list[Row]:
    rows: list[Row] = []
    by_stem: dict[Path, Path] = {}
    for path in sorted(folder.rglob("*")):
        place = path.relative_to(folder).parent
        if not is_label_file(path) or path.is_dir() or any(part.startswith(".") for part in place.parts):
            continue
        if (twin := by_stem.setdefault(path.with_suffix(""), path)) != path:
            raise InputError(f"{twin} and {path.name} would count the same events twice; keep one of them")
        rows += _file_rows(path, (place / own_recording(path)).as_posix())
    if not by_stem:
        raise InputError(f"{folder}: holds no label files ({', '.join(sorted(LABEL_SUFFIXES))})")
    return rows


def read_durations(path: Path) -> dict[str, float]:
    """Each recording's seconds, from a table with the columns filename and duration."""
    roles = {role: ROLES[role] for role in ("filename", "duration")}
    sheet = find_header(path, read_text(path), roles)
    name_column, seconds_column = (sheet.column(names) if sheet else None for names in roles.values())
    if sheet is None or name_column is None or seconds_column is None:
        raise InputError(f"{path}: needs a header with the columns filename and duration (in seconds)")
    durations: dict[str, float] = {}
    for cells in sheet.rows():
        name, seconds = unescape(cells[name_column]), sheet.seconds(cells[seconds_column], "duration")
        if not name or not seconds:
            raise sheet.error("needs a file name and a duration above 0")
        if durations.setdefault(name, seconds) != seconds:
            raise sheet.error(f"{name!r} already has a duration of {durations[name]:g}")
    return durations
