"""Checks of a corpus's audio and labels, which name many faults at once."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import TypeVar

from mrsed.core.events import Labels, split_unsure
from mrsed.core.progress import progress
from mrsed.errors import InputError, refuse

File = TypeVar("File")
Found = TypeVar("Found")


def check_all(
    files: Collection[File], check: Callable[[File], Found], summary: str, known_faults: Iterable[str] = ()
) -> dict[File, Found]:
    found, faults = {}, list(known_faults)
    for file in progress(files, "files checked"):
        try:
            found[file] = check(file)
        except InputError as fault:
            faults.append(str(fault))
    refuse(summary, faults)
    return found


def within_audio(labels: Labels, durations: Mapping[str, float]) -> Labels:
    """Cuts the labels at the end of each recording. An event that begins after it is an error."""
    labels = labels.reset_index(drop=True)
    seconds = labels["filename"].map(durations).astype(float)
    late = labels["onset"] >= seconds
    refuse(
        "times must be seconds from the start of the recording",
        (
            f"{row.filename}: lasts {durations[row.filename]:.2f} s, but has {row.event_label!r} "
            f"labelled at {row.onset:g} s"
            for row in split_unsure(labels[late])[0].head(10).itertuples()
        ),
    )
    return labels.assign(offset=labels["offset"].clip(upper=seconds))[~late]
