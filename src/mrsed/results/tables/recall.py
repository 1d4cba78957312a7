"""Table 9: macro recall of all events, of non-overlapped ones and of overlapped ones."""

import math
from dataclasses import replace

from mrsed.results.sources import Sources
from mrsed.results.tables.table import STD_SUFFIX, Table, over_runs


def build(sources: Sources) -> Table:
    subject = sources.subject
    systems = list(sources.json_by_system("recall").values())
    caption = (
        "Macro event recall (%) on the validation split, on its events that meet no other class, and on "
        f"those that other classes cover wholly. {subject.runs_note()} A gain is the relative improvement "
        f"(%) of the mean over {subject.systems[0]}.{subject.tuning_note()}"
    )
    columns = {
        subset: [
            [math.nan if scores[subset] is None else 100 * scores[subset] for scores in run]
            for run in zip(*systems, strict=True)
        ]
        for subset in systems[0][0]
    }
    table = over_runs(caption, "system", subject.systems, columns)
    cells = table.cells.copy()
    for subset in columns:
        means = cells[subset]
        gains = 100 * (means[1:] / (means[0] or math.nan) - 1)
        cells.insert(cells.columns.get_loc(subset + STD_SUFFIX) + 1, f"{subset}_gain", gains)
    return replace(table, cells=cells)
