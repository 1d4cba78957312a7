"""Table 5: each system's PSDS."""

from mrsed.decoding.settings import THRESHOLDS
from mrsed.metrics.settings import MAX_FALSE_POSITIVES_PER_HOUR, PSDS_SETTINGS
from mrsed.results.sources import Sources
from mrsed.results.tables.table import Table, over_runs


def build(sources: Sources) -> Table:
    subject = sources.subject
    caption = (
        f"PSDS on the {subject.split} split, from {len(THRESHOLDS)} thresholds and up to "
        f"{MAX_FALSE_POSITIVES_PER_HOUR} false positives an hour. {subject.runs_note(with_std=False)} "
        "The first three settings are those of DCASE 2020; psds1 and psds2 came later."
    )
    columns = {
        system: [[scores[name]["value"] for name in PSDS_SETTINGS] for scores in runs]
        for system, runs in sources.json_by_system("psds").items()
    }
    return over_runs(caption, "metric", list(PSDS_SETTINGS), columns, decimals=3, with_std=False)
