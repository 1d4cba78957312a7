"""Differences between systems, each with a paired bootstrap interval over clips."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from itertools import combinations
from pathlib import Path
from typing import TypeAlias

import numpy as np
import numpy.typing as npt
import pandas as pd

from mrsed.core.events import IndexedEvents, Labels, read_labels
from mrsed.metrics.intervals import Floats
from mrsed.metrics.matching import Counts, match_events
from mrsed.results.sources import LeftOut, Sources
from mrsed.results.tables.table import HIGH_SUFFIX, LOW_SUFFIX, Table

RESAMPLES = 1000
_AT_ONCE = 100

# Of one run: from (resamples, clips) weights to each named measure's value in each resample.
Measures: TypeAlias = Callable[[Floats], Mapping[str, Floats]]


@cache
def _resamples(clips: int) -> list[npt.NDArray[np.uint8]]:
    """How often each clip is drawn. The seed is fixed, so all systems meet the same resamples."""
    random, chances = np.random.default_rng(0), np.full(clips, 1 / clips)
    return [
        random.multinomial(clips, chances, _AT_ONCE).astype(np.uint8) for _ in range(RESAMPLES // _AT_ONCE)
    ]


def _weights(clips: int) -> Iterator[Floats]:
    """The clips as they are, then the resamples."""
    yield np.ones((1, clips))
    yield from (each.astype(float) for each in _resamples(clips))


def _mean_of_runs(runs: Iterator[Measures], clips: int) -> pd.DataFrame:
    """A column for each measure, and a row for each of `_weights`' rows."""
    values = [
        pd.concat([pd.DataFrame(run(each)) for each in _weights(clips)], ignore_index=True) for run in runs
    ]
    return sum(values) / len(values)


def differences(
    sources: Sources, what: str, measures: Callable[[str, int], Measures], decimals: int = 1
) -> Table:
    """`measures` takes a system and the position of a run."""
    subject, clips = sources.subject, len(sources.clips())
    if len(subject.systems) < 2 or clips < 2:
        raise LeftOut("an interval of a difference needs two systems and two clips")
    values = {
        system: _mean_of_runs((measures(system, run) for run in range(subject.runs)), clips)
        for system in subject.systems
    }
    rows = []
    for earlier, later in combinations(subject.systems, 2):
        row: dict[str, str | float] = {"systems": f"{later} - {earlier}"}
        for name, difference in (values[later] - values[earlier]).items():
            low, high = difference[1:].quantile([0.025, 0.975])
            row |= {name: difference[0], name + LOW_SUFFIX: low, name + HIGH_SUFFIX: high}
        rows.append(row)
    caption = (
        f"In {what} on the {subject.split} split, with 95% intervals from {RESAMPLES:,} paired "
        f"resamples of its {clips:,} clips. {subject.runs_note(with_std=False)} The intervals cover the "
        f"choice of clips, and not the variation between trainings.{subject.tuning_note()}"
    )
    return Table(caption, pd.DataFrame(rows), decimals)


def count_matches(sources: Sources, references: Sequence[Labels], events: Path) -> list[Counts]:
    """Against each reference, with a row for each clip at hand."""
    names, classes = list(sources.clips()["filename"]), sources.classes
    found, *truths = (
        IndexedEvents.from_table(each, names, classes) for each in (read_labels(events), *references)
    )
    return [match_events(truth, found, len(names), len(classes)) for truth in truths]


def macro_percent(numerator: Floats, denominator: Floats, reference_events: Floats) -> Floats:
    """All are (resamples, classes). The mean is over the classes that a resample has."""
    ratios = pd.DataFrame(numerator / np.maximum(denominator, 1))
    return 100 * ratios.where(reference_events > 0).mean(axis=1).to_numpy()
