"""Gathers DESED's isolated sounds and backgrounds into one checked soundbank."""

from pathlib import Path

from mrsed.corpora.desed.layout import SOUNDS, Layout
from mrsed.corpora.desed.settings import DesedCorpus
from mrsed.corpora.synthesis.soundbank import checked_sounds, write_index
from mrsed.workflow.steps.run import run


def main(settings: DesedCorpus, soundbank: Path, index: Path) -> None:
    # Links, as the sounds may lie partly in the user's copy and partly in the store.
    for role in SOUNDS:
        for sound in Layout(settings).ingredient_files(role):
            link = soundbank / role / sound.parent.name / sound.name
            link.parent.mkdir(parents=True, exist_ok=True)
            if not link.exists():
                link.symlink_to(sound.resolve())
    write_index(index, checked_sounds(soundbank))


if __name__ == "__main__":
    run(main)
