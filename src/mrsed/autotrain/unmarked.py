"""Finds sounds like the labelled events where the labels say that there are none, with no training.

A few labelled events of each class are slid along the spectrogram. Whatever matches them about as well as
they match one another is a lookalike.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool1d, conv1d, max_pool1d, normalize, pad

from mrsed.autotrain.findings import Findings
from mrsed.core.audio import read_excerpt
from mrsed.core.events import UNSURE, unsure
from mrsed.corpora.folder.recording import Kind, Recording
from mrsed.errors import InputError
from mrsed.features.mel import MelSpectrogram
from mrsed.features.settings import FrontEnd
from mrsed.labels.combined import REVIEWED

_EXAMPLES = 16  # of each class
_INSIDE, _AROUND = 8, 2  # frames of a pattern within a typical event, and on each side of it
_FRAMES = _INSIDE + 2 * _AROUND
_MOST_HOPS_A_FRAME = 16  # of a longer event, only the beginning is compared
_COMPRESSION = 0.3  # of magnitudes; decibels would weigh empty bands as much as the sound
_LEAST_LIKENESS = 0.7  # a correlation, which birdsong's syllables reach and household sounds do not
_LIKENESS_OF_A_LONE_EVENT, _SLACK = 0.8, 0.03
_EARLY_SHARE, _EARLY_BY_CHANCE = 0.25, 1e-3
_FEWEST_LOOKALIKES, _EVENTS_FOR_A_FAIR_SAMPLE = 10, 100
_EXCERPT_HOPS, _MOST_EXCERPTS = 2500, 200


class Lookalikes(NamedTuple):
    label: str
    labelled: int  # events in all the recordings that could have been searched
    share: float  # of their length that was
    places: list[tuple[str, float]]  # a file and an onset, the most alike first

    @property
    def outnumber_the_labels(self) -> bool:
        return len(self.places) >= max(_FEWEST_LOOKALIKES, self.share * self.labelled)


class _Spectrograms:
    def __init__(self, root: Path, front_end: FrontEnd) -> None:
        self._root, self._mel, self._front_end = root, MelSpectrogram(front_end), front_end
        self.hop_seconds = front_end.hop / front_end.sample_rate

    def read(self, recording: Recording, start: float, seconds: float) -> Tensor:
        """The mel magnitudes of an excerpt, as (bands, hops)."""
        path, rate = self._root / recording.file, self._front_end.sample_rate
        samples = read_excerpt(path, recording.start + start, seconds, rate)
        return self._mel.magnitudes(np.pad(samples, (0, max(0, self._front_end.fft - len(samples))))).T


class _Patterns:
    """The shapes of a few events of one class. The mean of each band and each frame is taken out."""

    def __init__(
        self, label: str, seconds: float, recordings: Sequence[Recording], audio: _Spectrograms
    ) -> None:
        self._label = label
        self._hops = min(max(1, round(seconds / _INSIDE / audio.hop_seconds)), _MOST_HOPS_A_FRAME)
        self._frame_seconds = self._hops * audio.hop_seconds
        events = [(each, event.onset) for each in recordings for event in each.events if event.label == label]
        self.labelled = len(events)
        # Each has room to slide, since people do not mark onsets exactly.
        lead, length = 2 * _AROUND * self._frame_seconds, (_FRAMES + 2 * _AROUND) * self._frame_seconds
        examples = [
            self._picture(audio.read(each, max(0, onset - lead), length))
            for each, onset in events[:: math.ceil(len(events) / _EXAMPLES)]
        ]
        patterns = torch.stack([each[:, _AROUND : _AROUND + _FRAMES] for each in examples])
        patterns -= patterns.mean(dim=2, keepdim=True)
        self._patterns = normalize(patterns.flatten(1)).view_as(patterns)
        among = torch.stack([self._likeness(each).amax(dim=1) for each in examples]).fill_diagonal_(0)
        self.likeness = float(among.amax(dim=1).quantile(0.5)) if examples[1:] else _LIKENESS_OF_A_LONE_EVENT

    def _picture(self, magnitudes: Tensor) -> Tensor:
        picture: Tensor = avg_pool1d(magnitudes, self._hops, ceil_mode=True) ** _COMPRESSION
        missing = max(0, _FRAMES + _AROUND - picture.shape[1])
        return pad(picture - picture.mean(dim=0), (0, missing), "replicate")

    def _likeness(self, picture: Tensor) -> Tensor:
        """The correlation of each pattern with each place in the picture, as (patterns, places)."""
        energy = avg_pool1d(picture.square().sum(dim=0, keepdim=True), _FRAMES, 1)[0]
        variance = energy - avg_pool1d(picture, _FRAMES, 1).square().sum(dim=0)
        # The floor keeps the rounding errors of a steady sound from passing for a match.
        return conv1d(picture, self._patterns) / (_FRAMES * variance.maximum(1e-4 * energy + 1e-20)).sqrt()

    def unmarked(self, recording: Recording, start: float, magnitudes: Tensor) -> list[tuple[float, float]]:
        """The likeness and onset of each match that lies clear of all events and unsure spans."""
        likeness = self._likeness(self._picture(magnitudes)).amax(dim=0)
        is_peak = likeness == max_pool1d(likeness[None], 2 * _INSIDE - 1, 1, _INSIDE - 1)[0]
        places = torch.where(is_peak & (likeness >= self.likeness - _SLACK))[0].numpy()
        onsets, length = start + (places + _AROUND) * self._frame_seconds, _INSIDE * self._frame_seconds
        unknown = (each for each in recording.unsure if each.label in (UNSURE, unsure(self._label)))
        marked = np.array([each[:2] for each in (*recording.events, *unknown)]).reshape(-1, 2, 1)
        is_clear = ~((marked[:, 0] < onsets + length) & (marked[:, 1] > onsets - length / 4)).any(axis=0)
        return list(zip(likeness[places[is_clear]].tolist(), onsets[is_clear].tolist(), strict=True))


def _marked_only_at_first(recordings: Sequence[Recording], durations: Mapping[str, float]) -> Counter[str]:
    """Each class's events in the files whose labels stop too early for chance, as when somebody gives up."""
    events = defaultdict(list)
    for each in recordings:
        for _, offset, label in each.events:
            events[each.file].append(((each.start + offset) / durations[each.file], label))
    return Counter(
        label
        for own in events.values()
        if max(own)[0] < min(_EARLY_SHARE, _EARLY_BY_CHANCE ** (1 / len(own)))
        for _, label in own
    )


