"""Turns a system's scores into events."""

from pathlib import Path

from mrsed.core.events import write_labels
from mrsed.core.files import read_json
from mrsed.core.scores import read_scores
from mrsed.decoding.decode import decode
from mrsed.decoding.settings import Decoder
from mrsed.workflow.steps.run import run


def main(scores: Path, decoder: Path, events: Path) -> None:
    write_labels(events, decode(read_scores(scores), Decoder.model_validate(read_json(decoder))))


if __name__ == "__main__":
    run(main)
