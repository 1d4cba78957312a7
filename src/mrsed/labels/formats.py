"""Writes detections as text, in the formats that other tools open.

`events` has the columns of `Events` and `confidence`, and for Raven `low_hertz` and `high_hertz`. `searched`
has every recording in order, including those with no events.
"""

import json
import os
from collections import Counter
from collections.abc import Mapping
from importlib.metadata import version
from itertools import accumulate
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import pandas as pd

from mrsed.core.audio import AUDIO_SUFFIXES
from mrsed.core.events import COLUMNS, TIME_DECIMALS, Events
from mrsed.core.tsv import escape, format_tsv
from mrsed.errors import InputError
from mrsed.labels.reader import is_label_file, own_recording

# These formats have no place for a file name, so each recording needs a file of its own.
ONE_RECORDING_SUFFIXES = {"audacity": ".txt", "jams": ".jams"}
# Audacity itself writes six. The seventh tells our detections from labels, wherever the file is copied.
_AUDACITY_DECIMALS = 7


class Searched(NamedTuple):
    """A recording that was searched. Audio from a pipe has no path."""

    path: Path | None
    seconds: float


def format_events(events: Events, searched: Mapping[str, Searched], form: str, *, header: bool = True) -> str:
    """Return the events as tsv, audacity, raven or jams. Rows of tsv that follow others need no `header`."""
    if form in ONE_RECORDING_SUFFIXES and len(searched) != 1:
        raise InputError(
            f"a file of {form} labels describes one recording; name an output folder for several"
        )
    match form:
        case "tsv":
            return format_tsv(events[[*COLUMNS, "confidence"]], TIME_DECIMALS, header=header)
        case "audacity":
            rounded = events[COLUMNS[1:]].round(TIME_DECIMALS)
            return format_tsv(rounded, _AUDACITY_DECIMALS, header=False, quoted=False)
        case "raven":
            return _raven(events, searched)
        case "jams":
            [(name, recording)] = searched.items()
            return _jams(events, name, recording.seconds)
    raise InputError(f"{form!r} is not one of the formats tsv, audacity, raven and jams")


def recording_paths(folder: Path, filenames: list[str], form: str) -> dict[str, Path]:
    """Choose a label file for each recording, from whose name the recording can be found again.

    `site/a.wav` gets `site/a.txt`, or `site/a.wav.txt` if there is a `site/a.flac` too.
    """
    if outside := [name for name in filenames if name.startswith("/") or ".." in name.split("/")]:
        raise InputError(f"{outside[0]}: its labels would be written outside {folder}")
    stems = {name: PurePosixPath(name).with_suffix("") for name in filenames}
    counts = Counter(str(stem).casefold() for stem in stems.values())
    paths = {}
    for name, stem in stems.items():
        short = folder / f"{stem}{ONE_RECORDING_SUFFIXES[form]}"
        reads_back = own_recording(short) == stem.name and stem.suffix.lower() not in AUDIO_SUFFIXES
        is_clear = reads_back and is_label_file(short) and counts[str(stem).casefold()] == 1
        paths[name] = short if is_clear else folder / (name + short.suffix)
    return paths


def _raven(events: Events, searched: Mapping[str, Searched]) -> str:
    """Raven opens several recordings as one sequence, and counts Begin Time from the start of the first."""
    names = events["filename"]
    starts = accumulate((each.seconds for each in searched.values()), initial=0.0)
    start = names.map(dict(zip(searched, starts, strict=False))).astype(float).round(TIME_DECIMALS)
    onset, offset = events["onset"].round(TIME_DECIMALS), events["offset"].round(TIME_DECIMALS)
    paths = {name: os.path.abspath(each.path) if each.path else name for name, each in searched.items()}  # noqa: PTH100
    table = {
        "Selection": range(1, len(events) + 1),
        "View": "Spectrogram 1",
        "Channel": 1,
        "Begin Time (s)": start + onset,
        "End Time (s)": start + offset,
        "Low Freq (Hz)": events["low_hertz"],
        "High Freq (Hz)": events["high_hertz"],
        "Begin File": names,
        "Begin Path": names.map(paths),
        "File Offset (s)": onset,
        "Annotation": events["event_label"],
        "Confidence": events["confidence"],
    }
    return format_tsv(pd.DataFrame(table, index=events.index), TIME_DECIMALS, quoted=False)


def _jams(events: Events, filename: str, duration: float) -> str:
    rounded = events[["onset", "offset", "confidence"]].astype(float).round(TIME_DECIMALS).to_numpy().tolist()
    data = [
        {
            "time": onset,
            "duration": round(offset - onset, TIME_DECIMALS),
            "value": label,
            "confidence": confidence,
        }
        for (onset, offset, confidence), label in zip(rounded, events["event_label"], strict=True)
    ]
    annotation = {
        "namespace": "tag_open",
        "time": 0.0,
        "duration": float(duration),
        "annotation_metadata": {"annotation_tools": f"mrsed {version('mrsed')}", "data_source": "program"},
        "data": data,
    }
    jams = {
        "file_metadata": {"title": escape(filename), "duration": float(duration)},
        "annotations": [annotation],
    }
    return json.dumps(jams, indent=1, ensure_ascii=False, allow_nan=False) + "\n"
