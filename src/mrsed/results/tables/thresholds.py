"""Table 6: the threshold of each class."""

import pandas as pd

from mrsed.results.sources import Sources
from mrsed.results.tables.table import Table


def build(sources: Sources) -> Table:
    [(system, [decoder])] = sources.json_by_system("decoder").items()
    origin = ", tuned for event F1 on the validation split" if sources.subject.tuned_systems else ""
    thresholds = [decoder["rules"][name]["threshold"] for name in sources.classes]
    cells = pd.DataFrame({"class": sources.classes, "threshold": thresholds})
    return Table(f"The thresholds of {system}{origin}. {sources.subject.runs_note()}", cells, decimals=2)
