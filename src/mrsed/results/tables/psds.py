"""Tables of PSDS."""

import math

from mrsed.decoding.settings import THRESHOLDS
from mrsed.metrics.settings import (
    MAX_FALSE_POSITIVE_RATIO,
    MAX_FALSE_POSITIVES_PER_HOUR,
    PSDS_SETTINGS,
    SEGMENT_SECONDS,
)
from mrsed.results.catalogue import Result
from mrsed.results.sources import Sources
from mrsed.results.tables.table import Table, over_runs


@Result("table5", "Table 5", "Fusion", ("validation",), ("psds",), ("fused",))
def thresholded(sources: Sources) -> Table:
    subject = sources.subject
    caption = (
        f"Thresholded PSDS on the {subject.split} split, from {len(THRESHOLDS)} thresholds and up to "
        f"{MAX_FALSE_POSITIVES_PER_HOUR} false positives an hour. {subject.runs_note()} "
        "The first three settings are those of DCASE 2020; PSDS1 and PSDS2 came later."
    )
    columns = {
        system: [[scores[name]["value"] for name in PSDS_SETTINGS] for scores in runs]
        for system, runs in sources.json_by_system("psds").items()
    }
    return over_runs(caption, "metric", list(PSDS_SETTINGS), columns, decimals=3)


@Result("table5_exact", "Table 5 (exact)", "Fusion", ("validation",), ("exact",), ("fused",))
def exact(sources: Sources) -> Table:
    subject, rows = sources.subject, [*PSDS_SETTINGS, "mpauc"]
    caption = (
        f"Exact PSDS on the {subject.split} split, over every threshold and up to "
        f"{MAX_FALSE_POSITIVES_PER_HOUR} false positives an hour; and mpAUC, on segments of "
        f"{SEGMENT_SECONDS:g} s and up to a false positive ratio of {MAX_FALSE_POSITIVE_RATIO}. "
        f"{subject.runs_note()}"
    )
    columns = {
        system: [[math.nan if scores[name] is None else scores[name] for name in rows] for scores in runs]
        for system, runs in sources.json_by_system("exact").items()
    }
    return over_runs(caption, "metric", rows, columns, decimals=3)