def find_lookalikes(findings: Findings, front_end: FrontEnd) -> list[Lookalikes]:
    """Searches a fixed sample of the files that have events.

    Faint or varied events match other sounds too, so their classes count only if the labels also stop early.
    A file that is marked `[reviewed]`, or that is given as holding no class, is taken at its word.
    """
    timed = [each for each in findings.survey.without_test().of_kind(Kind.TIMED) if not each.is_reviewed]
    if not (files := {each.file for each in timed if each.events}):
        return []
    recordings = [each for each in timed if each.file in files]
    audio = _Spectrograms(findings.survey.root, front_end)
    early, classes = _marked_only_at_first(recordings, findings.durations), {}
    for name in sorted({event.label for each in recordings for event in each.events}):
        patterns = _Patterns(name, findings.typical_seconds[name], recordings, audio)
        if patterns.likeness >= _LEAST_LIKENESS or 2 * early[name] > patterns.labelled:
            classes[name] = patterns
    length, total = _EXCERPT_HOPS * audio.hop_seconds, sum(findings.lengths(recordings))
    excerpts = [
        (each, start, min(length, findings.seconds[each.name] - start))
        for each in recordings
        for start in np.arange(0, findings.seconds[each.name], length).tolist()
    ]
    shares, found = dict.fromkeys(classes, 0.0), defaultdict(list)
    for number in np.random.default_rng(0).permutation(len(excerpts))[:_MOST_EXCERPTS]:
        wanted = [
            name for name in classes if shares[name] * classes[name].labelled < _EVENTS_FOR_A_FAIR_SAMPLE
        ]
        if not wanted:
            break
        recording, start, seconds = excerpts[number]
        magnitudes = audio.read(recording, start, seconds)
        for name in wanted:
            shares[name] += seconds / total
            for likeness, onset in classes[name].unmarked(recording, start, magnitudes):
                found[name].append((likeness, recording.file, recording.start + onset))
    return [
        Lookalikes(
            name, each.labelled, shares[name], [place[1:] for place in sorted(found[name], reverse=True)]
        )
        for name, each in classes.items()
    ]


def require_marked(findings: Findings, front_end: FrontEnd) -> None:
    """Refuse labels that would teach most of a class's events as its absence."""
    if faults := "".join(
        f"  {each.label}: {each.labelled} labelled, and about {len(each.places) / each.share:.0f} more that "
        f"sound alike, as at {', '.join(f'{onset:.2f} s of {file}' for file, onset in each.places[:3])}\n"
        for each in find_lookalikes(findings, front_end)
        if each.outnumber_the_labels
    ):
        raise InputError(
            f"{findings.survey.root}: many events seem to have no label, and would be learnt as sounds to "
            f"ignore:\n{faults}Add a label named {REVIEWED} over each stretch in which you have marked every "
            "event. The rest of that recording is then left out. If a recording's labels are complete, let "
            f"{REVIEWED} cover all of it."
        )
