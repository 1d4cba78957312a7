"""Scenes whose classes, files and onsets are all uniform."""

from numpy.random import RandomState

from mrsed.corpora.polyphony import fits
from mrsed.corpora.synthesis.placement import Placement, cut_at_end, latest_onset, pick
from mrsed.corpora.synthesis.settings import UniformScenes
from mrsed.corpora.synthesis.soundbank import Sound, backgrounds, by_class, by_kind


class UniformSampler:
    def __init__(self, scenes: UniformScenes, sounds: list[Sound], clip_seconds: float) -> None:
        self._scenes = scenes
        self._classes = list(by_class(sounds).values())
        self._kinds = by_kind(sounds)
        self._backgrounds = backgrounds(sounds)
        self._seconds = clip_seconds

    def background(self, random: RandomState) -> Placement:
        sound = pick(self._backgrounds, random)
        return Placement(sound, 0.0, self._seconds, random.uniform(0, max(0, sound.duration - self._seconds)))

    def place(self, sound: Sound, random: RandomState) -> Placement:
        latest = latest_onset(self._seconds, self._scenes.end_margin_seconds)
        return cut_at_end(sound, random.uniform(0, latest), self._seconds)

    def others(self, mean: float, random: RandomState) -> list[Placement]:
        """They may overlap anything. With a mean of 0, no random number is drawn."""
        count = random.poisson(mean) if mean and self._kinds else 0
        return [self.place(pick(pick(self._kinds, random), random), random) for _ in range(count)]

    def events(self, random: RandomState) -> list[Placement]:
        fewest, most = self._scenes.events
        placed: list[Placement] = []
        for _ in range(random.randint(fewest, most + 1)):
            event = self.place(pick(pick(self._classes, random), random), random)
            if fits(event, placed, self._scenes.class_gap_seconds, self._scenes.max_polyphony):
                placed.append(event)
        return placed
