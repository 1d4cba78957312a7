"""A surveyed folder with its audio checked, and each class measured on all but the test."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import numpy as np

from mrsed.autotrain.spectra import Example, Spectrum, class_spectrum
from mrsed.core.audio import read_excerpt, read_header
from mrsed.core.events import label_table
from mrsed.corpora.checks import within_audio
from mrsed.corpora.folder.audio_files import checked_durations, seconds_of
from mrsed.corpora.folder.recording import Kind, Recording, Side
from mrsed.corpora.folder.survey import Survey
from mrsed.corpora.synthesis.trimming import sounding_span

_SOUNDS_MEASURED = 25  # of each class
_LONGEST_MEASURED_SECONDS = 60
_INSTANT_SECONDS = 0.15  # what an onset with no offset counts as, unless they come quicker


@dataclass(frozen=True)
class Findings:
    survey: Survey
    durations: dict[str, float]  # by file
    seconds: dict[str, float]  # by the recording's name
    typical_seconds: dict[str, float]  # the median event, of the classes that have more than tags
    spectra: dict[str, Spectrum]

    def lengths(self, recordings: list[Recording]) -> list[float]:
        return [self.seconds[recording.name] for recording in recordings]

    def annotated_seconds(self, recordings: list[Recording]) -> float:
        labelled = (each for each in recordings if each.kind != Kind.UNLABELLED)
        return sum(each.annotated_seconds(self.seconds[each.name]) for each in labelled)


def _trimmed(path: Path, seconds: float) -> Example:
    """Finds an isolated sound in its file. The noise that is trimmed away counts as its surroundings."""
    rate = read_header(path).sample_rate
    samples = read_excerpt(path, 0, min(seconds, _LONGEST_MEASURED_SECONDS), rate)
    span = sounding_span(samples, rate)
    return Example(
        path, span.start / rate, span.stop / rate, is_timed=2 * (span.stop - span.start) < len(samples)
    )


def _typical(lengths: list[float], intervals: list[float]) -> float:
    """The median length of an event. For onsets alone, the interval that nine in ten of them keep."""
    if lasting := [each for each in lengths if each]:
        return median(lasting)
    return min(_INSTANT_SECONDS, float(np.quantile(intervals or [_INSTANT_SECONDS], 0.1)))


def examine(survey: Survey) -> Findings:
    durations = checked_durations(survey.root, survey.recordings)
    seconds = {recording.name: seconds_of(recording, durations) for recording in survey.recordings}
    # Only to refuse impossible times before any work, in a test's labels too.
    within_audio(
        label_table((each.name, *event) for each in survey.recordings for event in each.events), seconds
    )
    examples: dict[str, list[Example]] = defaultdict(list)
    lengths: dict[str, list[float]] = defaultdict(list)
    intervals: dict[str, list[float]] = defaultdict(list)
    sounds: dict[str, list[Recording]] = defaultdict(list)
    for recording in survey.recordings:
        if recording.side == Side.TEST:
            continue
        path, start = survey.root / recording.file, recording.start
        latest: dict[str, float] = {}
        for onset, stated_offset, name in sorted(recording.events):
            offset = min(stated_offset, seconds[recording.name])
            examples[name].append(Example(path, start + onset, start + offset, is_timed=True))
            lengths[name].append(offset - onset)
            if onset > latest.get(name, onset):
                intervals[name].append(onset - latest[name])
            latest[name] = onset
        for name in recording.tags:
            if recording.kind == Kind.SOUND:
                sounds[name].append(recording)
            else:
                examples[name].append(Example(path, 0, seconds[recording.name], is_timed=False))
    for name, each in sounds.items():
        for sound in each[:: (stride := -(-len(each) // _SOUNDS_MEASURED))]:
            example = _trimmed(survey.root / sound.file, seconds[sound.name])
            examples[name] += [example] * stride
            lengths[name] += [example.offset - example.onset] * stride
    return Findings(
        survey,
        durations,
        seconds,
        {name: _typical(each, intervals[name]) for name, each in lengths.items()},
        {name: class_spectrum(each) for name, each in examples.items()},
    )
