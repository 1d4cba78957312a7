"""Decides which recordings need searching, from their sizes and dates alone, and puts them into shards."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

from mrsed.core.audio import audio_under
from mrsed.core.digests import digest
from mrsed.core.files import write_json
from mrsed.core.folders import Skipped, Why, written_name
from mrsed.survey.store import EVENTS, SEARCHED, SHARD, Stamp, Wanted, read_results

# A shard is large enough to repay the start of its job, and yet little is lost if that job is killed.
_SHARD_FILES, _SHARD_BYTES = 2000, 4 << 30


class Found(NamedTuple):
    recordings: dict[str, Wanted]  # by their paths under the folder
    skipped: list[Skipped]


def find_recordings(folder: Path) -> Found:
    """A file that links also lead to is taken once, and by its own path if that is in the folder."""
    (paths, skipped), real_folder, root = audio_under(folder), cache(os.path.realpath), folder.resolve()
    routes = defaultdict(list)
    for path in paths:
        real = os.path.realpath(path) if path.is_symlink() else f"{real_folder(path.parent)}/{path.name}"
        routes[real].append(path)
    recordings = {}
    for real, (path, *others) in routes.items():
        if others:
            path, *others = sorted([path, *others], key=lambda p: root / p.relative_to(folder) != Path(real))
            skipped += [Skipped(other, "also found by another path") for other in others]
        try:
            status, name = path.stat(), path.relative_to(folder)
        except OSError as error:
            skipped.append(Skipped(path, Why.UNREADABLE, f"{error.strerror}"))
            continue
        stamp = (status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        recordings[written_name(name)] = Wanted((root / name).as_uri(), stamp, [])
    return Found(dict(sorted(recordings.items())), skipped)


def _shards(recordings: Mapping[str, Wanted]) -> Iterator[dict[str, Wanted]]:
    shard, size = {}, 0
    for name, wanted in recordings.items():
        shard[name], size = wanted, size + wanted.stamp[0]
        if len(shard) == _SHARD_FILES or size >= _SHARD_BYTES:
            yield shard
            shard, size = {}, 0
    if shard:
        yield shard


def plan_shards(
    work: Path, search: str, recordings: Mapping[str, Wanted]
) -> tuple[dict[str, str], dict[str, int]]:
    """Return the shard that has or will have each recording's result, and the sizes of the new shards."""
    done: dict[tuple[str, Stamp], str] = {}
    earlier = defaultdict(list)
    for path in sorted(work.glob(SEARCHED.format(search=search, shard="[!.]*"))):
        shard = path.name.partition(".")[0]
        if not (work / EVENTS.format(search=search, shard=shard)).exists():
            continue
        for name, result in read_results(path).items():
            earlier[name].append(shard)
            if result.sha256:
                done[name, result.stamp] = shard
    shard_of = {name: done.get((name, each.stamp), "") for name, each in recordings.items()}
    left = {
        name: each._replace(earlier=earlier[name]) for name, each in recordings.items() if not shard_of[name]
    }
    sizes = {}
    for members in _shards(left):
        sizes[shard := digest(members)] = len(members)
        if not (path := work / SHARD.format(search=search, shard=shard)).exists():
            write_json(path, members)
        shard_of |= dict.fromkeys(members, shard)
    return shard_of, sizes
