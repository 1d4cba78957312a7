"""Scores a system over all thresholds with psds_eval, on the clips at hand."""

from dataclasses import asdict
from pathlib import Path

from mrsed.core.files import write_json
from mrsed.core.scores import read_scores
from mrsed.decoding.sweep import operating_points
from mrsed.metrics.psds import psds_scores
from mrsed.results.reference import read_reference
from mrsed.workflow.steps.run import run


def main(clips: Path, labels: Path, scores: Path, decoder: Path, output: Path) -> None:
    frames = read_scores(scores)
    points = [
        events.to_table(frames.filenames, frames.classes) for events in operating_points(frames, decoder)
    ]
    durations = dict(zip(frames.filenames, frames.durations.tolist(), strict=True))
    results = psds_scores(read_reference(labels, clips), points, durations)
    write_json(output, {name: asdict(result) for name, result in results.items()})


if __name__ == "__main__":
    run(main)
