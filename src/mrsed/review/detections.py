"""What the detector finds in the recordings, kept so that a review carries on without searching again."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from mrsed.core.digests import digest, file_hash
from mrsed.core.scores import Scores
from mrsed.decoding.decode import decoded_scores
from mrsed.detector.detector import Detector
from mrsed.detector.recordings import Recordings, absolute
from mrsed.errors import InputError

# The label is a place among the detector's classes. The score is the threshold at which it would be lost.
DETECTION = np.dtype([("label", "<i8"), ("onset", "<f8"), ("offset", "<f8"), ("score", "<f8")])


class Found(NamedTuple):
    path: Path
    seconds: float
    sample_rate: int  # the recording's own
    detections: npt.NDArray[np.void]


def _detections(detector: Detector, scores: Scores) -> Iterator[tuple[str, npt.NDArray[np.void]]]:
    """Yield each recording's detections. Their scores are the peaks on which a threshold acts."""
    events, decoded = detector.events([scores]), decoded_scores(scores, detector.decoder)
    found = np.empty(len(events), DETECTION)
    found["label"] = events["event_label"].map({name: at for at, name in enumerate(detector.classes)})
    found["onset"], found["offset"] = events["onset"], events["offset"]
    columns = found["label"] - detector.classes.index(scores.classes[0])
    frames = (events[["onset", "offset"]].to_numpy() / scores.frame_seconds).round().astype(int)
    rows_of = events.groupby("filename").indices
    for index, name in enumerate(scores.filenames):
        values, rows = decoded.of_recording(index), rows_of.get(name, [])
        for row, (first, last) in zip(rows, frames[rows].tolist(), strict=True):
            first = min(first, len(values) - 1)
            found["score"][row] = values[first : max(last, first + 1), columns[row]].max()
        yield name, found[rows]


def _search(detector: Detector, recordings: Recordings) -> Iterator[dict[str, Found]]:
    """Yield the results of a few recordings at a time."""
    for group in recordings.scored_by(detector):
        parts = [dict(_detections(detector, scores)) for scores in group.scores()]
        found = {}
        for name, seconds in group.durations.items():
            path, rate = absolute(recordings.paths[name]), recordings.own_rate(name) or detector.sample_rate
            found[name] = Found(path, seconds, rate, np.concatenate([part[name] for part in parts]))
        yield found


def _key(search: str, path: Path) -> str:
    """Return a digest that changes with the recording. Unlike mtime, ctime cannot be set back."""
    with suppress(OSError):  # which the search will report
        status = path.stat()
        return digest([search, str(absolute(path)), status.st_size, status.st_mtime_ns, status.st_ctime_ns])
    return ""


def find_detections(detector: Detector, model: Path, recordings: Recordings, memo: Path) -> list[Found]:
    """Search what the database `memo` does not know. A damaged recording is searched and named each time."""
    search = digest([version("mrsed"), file_hash(model), detector.decoder.model_dump(mode="json")])
    paths = recordings.paths
    keys = {name: _key(search, path) for name, path in paths.items()}
    try:
        with closing(sqlite3.connect(memo)) as database:
            database.execute(
                "CREATE TABLE IF NOT EXISTS found (path PRIMARY KEY, key, seconds, rate, detections)"
            )
            known = {key: rest for _, key, *rest in database.execute("SELECT * FROM found")}
            found = {}
            for name, key in keys.items():
                if key in known:
                    seconds, rate, content = known[key]
                    found[name] = Found(
                        absolute(paths[name]), seconds, rate, np.frombuffer(content, DETECTION)
                    )
            recordings.paths = {name: path for name, path in paths.items() if name not in found}
            for group in _search(detector, recordings):
                found |= group
                rows = (
                    (bytes(path), keys[name], seconds, rate, detections.tobytes())
                    for name, (path, seconds, rate, detections) in group.items()
                    if name not in recordings.damage
                )
                with database:
                    database.executemany("REPLACE INTO found VALUES (?, ?, ?, ?, ?)", rows)
    except sqlite3.Error as error:
        raise InputError(f"{memo}: cannot keep the detections ({error}); it is safe to delete") from error
    return [found[name] for name in paths if name in found]
