"""Packs a system's models and its decoder into one self-contained file."""

from pathlib import Path

from mrsed.core.files import read_json
from mrsed.decoding.settings import Decoder
from mrsed.detector.detector import Detector
from mrsed.model import storage
from mrsed.model.device import Device
from mrsed.workflow.steps.run import run


def main(name: str, models: list[Path], decoder: Path, about: Path, detector: Path) -> None:
    members = [storage.load(path, "model") for path in models]
    provenance = {
        "system": name,
        "corpus": read_json(about)["title"],
        "members": [member["provenance"] for member in members],
    }
    networks = [storage.rebuild(member["network"]) for member in members]
    Detector(networks, Decoder.model_validate(read_json(decoder)), provenance, Device()).save(detector)


if __name__ == "__main__":
    run(main)
