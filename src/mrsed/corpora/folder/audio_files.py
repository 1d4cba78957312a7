"""Checks a folder's audio, and writes the parts of recordings that were cut."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack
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
    """The length of a recording, or of a part, given the `durations` of the files."""
    start, end = recording.part or (0, durations[recording.file])
    return min(end, durations[recording.file]) - start


def write_parts(source: Path, parts: Mapping[Path, tuple[float, float]]) -> None:
    """Writes stretches of one file. `parts` gives the start and length of each, in seconds.

    The file is decoded once from its beginning, since seeking is inexact in some formats and would shift the
    labels.
    """
    rate, position = read_header(source).sample_rate, 0
    with ExitStack() as stack:
        files = [
            stack.enter_context(soundfile.SoundFile(path, "w", rate, 1, "PCM_24", format="RF64"))
            for path in parts
        ]
        for block in stream_audio(source, rate):
            for file, (start, seconds) in zip(files, parts.values(), strict=True):
                first, last = (max(0, round(each * rate) - position) for each in (start, start + seconds))
                file.write(block[first:last].clip(-1, 1))
            position += len(block)
