"""A surveyed folder with its audio checked and each class measured."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import median

from mrsed.autotrain.spectra import Example, Spectrum, class_spectrum
from mrsed.corpora.folder.audio_files import checked_durations, seconds_of
from mrsed.corpora.folder.recording import Kind, Recording
from mrsed.corpora.folder.survey import Survey


@dataclass(frozen=True)
class Findings:
    survey: Survey
    seconds: dict[str, float]  # by the recording's name
    typical_seconds: dict[str, float]  # the median event, of the classes that have more than tags
    spectra: dict[str, Spectrum]

    def lengths(self, recordings: list[Recording]) -> list[float]:
        return [self.seconds[recording.name] for recording in recordings]


def examine(survey: Survey) -> Findings:
    durations = checked_durations(survey.root, survey.recordings)
    seconds = {recording.name: seconds_of(recording, durations) for recording in survey.recordings}
    examples: dict[str, list[Example]] = defaultdict(list)
    lengths: dict[str, list[float]] = defaultdict(list)
    for recording in survey.recordings:
        path, start = survey.root / recording.file, recording.part[0] if recording.part else 0
        for onset, offset, name in recording.events_within(seconds[recording.name]):
            if offset > onset:
                examples[name].append(Example(path, start + onset, start + offset, is_timed=True))
                lengths[name].append(offset - onset)
        for name in recording.classes if recording.kind != Kind.TIMED else ():
            examples[name].append(Example(path, 0, seconds[recording.name], is_timed=False))
            if recording.kind == Kind.SOUND:
                lengths[name].append(seconds[recording.name])
    return Findings(
        survey,
        seconds,
        {name: median(each) for name, each in lengths.items()},
        {name: class_spectrum(each) for name, each in examples.items()},
    )
