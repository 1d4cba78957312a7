"""Differences between systems, each with an interval that covers the choice of clips and the trainings."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from itertools import combinations
from pathlib import Path
from typing import TypeAlias

import numpy as np
import numpy.typing as npt
import pandas as pd
from scipy.special import stdtrit

from mrsed.core.events import IndexedEvents, Labels, read_labels
from mrsed.metrics.intervals import Floats
from mrsed.metrics.matching import Counts, match_events
from mrsed.metrics.unannotated import Unannotated
from mrsed.results.catalogue import Result
from mrsed.results.overlap import overlap_subsets
from mrsed.results.sources import LeftOut, Sources
from mrsed.results.tables.table import HIGH_SUFFIX, LOW_SUFFIX, Table

RESAMPLES = 1000
_AT_ONCE = 100
_TAIL = 0.025

# For one run, this maps weights of the shape (resamples, clips) to each measure's value in each resample.
Measures: TypeAlias = Callable[[Floats], Mapping[str, Floats]]


@cache
def _resamples(clips: int) -> list[npt.NDArray[np.uint8]]:
    """Return how often each clip is drawn. The seed is fixed, so all systems meet the same resamples."""
    random, chances = np.random.default_rng(0), np.full(clips, 1 / clips)
    return [
        random.multinomial(clips, chances, _AT_ONCE).astype(np.uint8) for _ in range(RESAMPLES // _AT_ONCE)
    ]


def _weights(clips: int) -> Iterator[Floats]:
    """Yield the weights of the clips as they are, and then those of the resamples."""
    yield np.ones((1, clips))
    yield from (each.astype(float) for each in _resamples(clips))


def _resampled(measures: Measures, clips: int) -> dict[str, Floats]:
    parts = [measures(each) for each in _weights(clips)]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def interval(differences: Floats) -> tuple[float, float, float]:
    """Return the mean difference and the bounds of its interval.

    Each row holds one run's value on the clips as they are, and then in each resample. The margins for the
    choice of clips are percentiles of the resamples, and the margin for the trainings is Student's over the
    runs. They are added in quadrature. Pooling their degrees of freedom instead would cover too little with
    few runs.
    """
    runs, means = len(differences), differences.mean(0)
    low, high = pd.Series(means[1:]).quantile([_TAIL, 1 - _TAIL])
    margin = stdtrit(runs - 1, 1 - _TAIL) * differences[:, 0].std(ddof=1) / runs**0.5 if runs > 1 else 0
    below, above = np.hypot(np.maximum([means[0] - low, high - means[0]], 0), margin)
    return means[0], means[0] - below, means[0] + above


def _differences(
    sources: Sources, what: str, measures: Callable[[str, int], Measures], decimals: int = 1
) -> Table:
    """Tabulate the difference of each pair of systems. Runs are paired, as systems share their models.

    `measures` takes a system and the position of a run.
    """
    subject, clips = sources.subject, len(sources.clips())
    if len(subject.systems) < 2 or clips < 2:
        raise LeftOut("an interval of a difference needs two systems and two clips")
    values = {
        system: [_resampled(measures(system, run), clips) for run in range(subject.runs)]
        for system in subject.systems
    }
    pairs = list(combinations(subject.systems, 2))
    cells, runs = pd.DataFrame({"systems": [f"{later} - {earlier}" for earlier, later in pairs]}), {}
    for name in values[subject.systems[0]][0]:
        own = {system: np.array([run[name] for run in each]) for system, each in values.items()}
        by_pair = [own[later] - own[earlier] for earlier, later in pairs]
        cells[[name, name + LOW_SUFFIX, name + HIGH_SUFFIX]] = list(map(interval, by_pair))
        runs[name] = pd.DataFrame([each[:, 0] for each in by_pair]).T
    covered = "and the variation between trainings" if subject.runs > 1 else "but not the trainings"
    caption = (
        f"In {what} on the {subject.split} split. {subject.runs_note(with_std=False)} The 95% intervals "
        f"cover the choice of clips ({RESAMPLES:,} paired resamples of {clips:,}) {covered}."
        f"{subject.tuning_note()}"
    )
    return Table(caption, cells, decimals, runs)


def _match_counter(sources: Sources, references: Sequence[Labels]) -> Callable[[Path], list[Counts]]:
    """Return a function that counts a file's events against each reference, for each clip at hand."""
    names, classes = list(sources.clips()["filename"]), sources.classes
    scored = Unannotated(sources.reference(), names, classes).scored
    truths = [scored(IndexedEvents.from_table(each, names, classes)) for each in references]

    def count(events: Path) -> list[Counts]:
        found = scored(IndexedEvents.from_table(read_labels(events), names, classes))
        return [match_events(truth, found, len(names), len(classes)) for truth in truths]

    return count


