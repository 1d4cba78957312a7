"""What a folder holds and where each recording goes. It decodes no audio, so planning can ask."""

from dataclasses import dataclass
from pathlib import Path

from mrsed.corpora.folder.holdout import hold_out, in_parts_if_too_few, with_sources
from mrsed.corpora.folder.layout import find_recordings
from mrsed.corpora.folder.recording import Kind, Recording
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
        return sorted({name for recording in self.recordings for name in recording.classes})

    @property
    def ingredients(self) -> list[Recording]:
        """What scenes are mixed from."""
        return self.of_kind(Kind.SOUND, Kind.BACKGROUND)

    def of_kind(self, *kinds: Kind) -> list[Recording]:
        return [recording for recording in self.recordings if recording.kind in kinds]

    def of_split(self, split: Split) -> list[Recording]:
        return [recording for recording in self.recordings if recording.split == split]

    def has_scenes(self, split: Split) -> bool:
        """Whether the split gets clips mixed from isolated sounds."""
        return any(
            split == ("validation" if sound.held_out else "strong") for sound in self.of_kind(Kind.SOUND)
        )

    def lacks_backgrounds(self, split: Split) -> bool:
        sides = {background.held_out for background in self.of_kind(Kind.BACKGROUND)}
        return self.has_scenes(split) and (split == "validation") not in sides

    def caveats(self) -> list[str]:
        """What a reader of the scores must know."""
        caveats = []
        if cut := some(recording.file for recording in self.recordings if recording.part):
            caveats.append(
                f"with too few recordings to hold one out, stretches of {cut} are held out instead, "
                "so expect lower scores on new recordings"
            )
        if self.lacks_backgrounds("strong"):
            caveats.append(
                "there are no backgrounds, so the sounds are mixed with generated noise. For fewer false "
                "alarms, put recordings of the place without those sounds in background/"
            )
        elif self.lacks_backgrounds("validation"):
            caveats.append("no background can be held out, so held-out sounds are mixed with generated noise")
        return caveats


def survey_folder(settings: SurveySettings) -> Survey:
    root, notes = locate(settings.path), list[str]()
    recordings = find_recordings(root, notes)
    if settings.validation_share:
        recordings = in_parts_if_too_few(root, with_sources(root, recordings, notes))
        recordings = hold_out(recordings, settings.validation_share, settings.seed)
    return Survey(root, recordings, notes)
