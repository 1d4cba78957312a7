"""Sounds of no class, which a detector must not report: how they are held out, and prepared for mixing."""

import logging
import math
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from mrsed.core.audio import Samples, audio_under, checked_duration, read_audio, read_excerpt, write_audio
from mrsed.core.digests import digest
from mrsed.core.events import OTHER
from mrsed.core.folders import skipped_notes
from mrsed.core.progress import progress
from mrsed.corpora.checks import check_all
from mrsed.corpora.settings import CorpusSettings
from mrsed.corpora.synthesis.holdout import recording_of, source_key, stated_recordings
from mrsed.corpora.synthesis.layout import FOREGROUND, OTHERS
from mrsed.corpora.synthesis.settings import OtherSettings, locate
from mrsed.corpora.synthesis.soundbank import Sound
from mrsed.corpora.synthesis.trimming import pieces
from mrsed.errors import some

log = logging.getLogger(__name__)

MOST_SECONDS = 300  # of one file, so that an hour of traffic costs little and does not crowd out the rest
_FEWEST_KINDS = 3  # for holding out a share of them

File = TypeVar("File")


class OtherFile(NamedTuple):
    path: Path
    seconds: float
    kind: str
    held_out: bool = False
    fold: int = 0


def held_out_together(
    kinds: Mapping[File, str], sources: Mapping[File, str], fewest_kinds: int = _FEWEST_KINDS
) -> Mapping[File, str]:
    """Groups the files by kind, or by source recording if there are too few kinds.

    Holding out whole kinds is the fairer test, since a detector will meet kinds that it never heard.
    """
    return kinds if len(set(kinds.values())) >= fewest_kinds else sources


def share_of(groups: Collection[str], share: float, seed: int) -> set[str]:
    """Chooses at least that share of the groups, but never all of them."""
    shuffled = sorted(set(groups), key=lambda group: digest([seed, group]))
    return set(shuffled[: min(math.ceil(share * len(shuffled)), len(shuffled) - 1)])


def long_files_notes(seconds: Mapping[File, float]) -> list[str]:
    long = some(str(file) for file in seconds if seconds[file] > MOST_SECONDS)
    return [f"only {MOST_SECONDS} s of evenly spaced excerpts are mixed from each of {long}"] if long else []


def other_files(settings: OtherSettings) -> list[OtherFile]:
    """The checked files of a soundbank's folder. A subfolder is a kind, and so is each loose recording."""
    folder = locate(settings.folder)
    listing, summary = audio_under(folder), f"the other sounds in {folder} cannot be used"
    seconds = check_all(listing.files, checked_duration, summary, listing.faults)
    for note in skipped_notes(listing.skipped) + long_files_notes(seconds):
        log.info("Note: %s", note)
    stated = stated_recordings(locate(settings.recordings)) if settings.recordings else {}
    sources = {file: min(stated.get(source_key(file), [recording_of(file.name)])) for file in seconds}
    kinds = {
        file: sources[file] if file.parent == folder else file.relative_to(folder).parts[0]
        for file in seconds
    }
    groups = held_out_together(kinds, sources)
    held = share_of(groups.values(), settings.validation_share, settings.seed)
    return [OtherFile(file, seconds[file], kinds[file], groups[file] in held) for file in seconds]


def _excerpts(file: OtherFile, audio: CorpusSettings) -> Iterator[Samples]:
    """All of a short file, and evenly spaced clips of a long one."""
    if file.seconds <= MOST_SECONDS:
        yield read_audio(file.path, audio.sample_rate)
        return
    for start in np.linspace(0, file.seconds - audio.clip_seconds, int(MOST_SECONDS / audio.clip_seconds)):
        yield read_excerpt(file.path, start, audio.clip_seconds, audio.sample_rate)


def write_others(files: Collection[OtherFile], audio: CorpusSettings, soundbank: Path) -> list[Sound]:
    """Cuts the files up, and puts the pieces where Scaper expects the sounds of one class.

    Steady noise is not trimmed, as it may be the very sound to ignore.
    """
    rate, sounds = audio.sample_rate, list[Sound]()
    for file in progress(files, "other sounds prepared"):
        for excerpt in _excerpts(file, audio):
            for piece in pieces(excerpt, round(audio.clip_seconds * rate)):
                path = soundbank / FOREGROUND / OTHER / f"{len(sounds)}-{file.path.stem[:50]}.wav"
                write_audio(path, piece, rate, "PCM_24")
                sounds.append(
                    Sound(str(path), OTHERS, file.kind, len(piece) / rate, file.held_out, file.fold)
                )
    return sounds


def soundbank_of(other: Sound) -> Path:
    """The soundbank that `write_others` put the sound in."""
    return Path(other.path).parents[2]
