"""The step that searches one shard."""

import logging
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from urllib.parse import unquote_to_bytes

import pandas as pd

from mrsed.core.digests import file_hash
from mrsed.core.events import Events, label_table, read_labels, write_labels
from mrsed.core.files import read_json, write_json
from mrsed.detector.detector import Detector
from mrsed.detector.recordings import Recordings
from mrsed.model.device import Device, job_device
from mrsed.survey.clock import read_stated
from mrsed.survey.store import DETECTOR, EVENTS, SEARCH, SEARCHED, Result, Search, Wanted, read_results

log = logging.getLogger(__name__)


def _path(wanted: Wanted) -> Path:
    return Path(os.fsdecode(unquote_to_bytes(wanted.uri.removeprefix("file://"))))


def _identify(wanted: Wanted) -> Result:
    """Fill in the parts of a recording's result that need no search."""
    try:
        checksum, stated = file_hash(path := _path(wanted)), read_stated(path)
        # If the file is still being written, the search may see other bytes than the checksum did.
        is_steady = path.stat().st_ctime_ns == wanted.stamp[2]
    except OSError as error:
        return Result(wanted.stamp, "", fault=f"cannot be read ({error.strerror})")
    return Result(wanted.stamp, checksum if is_steady else f"{checksum}, changing", stated=stated)


def _search(
    search: str, paths: dict[str, Path], device: Device
) -> tuple[list[Events], dict[str, float], dict[str, str]]:
    """Return the events, the seconds that were searched of each recording, and any damage to each."""
    _, channel, networks = Search(*read_json(Path(SEARCH.format(search=search))))
    recordings, tables, seconds = Recordings(paths, log.debug, channel), [], dict[str, float]()
    detector = Detector.load(DETECTOR.format(search=search), device, networks)
    for group in recordings.scored_by(detector):
        tables.append(detector.events(group.scores()))
        seconds |= group.durations
    return tables, seconds, recordings.damage


def search_shard(search: str, listed: Path, events: Path, searched: Path) -> None:
    """A recording whose dates have changed, but not its bytes, keeps its earlier result."""
    shard = {name: Wanted(*entry) for name, entry in read_json(listed).items()}
    results_of = cache(lambda earlier: read_results(SEARCHED.format(search=search, shard=earlier)))
    results, kept = {}, dict[str, list[str]]()
    with job_device() as device, ExitStack() as stack:  # it sets up the allocator before any thread starts
        stack.callback((beside_the_search := ThreadPoolExecutor(1)).shutdown, cancel_futures=True)
        # Only a recording with an earlier result needs its checksum before the search, so those go first.
        order = sorted(shard, key=lambda name: not shard[name].earlier)
        identities = {name: beside_the_search.submit(_identify, shard[name]) for name in order}
        for name, wanted in shard.items():
            for earlier in wanted.earlier:
                if (before := results_of(earlier)[name]).sha256 == identities[name].result().sha256 != "":
                    results[name] = before._replace(stamp=wanted.stamp)
                    kept.setdefault(earlier, []).append(name)
                    break
        paths = {name: _path(wanted) for name, wanted in shard.items() if name not in results}
        tables, seconds, damage = _search(search, paths, device)
        for name in paths:
            result = identities[name].result()
            fault = result.fault or damage.get(name, "")
            results[name] = result._replace(seconds=seconds.get(name, 0), fault=fault)
    for earlier, names in kept.items():
        table = read_labels(Path(EVENTS.format(search=search, shard=earlier)))
        tables.append(table[table["filename"].isin(names)])
    write_labels(events, pd.concat([label_table([]).assign(confidence=0.0), *tables]))
    write_json(searched, results)  # last, as it marks the shard as done
