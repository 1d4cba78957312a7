"""Matches all of a system's events against each overlap subset with sed_eval, on the clips at hand."""

from pathlib import Path
from statistics import fmean

from mrsed.core.events import read_labels
from mrsed.core.files import read_json, write_json
from mrsed.metrics.f1 import event_scores
from mrsed.results.overlap import overlap_subsets
from mrsed.results.reference import read_reference
from mrsed.workflow.steps.run import run


def main(classes: Path, clips: Path, labels: Path, events: Path, output: Path) -> None:
    """Writes each subset's mean recall over the classes that it has, or null if it has none."""
    estimate, macro_recalls = read_labels(events), {}
    for subset, reference in overlap_subsets(read_reference(labels, clips)).items():
        scores = event_scores(reference, estimate, read_json(classes))
        recalls = [recall for name, recall in scores.recall.items() if scores.counts[name]["Nref"]]
        macro_recalls[subset] = fmean(recalls) if recalls else None
    write_json(output, macro_recalls)


if __name__ == "__main__":
    run(main)
