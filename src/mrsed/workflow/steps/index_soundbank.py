"""Checks a soundbank, lists its sounds and classes, and sets recordings aside for validation."""

from pathlib import Path

from mrsed.core.files import write_json
from mrsed.corpora.synthesis.holdout import hold_out, recordings_by_name, recordings_by_table
from mrsed.corpora.synthesis.settings import IndexSettings, locate
from mrsed.corpora.synthesis.soundbank import by_class, checked_sounds, write_index
from mrsed.workflow.steps.run import run


def main(settings: IndexSettings, index: Path, classes: Path) -> None:
    soundbank = locate(settings.soundbank)
    sounds = checked_sounds(soundbank)
    if settings.recordings:
        recordings = recordings_by_table(sounds, soundbank, locate(settings.recordings))
    else:
        recordings = recordings_by_name(sounds)
    write_index(index, hold_out(recordings, settings.validation_share, settings.seed))
    write_json(classes, list(by_class(sounds)))


if __name__ == "__main__":
    run(main)
