"""Lists the audio of one split of a user's folder: its own recordings, then any scenes mixed for it."""

from pathlib import Path

from mrsed.core.manifest import clip_table, read_clips, write_clips
from mrsed.corpora.folder.audio_files import checked_durations, seconds_of, write_part
from mrsed.corpora.folder.settings import SurveySettings
from mrsed.corpora.folder.survey import survey_folder
from mrsed.corpora.settings import Split
from mrsed.workflow.steps.run import run


def main(settings: SurveySettings, split: Split, scenes: list[Path], parts: Path, clips: Path) -> None:
    survey = survey_folder(settings)
    recordings = survey.of_split(split)
    durations, rows = checked_durations(survey.root, recordings), []
    parts.mkdir(parents=True, exist_ok=True)
    for number, recording in enumerate(recordings):
        path, seconds = survey.root / recording.file, seconds_of(recording, durations)
        if recording.part:
            write_part(path, recording.part[0], seconds, path := parts / f"{number}.wav")
        rows.append((recording.name, path, seconds))
    for mixed in map(read_clips, scenes):
        # A scene goes by its whole path, which none of the user's files has as a name.
        rows += zip(mixed["path"], mixed["path"], mixed["duration"], strict=True)
    write_clips(clips, clip_table(rows))


if __name__ == "__main__":
    run(main)