def _macro_percent(numerator: Floats, denominator: Floats, reference_events: Floats) -> Floats:
    """Average a ratio over the classes that each resample has. The arrays are (resamples, classes)."""
    ratios = pd.DataFrame(numerator / np.maximum(denominator, 1))
    return 100 * ratios.where(reference_events > 0).mean(axis=1).to_numpy()


@Result(
    "table3_differences", "Table 3, differences", "Resolutions", ("validation",), ("events",), ("single",)
)
@Result("table4_differences", "Table 4, differences", "Fusion", ("validation",), ("events",), ("fused",))
@Result(
    "table4_evaluation_differences",
    "Table 4 (evaluation), differences",
    "Fusion",
    ("evaluation",),
    ("events",),
    ("fused",),
)
@Result(
    "table7_differences",
    "Table 7, differences",
    "Thresholds",
    ("validation",),
    ("events",),
    ("tuned",),
    first_run_only=True,
)
@Result(
    "table8_differences",
    "Table 8, differences",
    "Thresholds",
    ("evaluation",),
    ("events",),
    ("tuned",),
    first_run_only=True,
)
def in_f1(sources: Sources) -> Table:
    count, events = _match_counter(sources, [sources.reference()]), sources.by_system("events")

    def measures(system: str, run: int) -> Measures:
        [counts] = count(events[system][run])

        def macro_f1(weights: Floats) -> dict[str, Floats]:
            expected, found = weights @ counts.reference, weights @ counts.estimated
            return {"macro": _macro_percent(2 * weights @ counts.matched, expected + found, expected)}

        return macro_f1

    return _differences(sources, "macro event F1 (points)", measures)


@Result("table9_differences", "Table 9, differences", "Overlap", ("validation",), ("events",), ("overlap",))
def in_recall(sources: Sources) -> Table:
    subsets, events = overlap_subsets(sources.reference()), sources.by_system("events")
    count = _match_counter(sources, list(subsets.values()))

    def measures(system: str, run: int) -> Measures:
        matches = count(events[system][run])

        def macro_recalls(weights: Floats) -> dict[str, Floats]:
            recalls = {}
            for name, counts in zip(subsets, matches, strict=True):
                expected = weights @ counts.reference
                recalls[name] = _macro_percent(weights @ counts.matched, expected, expected)
            return recalls

        return macro_recalls

    return _differences(sources, "macro recall (points)", measures)


@Result(
    "table5_differences", "Table 5, differences", "Fusion", ("validation",), ("scores", "decoder"), ("fused",)
)
def in_psds(sources: Sources) -> Table:
    # The other tables need none of these, which are slow to import.
    from mrsed.core.scores import read_scores
    from mrsed.decoding.sweep import operating_points
    from mrsed.metrics.intersections import Truth
    from mrsed.metrics.psds import PsdsCounts

    reference, names = sources.reference(), pd.Index(sources.clips()["filename"])

    def measures(system: str, run: int) -> Measures:
        scores = read_scores(sources.by_system("scores")[system][run])
        points = operating_points(scores, sources.by_system("decoder")[system][run])
        truth = Truth(reference, dict(zip(scores.filenames, scores.durations, strict=True)))
        counts = PsdsCounts.of_points(truth, points, scores.classes, weighted=True)
        order = names.get_indexer(scores.filenames)
        return lambda weights: counts.resampled(weights[:, order])

    return _differences(sources, "thresholded PSDS", measures, decimals=3)
