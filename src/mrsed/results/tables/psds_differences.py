"""Differences in PSDS."""

from mrsed.core.scores import read_scores
from mrsed.decoding.sweep import operating_points
from mrsed.metrics.intersections import Truth
from mrsed.metrics.psds import PsdsCounts
from mrsed.results.sources import Sources
from mrsed.results.tables.bootstrap import Measures, differences
from mrsed.results.tables.table import Table


def build(sources: Sources) -> Table:
    reference = sources.reference()

    def measures(system: str, run: int) -> Measures:
        scores = read_scores(sources.by_system("scores")[system][run])
        points = operating_points(scores, sources.by_system("decoder")[system][run])
        truth = Truth(reference, dict(zip(scores.filenames, scores.durations, strict=True)))
        return PsdsCounts.of_points(truth, points, scores.classes).resampled

    return differences(sources, "PSDS", measures, decimals=3)
