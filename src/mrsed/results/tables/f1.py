"""Tables of event F1, of the thresholds that are tuned for it, and of recall."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from mrsed.results.catalogue import Result
from mrsed.results.sources import Sources
from mrsed.results.tables.table import STD_SUFFIX, Table, over_runs


def _percentages(scores: dict[str, Any], classes: Sequence[str]) -> list[float]:
    """A class with no reference events has no score, and is not in the mean."""
    f1 = [scores["f1"][name] if scores["counts"][name]["Nref"] else math.nan for name in classes]
    return [100 * value for value in (*f1, scores["macro_f1"])]


@Result("table3", "Table 3", "Resolutions", ("validation",), ("f1",), ("single",))
@Result("table4", "Table 4", "Fusion", ("validation",), ("f1",), ("fused",))
@Result("table4_evaluation", "Table 4 (evaluation)", "Fusion", ("evaluation",), ("f1",), ("fused",))
@Result("table7", "Table 7", "Thresholds", ("validation",), ("f1",), ("tuned",), first_run_only=True)
@Result("table8", "Table 8", "Thresholds", ("evaluation",), ("f1",), ("tuned",), first_run_only=True)
def f1_by_class(sources: Sources) -> Table:
    subject = sources.subject
    caption = f"Event F1 (%) on the {subject.split} split. {subject.runs_note()}{subject.tuning_note()}"
    columns = {
        system: [_percentages(scores, sources.classes) for scores in runs]
        for system, runs in sources.json_by_system("f1").items()
    }
    return over_runs(
        caption, "class", [*sources.classes, "macro"], columns, with_std=not subject.first_run_only
    )


@Result(
    "table6",
    "Table 6",
    "Thresholds",
    ("validation",),
    ("decoder",),
    ("tuned",),
    first_run_only=True,
    last_system_only=True,
)
def thresholds(sources: Sources) -> Table:
    [(system, [decoder])] = sources.json_by_system("decoder").items()
    origin = ", tuned for event F1 on the validation split" if sources.subject.tuned_systems else ""
    thresholds = [decoder["rules"][name]["threshold"] for name in sources.classes]
    cells = pd.DataFrame({"class": sources.classes, "threshold": thresholds})
    return Table(f"The thresholds of {system}{origin}. {sources.subject.runs_note()}", cells, decimals=2)


@Result("table9", "Table 9", "Overlap", ("validation",), ("recall",), ("overlap",))
def recall_by_overlap(sources: Sources) -> Table:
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
