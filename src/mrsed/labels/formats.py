"""Detections as text, in the formats that other tools open.

`events` has the columns of `Events` and `confidence`. `durations` has the seconds of every recording
that was searched, in order, including those with no events.
"""

import json
from collections.abc import Mapping
from importlib.metadata import version
from itertools import accumulate
from pathlib import Path, PurePosixPath

import pandas as pd

from mrsed.core.events import COLUMNS, TIME_DECIMALS, Events
from mrsed.core.files import write_text
from mrsed.core.tsv import format_tsv
from mrsed.errors import InputError

# These formats have no place for a file name, so each recording needs a file of its own.
ONE_RECORDING_SUFFIXES = {"audacity": ".txt", "jams": ".jams"}


def format_events(events: Events, durations: Mapping[str, float], form: str, sample_rate: int) -> str:
    """As tsv, audacity, raven or jams. Raven's boxes reach half of `sample_rate`, which is the detector's."""
    if form in ONE_RECORDING_SUFFIXES and len(durations) != 1:
        raise InputError(
            f"a file of {form} labels describes one recording; name an output folder for several"
        )
    match form:
        case "tsv":
            return format_tsv(events[[*COLUMNS, "confidence"]], TIME_DECIMALS)
        case "audacity":
            return format_tsv(events[COLUMNS[1:]], TIME_DECIMALS, header=False)
        case "raven":
            return _raven(events, durations, sample_rate)
        case "jams":
            return _jams(events, *next(iter(durations.items())))
    raise InputError(f"{form!r} is not one of the formats tsv, audacity, raven and jams")


def recording_paths(folder: Path, filenames: list[str], form: str) -> dict[str, Path]:
    """Each recording's own label file: `site/a.wav` gets `site/a.txt`, or `a.wav.txt` beside an `a.flac`."""
    names = pd.Series(filenames, dtype=object)
    stems = names.map(lambda name: str(PurePosixPath(name).with_suffix("")))
    stems = stems.mask(stems.str.casefold().duplicated(keep=False), names)
    if outside := [name for name in filenames if name.startswith("/") or ".." in name.split("/")]:
        raise InputError(f"{outside[0]}: its labels would be written outside {folder}")
    return {
        name: folder / (stem + ONE_RECORDING_SUFFIXES[form]) for name, stem in zip(names, stems, strict=True)
    }


def write_per_recording(
    folder: Path, events: Events, durations: Mapping[str, float], form: str, sample_rate: int
) -> None:
    """For the formats of `ONE_RECORDING_SUFFIXES`. A recording with no events gets a file too."""
    rows = events.groupby("filename").indices
    for name, path in recording_paths(folder, list(durations), form).items():
        own = events.iloc[rows.get(name, [])]
        write_text(path, format_events(own, {name: durations[name]}, form, sample_rate))


def _raven(events: Events, durations: Mapping[str, float], sample_rate: int) -> str:
    """Raven opens several recordings as one sequence, and counts Begin Time from the start of the first."""
    starts = dict(zip(durations, accumulate(durations.values(), initial=0.0), strict=False))
    start = events["filename"].map(starts).astype(float).round(TIME_DECIMALS)
    onset, offset = events["onset"].round(TIME_DECIMALS), events["offset"].round(TIME_DECIMALS)
    table = {
        "Selection": range(1, len(events) + 1),
        "View": "Spectrogram 1",
        "Channel": 1,
        "Begin Time (s)": start + onset,
        "End Time (s)": start + offset,
        "Low Freq (Hz)": 0.0,
        "High Freq (Hz)": sample_rate / 2,
        "Begin File": events["filename"],
        "File Offset (s)": onset,
        "Annotation": events["event_label"],
        "Confidence": events["confidence"],
    }
    return format_tsv(pd.DataFrame(table, index=events.index), TIME_DECIMALS)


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
    jams = {"file_metadata": {"title": filename, "duration": float(duration)}, "annotations": [annotation]}
    return json.dumps(jams, indent=1, ensure_ascii=False, allow_nan=False) + "\n"
