"""The step that gathers all shards into a survey's tables and picture."""

import re
from collections.abc import Iterator, Mapping
from datetime import timedelta, timezone
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd

from mrsed.core.events import TIME_DECIMALS, Events, read_labels
from mrsed.core.files import read_json, write_json
from mrsed.core.outputs import own_output
from mrsed.core.tsv import write_tsv
from mrsed.errors import InputError, some
from mrsed.survey.clock import NoClock, start_time
from mrsed.survey.picture import draw_activity
from mrsed.survey.store import (
    EVENTS,
    OUTPUTS,
    PLAN,
    SEARCH,
    SEARCHED,
    Plan,
    Result,
    Search,
    Summary,
    read_results,
)

# Song Meters write into Data, and AudioMoths into a folder for each day.
_NOT_A_PLACE = re.compile(r"Data2?|(19|20)\d\d-?[01]\d-?[0-3]\d|(19|20)\d\d-[01]\d")
_HOUR = pd.Timedelta(hours=1)


def site_of(name: str, folder_name: str) -> str:
    return "/".join(each for each in name.split("/")[:-1] if not _NOT_A_PLACE.fullmatch(each)) or folder_name


def _rows(results: Mapping[str, Result], plan: Plan) -> Iterator[dict[str, Any]]:
    """A copy has no seconds, and names the recording that is counted in its place."""
    originals: dict[object, str] = {}
    for name, (_, sha256, seconds, fault, stated) in results.items():
        path, site, start, original = PurePosixPath(name), site_of(name, plan.folder_name), None, name
        try:
            start = start_time(name, stated, plan.times_from)
        except NoClock as error:
            fault = "; ".join(filter(None, [fault, f"has no clock time, as {error}"]))
        if seconds:
            # Silent files from two sites may have the same bytes, so only those in one folder are compared.
            top = path.parts[0] if site != plan.folder_name else ""
            original = originals.setdefault((top, sha256, start or path.name), name)
            if start and original == name:  # it may have been converted to another format
                original = originals.setdefault((path.with_suffix(""), round(seconds)), name)
        is_copy = original != name
        yield {
            "filename": name,
            "site": site,
            "start": start,
            "seconds": 0.0 if is_copy else seconds,
            "fault": fault,
            "copy_of": original * is_copy,
            "expansion": stated.expansion,
        }


def _recordings(results: Mapping[str, Result], plan: Plan) -> pd.DataFrame:
    """Each site keeps one clock: the one asked for, or that of its earliest recording to state an offset."""
    rows, zones = list(_rows(results, plan)), dict[str, Any]()
    asked = None if plan.utc_offset is None else timezone(timedelta(hours=plan.utc_offset))
    for row in sorted(
        (row for row in rows if row["start"] and row["start"].tzinfo), key=lambda r: r["start"]
    ):
        start = row["start"].astimezone(zones.setdefault(row["site"], asked or row["start"].tzinfo))
        row.update(start=start.replace(tzinfo=None), utc_offset=start.utcoffset() / _HOUR)
    columns = ["filename", "site", "start", "utc_offset", "seconds", "fault", "copy_of", "expansion"]
    return pd.DataFrame(rows, columns=columns).astype({"start": "datetime64[us]", "seconds": float})


def _after(start: pd.Series, seconds: pd.Series) -> pd.Series:
    return start + pd.to_timedelta((seconds * 1000).round(), "ms")


def _placed(events: Events, recordings: pd.DataFrame) -> Events:
    """Keep the events of the recordings that are counted, and add their sites and times."""
    counted = recordings.loc[recordings["seconds"] > 0, ["filename", "site", "start", "expansion"]]
    table = events.merge(counted, on="filename").sort_values("filename", kind="stable")
    return table.assign(time=_after(table.pop("start"), table["onset"] / table.pop("expansion")))


