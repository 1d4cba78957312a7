"""A soundbank becomes a corpus."""

import logging
from pathlib import Path

from mrsed.core.events import label_table, write_labels
from mrsed.core.files import read_json, write_json
from mrsed.core.manifest import clip_table, write_clips
from mrsed.core.progress import progress
from mrsed.corpora.demo_sounds import generate_soundbank
from mrsed.corpora.settings import Split
from mrsed.corpora.synthesis.holdout import hold_out, recordings_by_name, recordings_by_table
from mrsed.corpora.synthesis.layout import BACKGROUND
from mrsed.corpora.synthesis.others import other_files, write_others
from mrsed.corpora.synthesis.scene_labels import SceneLabel
from mrsed.corpora.synthesis.settings import IndexSettings, OtherSettings, SplitSettings, locate
from mrsed.corpora.synthesis.soundbank import (
    by_class,
    checked_sounds,
    others,
    padded_foregrounds,
    read_index,
    write_index,
)
from mrsed.errors import refuse, some

log = logging.getLogger(__name__)


def demo_soundbank(seed: int, folder: Path) -> None:
    """Generates the demo's sounds."""
    generate_soundbank(folder, seed)


def index_soundbank(settings: IndexSettings, index: Path, classes: Path) -> None:
    """Checks a soundbank, lists its sounds and classes, and sets recordings aside for validation."""
    soundbank = locate(settings.soundbank)
    sounds = checked_sounds(soundbank)
    if padded := some(padded_foregrounds(soundbank, sounds)):
        log.warning(
            "Silence around %s will be labelled as the sound. A corpus of kind `folder` trims it", padded
        )
    if settings.recordings:
        recordings = recordings_by_table(sounds, soundbank, locate(settings.recordings))
    else:
        recordings = recordings_by_name(sounds)
    write_index(index, hold_out(recordings, settings.validation_share, settings.seed))
    write_json(classes, list(by_class(sounds)))


def index_evaluation_soundbank(soundbank: str, classes: Path, index: Path) -> None:
    """Checks the soundbank of the test scenes, and lists its sounds."""
    folder = locate(soundbank)
    sounds = checked_sounds(folder)
    found, trained = set(by_class(sounds)), set(read_json(classes))
    refuse(f"{folder} has classes that the training soundbank lacks", sorted(found - trained))
    if absent := sorted(trained - found):
        log.warning("%s has no sounds of %s, so no test scene has them", folder, ", ".join(absent))
    write_index(index, sounds)


def index_others(settings: OtherSettings, soundbank: Path, index: Path) -> None:
    """Checks a folder of other sounds, prepares them for mixing, and sets kinds aside for validation."""
    soundbank.mkdir(parents=True, exist_ok=True)
    write_index(index, write_others(other_files(settings), settings, soundbank))


def _label_rows(
    split: Split, filename: str, events: list[SceneLabel]
) -> list[tuple[str, float | None, float | None, str]]:
    if split == "unlabelled" or not events:
        return [(filename, None, None, "")]
    if split == "weak":
        return [(filename, None, None, tag) for tag in sorted({name for *_, name in events})]
    return [(filename, *event) for event in events]


def synthesise(
    settings: SplitSettings, index: list[Path], scenes: Path, clips: Path, labels: Path, threads: int = 1
) -> None:
    """Synthesises one split of a corpus from a soundbank.

    A split with no clips has no index.
    """
    scenes.mkdir(parents=True, exist_ok=True)
    clip_rows, label_rows, folds = [], [], []
    if settings.total:
        from mrsed.corpora.synthesis.clips import make_clips, possible  # Scaper takes a second to import

        duration = int(settings.clip_seconds * settings.sample_rate) / settings.sample_rate
        sounds = read_index(*index)
        if (settings.strangers or settings.scenes.others) and not others(sounds):
            log.info("Note: there are no other sounds, so no scene has one")
        settings = possible(settings, sounds)
        made = make_clips(settings, sounds, scenes, threads)
        for _, (audio, events, fold) in zip(progress(range(settings.total), "clips"), made, strict=True):
            clip_rows.append((audio.name, audio, duration))
            folds.append(fold)
            label_rows += _label_rows(settings.split, audio.name, events)
    write_labels(labels, label_table(label_rows))
    write_clips(clips, clip_table(clip_rows).assign(fold=folds))


def list_sounds(soundbank: str, index: list[Path], clips: Path, labels: Path) -> None:
    """Lists all the sounds that training may mix, as clips with tags. A background has none."""
    root, sounds = locate(soundbank), [sound for sound in read_index(*index) if not sound.held_out]
    tags = ((each.path, None, None, "" if each.role == BACKGROUND else each.label) for each in sounds)
    write_labels(labels, label_table(tags))
    table = clip_table((each.path, each.file(root), each.duration) for each in sounds)
    write_clips(clips, table.assign(fold=[each.fold for each in sounds]))
