"""Lists the isolated sounds and backgrounds that training may mix, as clips with tags."""

from pathlib import Path

from mrsed.core.events import label_table, write_labels
from mrsed.core.manifest import clip_table, write_clips
from mrsed.corpora.synthesis.layout import FOREGROUND
from mrsed.corpora.synthesis.settings import locate
from mrsed.corpora.synthesis.soundbank import read_index
from mrsed.workflow.steps.run import run


def main(soundbank: str, index: Path, clips: Path, labels: Path) -> None:
    root, sounds = locate(soundbank), [sound for sound in read_index(index) if not sound.held_out]
    tags = ((each.path, None, None, each.label if each.role == FOREGROUND else "") for each in sounds)
    write_labels(labels, label_table(tags))
    write_clips(clips, clip_table((each.path, root / each.path, each.duration) for each in sounds))


if __name__ == "__main__":
    run(main)
