"""Systems of several experiments on one corpus, side by side."""

from mrsed.results.sources import LeftOut, Sources
from mrsed.results.tables.table import Table, over_runs


def build(sources: Sources) -> Table:
    subject = sources.subject
    if not subject.systems:
        raise LeftOut("the experiment has no `ablation` rows")
    f1, psds = (zip(*sources.json_by_system(kind).values(), strict=True) for kind in ("f1", "psds"))
    columns = {
        "f1": [[100 * scores["macro_f1"] for scores in run] for run in f1],
        "psds1": [[100 * scores["psds1"]["value"] for scores in run] for run in psds],
    }
    caption = f"Macro event F1 and PSDS1 (%) on the {subject.split} split. {subject.runs_note()}"
    if subject.tuned_systems:  # usually most rows, too many to list
        caption += " Tuned decoders were fitted to these same clips, so their scores are optimistic."
    return over_runs(caption, "system", subject.systems, columns)
