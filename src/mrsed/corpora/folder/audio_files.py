"""Checks a folder's audio, and writes the parts of recordings that were cut."""

from collections.abc import Iterable
from pathlib import Path

import soundfile

from mrsed.core.audio import checked_duration, read_header, stream_audio
from mrsed.corpora.checks import check_all
from mrsed.corpora.folder.recording import Recording


def checked_durations(root: Path, recordings: Iterable[Recording]) -> dict[str, float]:
    """Decode every file, and name all that is wrong at once."""
    files = dict.fromkeys(recording.file for recording in recordings)
    return check_all(files, lambda file: checked_duration(root / file), "replace or remove these files")


def seconds_of(recording: Recording, durations: dict[str, float]) -> float:
    start, end = recording.part or (0, durations[recording.file])
    return min(end, durations[recording.file]) - start


def write_part(source: Path, start: float, seconds: float, target: Path) -> None:
    """Decodes from the beginning, as seeking in a compressed file would shift the labels."""
    rate, position = read_header(source).sample_rate, 0
    first, last = round(start * rate), round((start + seconds) * rate)
    with soundfile.SoundFile(target, "w", rate, 1, "PCM_24", format="RF64") as file:
        for block in stream_audio(source, rate):
            file.write(block[max(0, first - position) : last - position].clip(-1, 1))
            if (position := position + len(block)) >= last:
                break
