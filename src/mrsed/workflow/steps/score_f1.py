"""Scores a system's events with sed_eval, on the clips at hand."""

from dataclasses import asdict
from pathlib import Path

from mrsed.core.events import read_labels
from mrsed.core.files import read_json, write_json
from mrsed.metrics.f1 import event_scores
from mrsed.results.reference import read_reference
from mrsed.workflow.steps.run import run


def main(classes: Path, clips: Path, labels: Path, events: Path, output: Path) -> None:
    reference = read_reference(labels, clips)
    write_json(output, asdict(event_scores(reference, read_labels(events), read_json(classes))))


if __name__ == "__main__":
    run(main)
