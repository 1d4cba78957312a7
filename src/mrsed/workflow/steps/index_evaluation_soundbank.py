"""Checks the soundbank of the test scenes, and lists its sounds."""

from pathlib import Path

from mrsed.core.files import read_json
from mrsed.corpora.synthesis.settings import locate
from mrsed.corpora.synthesis.soundbank import by_class, checked_sounds, write_index
from mrsed.errors import refuse
from mrsed.workflow.steps.run import log, run


def main(soundbank: str, classes: Path, index: Path) -> None:
    folder = locate(soundbank)
    sounds = checked_sounds(folder)
    found, trained = set(by_class(sounds)), set(read_json(classes))
    refuse(f"{folder} has classes that the training soundbank lacks", sorted(found - trained))
    if absent := sorted(trained - found):
        log.warning("%s has no sounds of %s, so no test scene has them", folder, ", ".join(absent))
    write_index(index, sounds)


if __name__ == "__main__":
    run(main)