def _counts(recordings: pd.DataFrame, events: Events, classes: list[str]) -> pd.DataFrame:
    """A recording is shared between the hours that it spans, and an event counts where it begins."""
    timed = recordings[recordings["start"].notna() & (recordings["seconds"] > 0)]
    timed = timed.assign(end=_after(timed["start"], timed["seconds"] / timed["expansion"]))
    spanned = (timed["end"].dt.ceil("h") - timed["start"].dt.floor("h")) // _HOUR
    parts = timed.loc[timed.index.repeat(spanned)]
    parts["hour"] = parts["start"].dt.floor("h") + parts.groupby(level=0).cumcount() * _HOUR
    within = parts["end"].clip(upper=parts["hour"] + _HOUR) - parts["start"].clip(lower=parts["hour"])
    hours = parts.assign(seconds=within.dt.total_seconds()).groupby(["site", "hour"])["seconds"].sum()
    table = hours.reset_index().merge(pd.DataFrame({"class": classes}), how="cross")
    found = events.groupby([events["site"], events["time"].dt.floor("h"), events["event_label"]]).size()
    keys = table[["site", "hour", "class"]]
    counts = found.reindex(pd.MultiIndex.from_frame(keys), fill_value=0).to_numpy()
    return keys.assign(events=counts, seconds=table["seconds"])


def _write(table: pd.DataFrame, path: Path) -> None:
    times = {
        name: np.where(column.isna(), "", np.datetime_as_string(column.to_numpy(), "s"))
        for name, column in table.select_dtypes("datetime").items()
    }
    write_tsv(path, table.assign(**times), TIME_DECIMALS)


def _notes(recordings: pd.DataFrame, plan: Plan) -> Iterator[str]:
    is_timed, is_counted = recordings["start"].notna(), recordings["seconds"] > 0
    is_zoned = recordings["utc_offset"].notna()
    is_expected = is_zoned.groupby(recordings["site"]).transform("any") | (plan.utc_offset is not None)
    cases = {
        "Recordings that are copies, and are not counted again": recordings["copy_of"] != "",
        "Recordings that have no clock time, and so are not in counts.tsv": is_counted & ~is_timed,
        "Recordings that state no offset from UTC, and keep their own clock": is_timed
        & ~is_zoned
        & is_expected,
    }
    for what, chosen in cases.items():
        if chosen.any():
            yield f"{what} ({chosen.sum()}): {some(recordings['filename'][chosen])}"


def tabulate(summary: Path) -> None:
    plan, found, tables = Plan(*read_json(Path(PLAN))), dict[str, Result](), []
    for shard in dict.fromkeys(plan.shard_of.values()):
        held = read_results(SEARCHED.format(search=plan.search, shard=shard))
        current = {name: each for name, each in held.items() if plan.shard_of.get(name) == shard}
        table = read_labels(Path(EVENTS.format(search=plan.search, shard=shard)))
        tables.append(table[table["filename"].isin(current)])
        found |= current
    found |= {name: Result((0, 0, 0), "", fault=cause) for name, cause in plan.unreadable.items()}
    recordings = _recordings(dict(sorted(found.items())), plan)
    events = _placed(pd.concat(tables), recordings)
    counts = _counts(recordings, events, Search(*read_json(Path(SEARCH.format(search=plan.search)))).classes)

    faulty = recordings[recordings["fault"] != ""]
    faults = [f"{name}: {fault}" for name, fault in zip(faulty["filename"], faulty["fault"], strict=True)]
    writers = [partial(_write, each) for each in (events, recordings.drop(columns="expansion"), counts)]
    for name, write in zip(OUTPUTS, [*writers, partial(draw_activity, counts, recordings)], strict=True):
        try:
            with own_output(Path(plan.output, name), plan.force) as target:
                write(target)
        except InputError as error:
            faults.insert(0, str(error))
    seconds, notes = recordings["seconds"], list(_notes(recordings, plan))
    write_json(summary, Summary(int((seconds > 0).sum()), seconds.sum(), len(events), notes, faults))
