"""A user's folder becomes a corpus."""

import logging
from collections import defaultdict
from pathlib import Path

import pandas as pd

from mrsed.core.events import label_table, read_labels, write_labels
from mrsed.core.files import write_json
from mrsed.core.manifest import clip_table, read_clips, write_clips
from mrsed.corpora.checks import within_audio
from mrsed.corpora.folder.audio_files import checked_durations, seconds_of, write_parts
from mrsed.corpora.folder.settings import SurveySettings
from mrsed.corpora.folder.soundbank import write_soundbank
from mrsed.corpora.folder.survey import survey_folder
from mrsed.corpora.settings import CorpusSettings, Split
from mrsed.corpora.synthesis.soundbank import write_index
from mrsed.errors import InputError

log = logging.getLogger(__name__)


def folder_classes(settings: SurveySettings, classes: Path) -> None:
    """Lists the classes of a user's folder, and logs what was guessed or skipped there."""
    survey = survey_folder(settings)
    for note in survey.notes:
        log.info("Note: %s", note)
    write_json(classes, survey.classes)


def folder_soundbank(
    settings: SurveySettings, splits: list[Split], audio: CorpusSettings, soundbank: Path, index: Path
) -> None:
    """Makes a soundbank of the isolated sounds and backgrounds that these splits of a user's folder mix."""
    if not (sounds := write_soundbank(survey_folder(settings), splits, audio, soundbank)):
        raise InputError(f"{settings.path}: has no isolated sounds to mix: set the recipe's batch.mixed to 0")
    write_index(index, sounds)


def folder_clips(
    settings: SurveySettings, split: Split, scenes: list[Path], parts: Path, clips: Path
) -> None:
    """Lists the audio of one split of a user's folder: its own recordings, then any scenes mixed for it."""
    survey = survey_folder(settings)
    recordings = survey.of_split(split)
    durations, rows = checked_durations(survey.root, recordings), []
    cuts: dict[Path, dict[Path, tuple[float, float]]] = defaultdict(dict)
    for number, recording in enumerate(recordings):
        path, seconds = survey.root / recording.file, seconds_of(recording, durations)
        if recording.part:
            source, path = path, parts / f"{number}.wav"
            cuts[source][path] = (recording.part[0], seconds)
        rows.append((recording.name, path, seconds))
    parts.mkdir(parents=True, exist_ok=True)
    for source, targets in cuts.items():
        write_parts(source, targets)
    own = clip_table(rows).assign(fold=[recording.fold for recording in recordings])
    # A scene goes by its whole path, which none of the user's files has as a name.
    mixed = (table.assign(filename=table["path"]) for table in map(read_clips, scenes))
    write_clips(clips, pd.concat([own, *mixed]).astype({"fold": int}))


def folder_labels(
    settings: SurveySettings, split: Split, clips: Path, scenes: list[Path], labels: Path
) -> None:
    """Writes the labels of one split of a user's folder, with those of any scenes mixed for it."""
    survey, seconds = survey_folder(settings), read_clips(clips).set_index("filename")["duration"].to_dict()
    classes = survey.classes
    rows = (row for each in survey.of_split(split) for row in each.label_rows(split, classes))
    tables = [within_audio(label_table(rows), seconds)]
    for path in scenes:
        mixed = read_labels(path)
        tables.append(mixed.assign(filename=f"{path.parent}/scenes/" + mixed["filename"]))
    write_labels(labels, pd.concat(tables))
