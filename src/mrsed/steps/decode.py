"""Turns a system's scores into events."""

from pathlib import Path

from mrsed.detection.decoding import decode
from mrsed.detection.settings import Decoder
from mrsed.events import write_labels
from mrsed.files import read_json
from mrsed.scores import read_scores
from mrsed.steps.run import run


def main(scores: Path, decoder: Path, events: Path) -> None:
    write_labels(events, decode(read_scores(scores), Decoder.model_validate(read_json(decoder))))


if __name__ == "__main__":
    run(main)
