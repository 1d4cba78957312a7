"""Differences in PSDS."""

from mrsed.core.events import IndexedEvents
from mrsed.core.scores import read_scores
from mrsed.decoding.sweep import operating_points
from mrsed.results.psds_counts import PsdsCounts
from mrsed.results.sources import Sources
from mrsed.results.tables.bootstrap import Measures, differences
from mrsed.results.tables.table import Table


def build(sources: Sources) -> Table:
    reference = sources.reference()

    def measures(system: str, run: int) -> Measures:
        scores = read_scores(sources.by_system("scores")[system][run])
        points = operating_points(scores, sources.by_system("decoder")[system][run])
        truth = IndexedEvents.from_table(reference, scores.filenames, scores.classes)
        return PsdsCounts(truth, points, scores.durations, len(scores.classes)).psds

    return differences(sources, "PSDS", measures, decimals=3)
