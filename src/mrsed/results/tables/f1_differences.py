"""Differences in macro event F1."""

from mrsed.metrics.intervals import Floats
from mrsed.results.sources import Sources
from mrsed.results.tables.bootstrap import Measures, count_matches, differences, macro_percent
from mrsed.results.tables.table import Table


def build(sources: Sources) -> Table:
    reference, events = sources.reference(), sources.by_system("events")

    def measures(system: str, run: int) -> Measures:
        [counts] = count_matches(sources, [reference], events[system][run])

        def macro_f1(weights: Floats) -> dict[str, Floats]:
            expected, found = weights @ counts.reference, weights @ counts.estimated
            return {"macro": macro_percent(2 * weights @ counts.matched, expected + found, expected)}

        return macro_f1

    return differences(sources, "macro event F1 (points)", measures)
