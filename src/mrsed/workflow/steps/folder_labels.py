"""Writes the labels of one split of a user's folder, with those of any scenes mixed for it."""

from pathlib import Path

import pandas as pd

from mrsed.core.events import label_table, read_labels, write_labels
from mrsed.core.manifest import read_clips
from mrsed.corpora.folder.recording import Recording
from mrsed.corpora.folder.settings import SurveySettings
from mrsed.corpora.folder.survey import survey_folder
from mrsed.corpora.settings import Split
from mrsed.labels.delimited import Row
from mrsed.workflow.steps.run import run


def _rows(recording: Recording, seconds: float) -> list[Row]:
    if recording.events:
        return [(recording.name, *event) for event in recording.events_within(seconds)]
    return [(recording.name, None, None, tag) for tag in sorted(recording.classes) or [""]]


def main(settings: SurveySettings, split: Split, clips: Path, scenes: list[Path], labels: Path) -> None:
    seconds = read_clips(clips).set_index("filename")["duration"].to_dict()
    recordings = survey_folder(settings).of_split(split)
    tables = [label_table(row for each in recordings for row in _rows(each, seconds[each.name]))]
    for path in scenes:
        mixed = read_labels(path)
        tables.append(mixed.assign(filename=f"{path.parent}/scenes/" + mixed["filename"]))
    write_labels(labels, pd.concat(tables))


if __name__ == "__main__":
    run(main)
