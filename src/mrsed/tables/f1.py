"""Tables 3 and 4: each system's event F1 by class."""

import math
from collections.abc import Sequence
from typing import Any

from mrsed.results.sources import Sources
from mrsed.tables.table import Table, over_runs, runs_note, tuning_note


def _percentages(scores: dict[str, Any], classes: Sequence[str]) -> list[float]:
    """A class with no reference events has no score, and is not in the mean."""
    f1 = [scores["f1"][name] if scores["counts"][name]["Nref"] else math.nan for name in classes]
    return [100 * value for value in (*f1, scores["macro_f1"])]


def build(sources: Sources, *, with_std: bool = True) -> Table:
    subject = sources.subject
    caption = f"Event F1 (%) on the {subject.split} split. {runs_note(subject)}{tuning_note(subject)}"
    columns = {
        system: [_percentages(scores, sources.classes) for scores in runs]
        for system, runs in sources.json_by_system("f1").items()
    }
    return over_runs(caption, "class", [*sources.classes, "macro"], columns, with_std=with_std)
