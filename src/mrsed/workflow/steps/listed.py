"""A `ListedCorpus` becomes a manifest."""

import logging
from pathlib import Path
from typing import Any

from mrsed.core.audio import checked_duration
from mrsed.core.events import split_unsure, write_labels
from mrsed.core.kinds import settings_of_kind
from mrsed.core.manifest import clip_table, read_clips, write_clips
from mrsed.corpora.checks import check_all
from mrsed.corpora.listed import ListedCorpus, Listing, checked_listings
from mrsed.corpora.settings import Split
from mrsed.errors import refuse

log = logging.getLogger(__name__)


def _listing(settings: dict[str, Any], split: Split) -> Listing:
    corpus = settings_of_kind(settings, "mrsed.corpora", ListedCorpus)  # type: ignore[type-abstract]
    return checked_listings(corpus)[0][split]


def listed_clips(settings: dict[str, Any], split: Split, clips: Path) -> None:
    recordings = _listing(settings, split).recordings
    seconds = check_all(recordings.values(), checked_duration, "replace or remove these files")
    write_clips(clips, clip_table((name, path, seconds[path]) for name, path in recordings.items()))


def listed_labels(settings: dict[str, Any], split: Split, clips: Path, labels: Path) -> None:
    """Events are cut at the end of their audio, which none may begin after."""
    _, table, notes = _listing(settings, split)
    for note in notes:
        log.info("Note: %s", note)
    table = table.reset_index(drop=True)
    seconds = table["filename"].map(read_clips(clips).set_index("filename")["duration"]).astype(float)
    late = table["onset"] >= seconds
    refuse(
        "times must be seconds from the start of the recording",
        (
            f"{row.filename}: lasts {seconds[row.Index]:.2f} s, but has an event at {row.onset:g} s"
            for row in split_unsure(table[late])[0].head(10).itertuples()
        ),
    )
    write_labels(labels, table.assign(offset=table["offset"].clip(upper=seconds))[~late])
