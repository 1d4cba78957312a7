"""What a folder holds and where each recording goes. No audio is decoded, so planning can afford it."""

from dataclasses import dataclass
from pathlib import Path

from mrsed.corpora.folder.holdout import hold_out, in_folds, in_parts_if_too_few, others_like, with_sources
from mrsed.corpora.folder.layout import classes_of, find_recordings
from mrsed.corpora.folder.recording import Kind, Recording, Side
from mrsed.corpora.folder.settings import SurveySettings
from mrsed.corpora.settings import Split
from mrsed.corpora.synthesis.settings import locate
from mrsed.errors import some


@dataclass(frozen=True)
class Survey:
    root: Path
    recordings: list[Recording]
    notes: list[str]  # what was guessed or skipped

    @property
    def classes(self) -> list[str]:
        return sorted(classes_of(self.recordings))

    @property
    def folds(self) -> list[int]:
        return sorted({each.fold for each in self.recordings} - {0})

    def without_test(self) -> "Survey":
        return Survey(self.root, [each for each in self.recordings if each.side != Side.TEST], self.notes)

    def of_kind(self, *kinds: Kind) -> list[Recording]:
        return [recording for recording in self.recordings if recording.kind in kinds]

    def others(self) -> list[Recording]:
        return [recording for recording in self.recordings if recording.is_other]

    def of_split(self, split: Split) -> list[Recording]:
        return [recording for recording in self.recordings if recording.is_in(split)]

    def ingredients(self, *splits: Split) -> list[Recording]:
        """The sounds, backgrounds and other sounds that the scenes of these splits are mixed from."""
        return [
            each
            for each in self.of_kind(Kind.SOUND, Kind.BACKGROUND, Kind.OTHER)
            if ("strong" in splits and each.side == Side.TRAINING)
            or ("validation" in splits and each.is_held_out)
            or ("evaluation" in splits and each.side == Side.TEST)
        ]

    def has_scenes(self, split: Split) -> bool:
        return any(each.kind != Kind.BACKGROUND for each in self.ingredients(split))

    def folds_without_backgrounds(self, split: Split) -> set[int]:
        """The folds whose scenes need generated noise. For training, all folds count as one, fold 0."""
        sounds, backgrounds = (
            {each.fold * (split != "strong") for each in self.ingredients(split) if each.kind in kinds}
            for kinds in ([Kind.SOUND, Kind.OTHER], [Kind.BACKGROUND])
        )
        return sounds - backgrounds

    def caveats(self) -> list[str]:
        """What a reader of the scores must know."""
        caveats = []
        if cut := some(
            recording.file for recording in self.recordings if recording.part and recording.is_held_out
        ):
            caveats.append(
                f"with too few recordings to hold one out, stretches of {cut} are held out instead, "
                "so expect lower scores on new recordings"
            )
        if self.folds_without_backgrounds("strong"):
            caveats.append(
                "there are no backgrounds, so the sounds are mixed with generated noise. For fewer false "
                "alarms, put recordings of the place without those sounds in background/"
            )
        elif self.folds_without_backgrounds("validation") or self.folds_without_backgrounds("evaluation"):
            caveats.append("with too few backgrounds to hold out, some sounds are scored in generated noise")
        return caveats


def survey_folder(settings: SurveySettings) -> Survey:
    """Reads a folder and holds some of it out, unless it has a validation set of its own."""
    root, notes = locate(settings.path), list[str]()
    recordings, indexes = find_recordings(root, notes)
    training = with_sources(root, recordings, indexes, notes)
    given = [each for each in recordings if each.side != Side.TRAINING]
    if any(each.side == Side.VALIDATION and each.classes for each in given):
        notes.append("the folder has its own validation set, so nothing else is held out")
    elif settings.folds or settings.validation_share:
        others = [each for each in training if each.is_other]
        training = in_parts_if_too_few(root, [each for each in training if not each.is_other])
        if settings.folds:
            training = in_folds(training, settings.folds, settings.seed)
        else:
            training = hold_out(training, settings.validation_share, settings.seed)
        training += others_like(training, others, settings.validation_share, settings.seed)
    return Survey(root, training + given, notes)
