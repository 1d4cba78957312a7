"""Finds DESED's clips by YouTube id in the user's folders and archives. No audio is read here.

A source is surveyed once. The store keeps what was found, with the dates of the source's folders and
of the files that mattered, so a later plan looks only at those dates.
"""

import json
import logging
import os
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

from mrsed.core.digests import digest
from mrsed.core.files import read_json, write_text
from mrsed.core.folders import is_visible, walk
from mrsed.core.progress import progress
from mrsed.corpora.desed.archives import SUFFIXES, is_archive, members
from mrsed.corpora.desed.layout import Layout, span_of
from mrsed.errors import InputError, some

_ID_LENGTH = 11
# What tools put after the id: nothing, the start, or the start and the end, and then the suffix.
_TIMES = re.compile(r"(?:[-_](\d+(?:\.\d+)?)(?:[-_]\d+(?:\.\d+)?)?)?\.[A-Za-z]\w*")

log = logging.getLogger(__name__)


class Offer(NamedTuple):
    """A file whose name holds the id of a clip's video."""

    clip: str
    source: Path
    file: str
    member: str  # empty unless the file is an archive
    size: int  # of the file, so that one that is replaced is tried again

    @property
    def name(self) -> str:
        return (self.member or self.file).rpartition("/")[2]

    def __str__(self) -> str:
        return f"{self.member} in " * bool(self.member) + f"{self.file} ({self.size:,} bytes)"

    def misnamed(self) -> str:
        """Say why the file's name shows that it is not the clip, or return "" if the name fits."""
        video, start, _ = span_of(self.clip)
        if not (times := _TIMES.fullmatch(self.name.partition(video)[2])):
            return "its name holds more than the video's id and times"
        if times[1] and float(times[1]) not in (start, round(start * 1000)):
            return f"its name gives the start {times[1]}, but the clip starts at {start:g} s"
        return ""


def _video_in(name: str, videos: Collection[str]) -> str | None:
    """Return the wanted video that a name begins with, if any.

    An id may itself begin with a Y, or hold underscores, so it is taken by position.
    """
    if name[:1] == "Y" and (video := name[1 : 1 + _ID_LENGTH]) in videos:
        return video
    return video if (video := name[:_ID_LENGTH]) in videos else None


def _stamp(path: str) -> list[int] | None:
    try:
        status = os.stat(path)  # noqa: PTH116, as a Path for each would double the time of a plan
    except OSError:
        return None
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def _survey(source: Path, videos: Collection[str], earlier: dict[str, Any]) -> dict[str, Any]:
    """Look through a source, opening only the archives that changed since the `earlier` survey.

    In the result, `stamps` has every path that could change the outcome, and `found` has the wanted members
    of each file.
    """
    from mrsed.core.audio import AUDIO_SUFFIXES  # slow to import

    stamps, sounds = {str(source): _stamp(str(source))}, tuple(AUDIO_SUFFIXES)

    def is_wanted(name: str) -> bool:
        return bool(_video_in(name, videos)) and name.lower().endswith(sounds)

    def keep(entry: os.DirEntry[str]) -> bool:
        if entry.is_file() and not (is_wanted(entry.name) or is_archive(entry.name)):
            return False
        if is_visible(entry.name):
            stamps[entry.path] = _stamp(entry.path)
        return True

    files = [source]
    if source.is_dir():
        listing = walk(source, keep)
        files = listing.files
        if listing.faults:
            log.warning("clip_sources: could not look into %s", some(listing.faults))
    found = {}
    for path in progress(files, "files"):
        if not is_archive(file := str(path)):
            found[file] = [""]
        elif file in earlier["found"] and earlier["stamps"][file] == stamps[file]:
            found[file] = earlier["found"][file]
        else:
            found[file] = [name for name, _ in members(path) if is_wanted(name.rpartition("/")[2])]
    return {"stamps": stamps, "found": found}


def offers_of(layout: Layout, source: Path) -> list[Offer]:
    """List what a source offers for the clips of every list at hand, in the order of its files."""
    if not source.exists():
        raise InputError(f"clip_sources: there is no {source}")
    if not (source.is_dir() or is_archive(source.name)):
        raise InputError(f"clip_sources: {source} is neither a folder nor an archive ({', '.join(SUFFIXES)})")
    clips: dict[str, list[str]] = {}
    for name in sorted({name for part in layout.video_parts for name in layout.names(part)}):
        clips.setdefault(name[1 : 1 + _ID_LENGTH], []).append(name)
    if not clips:
        return []
    memo = layout.corpus.store / ".surveys" / f"{digest([str(source), list(clips)])}.json"
    survey = read_json(memo) if memo.exists() else {"stamps": {}, "found": {}}
    if not survey["stamps"] or any(_stamp(path) != stamp for path, stamp in survey["stamps"].items()):
        log.warning("Looking through %s, which is done again only when it changes", source)
        survey = _survey(source, clips, survey)
        write_text(memo, json.dumps(survey))
    return [
        Offer(clip, source, file, member, survey["stamps"][file][0])
        for file, found in survey["found"].items()
        for member in found
        for clip in clips[_video_in((member or file).rpartition("/")[2], clips) or ""]
    ]
