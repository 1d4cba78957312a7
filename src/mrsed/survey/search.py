"""The step that searches one shard."""

import logging
import os
from functools import cache
from pathlib import Path
from urllib.parse import unquote_to_bytes

import pandas as pd

from mrsed.core.digests import file_hash
from mrsed.core.events import label_table, read_labels, write_labels
from mrsed.core.files import read_json, write_json
from mrsed.detector.detector import Detector
from mrsed.detector.interruption import Interruption
from mrsed.detector.recordings import Recordings
from mrsed.model.device import job_device
from mrsed.survey.clock import read_stated
from mrsed.survey.store import DETECTOR, EVENTS, SEARCH, SEARCHED, Result, Search, Wanted, read_results

log = logging.getLogger(__name__)


def search_shard(search: str, listed: Path, events: Path, searched: Path) -> None:
    """A recording whose dates have changed, but not its bytes, keeps its earlier result."""
    results_of = cache(lambda shard: read_results(SEARCHED.format(search=search, shard=shard)))
    results, paths, kept = {}, {}, dict[str, list[str]]()
    for name, entry in read_json(listed).items():
        uri, stamp, earlier = Wanted(*entry)
        path = Path(os.fsdecode(unquote_to_bytes(uri.removeprefix("file://"))))
        try:
            result = Result(stamp, file_hash(path), stated=read_stated(path))
        except OSError as error:
            results[name] = Result(stamp, "", fault=f"cannot be read ({error.strerror})")
            continue
        if same := next((each for each in earlier if results_of(each)[name].sha256 == result.sha256), None):
            results[name] = results_of(same)[name]._replace(stamp=stamp)
            kept.setdefault(same, []).append(name)
        else:
            results[name], paths[name] = result, path

    tables = [label_table([]).assign(confidence=0.0)]
    for shard, names in kept.items():
        table = read_labels(Path(EVENTS.format(search=search, shard=shard)))
        tables.append(table[table["filename"].isin(names)])
    recordings, seconds = Recordings(paths, log.debug), dict[str, float]()
    _, channel, networks = Search(*read_json(Path(SEARCH.format(search=search))))
    with job_device() as device:
        loaded = Detector.load(DETECTOR.format(search=search), device, networks)
        for group in loaded.score(
            recordings.read(loaded.sample_rate, channel, Interruption(), loaded.needs_hertz)
        ):
            tables.append(loaded.events(group.scores()))
            seconds |= group.durations
    for name in paths:
        results[name] = results[name]._replace(
            seconds=seconds.get(name, 0), fault=recordings.damage.get(name, "")
        )
    write_labels(events, pd.concat(tables))
    write_json(searched, results)  # last, as it marks the shard as done
