"""The files in a survey's work folder. Their paths are relative to it, as jobs run there.

Each detector, with its thresholds, has a folder of shards. A shard is a list of recordings, and is never
changed: recordings that are new or changed go into new shards, and the old results still serve the others.
"""

from pathlib import Path
from typing import NamedTuple, TypeAlias

from pydantic import TypeAdapter

from mrsed.core.files import read_json
from mrsed.survey.clock import Stated

MODULES = "{model}.modules.json"  # those that hold the code of a detector's networks and decoders
DETECTOR, SEARCH = "{search}/detector.pt", "{search}/search.json"
SHARD = "{search}/{shard}.shard.json"
SEARCHED, EVENTS = "{search}/{shard}.searched.json", "{search}/{shard}.events.tsv"
LOG = "{search}/{shard}.log"
PLAN, SUMMARY = "plan.json", "summary.json"
OUTPUTS = ("events.tsv", "recordings.tsv", "counts.tsv", "activity.png")  # beside the work folder
SEARCH_STEP, TABLES_STEP = "mrsed.survey.search:search_shard", "mrsed.survey.tables:tabulate"

Stamp: TypeAlias = tuple[int, int, int]  # size, mtime and ctime, which unlike mtime cannot be set back


class Wanted(NamedTuple):
    """A recording in a shard."""

    uri: str  # since a path need not be UTF-8
    stamp: Stamp
    earlier: list[str]  # the shards that have a result under its name


class Result(NamedTuple):
    stamp: Stamp
    sha256: str  # empty if the system could not read the file, which is then tried again
    seconds: float = 0
    fault: str = ""
    stated: Stated = Stated()


class Search(NamedTuple):
    """What the jobs need to know besides the detector."""

    classes: list[str]
    channel: int | None
    networks: list[str]


class Plan(NamedTuple):
    """What one run of the command is to do."""

    search: str
    pending: list[str]  # the shards that are still to be searched
    shard_of: dict[str, str]  # each recording that is now in the folder
    unreadable: dict[str, str]  # links and folders, with the cause
    folder_name: str
    output: str
    times_from: str | None
    utc_offset: float | None
    force: bool


class Summary(NamedTuple):
    recordings: int
    seconds: float
    events: int
    notes: list[str]
    faults: list[str]


_RESULTS = TypeAdapter(dict[str, Result])


def read_results(path: str | Path) -> dict[str, Result]:
    return _RESULTS.validate_python(read_json(Path(path)))
