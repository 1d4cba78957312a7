"""Differences in macro recall, on each subset of Table 9."""

from mrsed.metrics.intervals import Floats
from mrsed.results.overlap import overlap_subsets
from mrsed.results.sources import Sources
from mrsed.results.tables.bootstrap import Measures, count_matches, differences, macro_percent
from mrsed.results.tables.table import Table


def build(sources: Sources) -> Table:
    subsets, events = overlap_subsets(sources.reference()), sources.by_system("events")

    def measures(system: str, run: int) -> Measures:
        matches = count_matches(sources, list(subsets.values()), events[system][run])

        def macro_recalls(weights: Floats) -> dict[str, Floats]:
            recalls = {}
            for name, counts in zip(subsets, matches, strict=True):
                expected = weights @ counts.reference
                recalls[name] = macro_percent(weights @ counts.matched, expected, expected)
            return recalls

        return macro_recalls

    return differences(sources, "macro recall (points)", measures)
