"""Computes the feature cache of one split at one resolution."""

from pathlib import Path

from mrsed.core.manifest import read_clips
from mrsed.features.extraction import extract_features
from mrsed.features.settings import FrontEnd
from mrsed.workflow.steps.run import run


def main(settings: FrontEnd, clips: Path, cache: Path) -> None:
    extract_features(read_clips(clips), settings, cache)


if __name__ == "__main__":
    run(main)
