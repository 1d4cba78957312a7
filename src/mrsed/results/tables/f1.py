"""Tables 3, 4, 7 and 8: each system's event F1 by class."""

import math
from collections.abc import Sequence
from typing import Any

from mrsed.results.sources import Sources
from mrsed.results.tables.table import Table, over_runs


def _percentages(scores: dict[str, Any], classes: Sequence[str]) -> list[float]:
    """A class with no reference events has no score, and is not in the mean."""
    f1 = [scores["f1"][name] if scores["counts"][name]["Nref"] else math.nan for name in classes]
    return [100 * value for value in (*f1, scores["macro_f1"])]


def build(sources: Sources) -> Table:
    subject = sources.subject
    caption = f"Event F1 (%) on the {subject.split} split. {subject.runs_note()}{subject.tuning_note()}"
    columns = {
        system: [_percentages(scores, sources.classes) for scores in runs]
        for system, runs in sources.json_by_system("f1").items()
    }
    return over_runs(
        caption, "class", [*sources.classes, "macro"], columns, with_std=not subject.first_run_only
    )
