"""A `ListedCorpus` becomes a manifest."""

import logging
from pathlib import Path
from typing import Any

from mrsed.core.audio import checked_duration
from mrsed.core.events import write_labels
from mrsed.core.kinds import settings_of_kind
from mrsed.core.manifest import clip_table, read_clips, write_clips
from mrsed.corpora.checks import check_all, within_audio
from mrsed.corpora.listed import ListedCorpus, Listing, checked_listings
from mrsed.corpora.settings import Split

log = logging.getLogger(__name__)


def _listing(settings: dict[str, Any], split: Split) -> Listing:
    corpus = settings_of_kind(settings, "mrsed.corpora", ListedCorpus)  # type: ignore[type-abstract]
    return checked_listings(corpus)[0][split]


def listed_clips(settings: dict[str, Any], split: Split, clips: Path) -> None:
    """Checks and lists the audio of one split."""
    recordings = _listing(settings, split).recordings
    seconds = check_all(recordings.values(), checked_duration, "replace or remove these files")
    write_clips(clips, clip_table((name, path, seconds[path]) for name, path in recordings.items()))


def listed_labels(settings: dict[str, Any], split: Split, clips: Path, labels: Path) -> None:
    """Writes the labels of one split, and logs what was passed over."""
    _, table, notes = _listing(settings, split)
    for note in notes:
        log.info("Note: %s", note)
    write_labels(labels, within_audio(table, read_clips(clips).set_index("filename")["duration"].to_dict()))
