"""Tables whose rows are the systems of several experiments: an ablation or a sweep."""

from collections.abc import Callable

import pandas as pd

from mrsed.core.events import BARE_SCENE, STRANGER_SCENE, are_scenes, read_labels
from mrsed.results.catalogue import Result
from mrsed.results.sources import LeftOut, Sources
from mrsed.results.tables.table import Table, over_runs


def _of_events(sources: Sources, measure: Callable[[pd.Series], float]) -> list[list[float]]:
    """Applies `measure` to the file names of the detections, with a row for each run of the systems."""
    runs = zip(*sources.by_system("events").values(), strict=True)
    return [[measure(read_labels(path)["filename"]) for path in run] for run in runs]


@Result("ablation", "Ablation", "", ("validation",), ("f1", "psds", "events"), across_experiments=True)
@Result(
    "ablation_evaluation",
    "Ablation (evaluation)",
    "",
    ("evaluation",),
    ("f1", "psds", "events"),
    across_experiments=True,
)
@Result("sweep", "Sweep", "", ("validation",), ("f1", "psds", "events"), across_experiments=True)
def across_experiments(sources: Sources) -> Table:
    subject, clips = sources.subject, sources.clips()
    if not subject.systems:
        raise LeftOut("the experiment has no `ablation` rows and no `sweep`")
    f1, psds = (zip(*sources.json_by_system(kind).values(), strict=True) for kind in ("f1", "psds"))
    columns = {
        "f1": [[100 * scores["macro_f1"] for scores in run] for run in f1],
        "psds1": [[100 * scores["psds1"]["value"] for scores in run] for run in psds],
    }
    caption = f"Macro event F1 and thresholded PSDS1 (%) on the {subject.split} split. {subject.runs_note()}"
    strangers, bare = (clips[are_scenes(clips["filename"], each)] for each in (STRANGER_SCENE, BARE_SCENE))
    if len(strangers):
        columns["strangers"] = _of_events(
            sources, lambda found: 100 * strangers["filename"].isin(found).mean()
        )
        caption += (
            f" Strangers is the share (%) of {len(strangers)} scenes with only a sound of no class "
            "in which anything is detected."
        )
    if hours := bare["duration"].sum() / 3600:
        columns["false_alarms_an_hour"] = _of_events(
            sources, lambda found: found.isin(bare["filename"]).sum() / hours
        )
        caption += f" False alarms are the detections in {60 * hours:.3g} minutes of bare backgrounds."
    if subject.tuned_systems and subject.split == "validation":  # usually most rows, too many to list
        caption += " Tuned decoders were fitted to these same clips, so their scores are optimistic."
    return over_runs(caption, "system", subject.systems, columns)
