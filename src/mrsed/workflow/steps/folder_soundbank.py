"""Makes a soundbank of the isolated sounds and backgrounds in a user's folder."""

from pathlib import Path

from mrsed.corpora.folder.settings import SurveySettings
from mrsed.corpora.folder.soundbank import write_soundbank
from mrsed.corpora.folder.survey import survey_folder
from mrsed.corpora.settings import CorpusSettings
from mrsed.corpora.synthesis.soundbank import write_index
from mrsed.errors import InputError
from mrsed.workflow.steps.run import run


def main(settings: SurveySettings, audio: CorpusSettings, soundbank: Path, index: Path) -> None:
    if not (sounds := write_soundbank(survey_folder(settings), audio, soundbank)):
        raise InputError(f"{settings.path}: has no isolated sounds to mix: set the recipe's batch.mixed to 0")
    write_index(index, sounds)


if __name__ == "__main__":
    run(main)
