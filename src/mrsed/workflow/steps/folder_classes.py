"""Lists the classes of a user's folder, and logs what was guessed or skipped there."""

from pathlib import Path

from mrsed.core.files import write_json
from mrsed.corpora.folder.settings import SurveySettings
from mrsed.corpora.folder.survey import survey_folder
from mrsed.workflow.steps.run import log, run


def main(settings: SurveySettings, classes: Path) -> None:
    survey = survey_folder(settings)
    for note in survey.notes:
        log.info("Note: %s", note)
    write_json(classes, survey.classes)


if __name__ == "__main__":
    run(main)
