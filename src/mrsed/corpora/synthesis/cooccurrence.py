"""Scenes by DESED's recipe of March 2020: a leading event, and others that tend to come with it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Self

import numpy as np
from numpy.random import RandomState
from pydantic import BaseModel, Field, TypeAdapter, model_validator

from mrsed.core.settings import naming
from mrsed.corpora.polyphony import polyphony
from mrsed.corpora.synthesis.placement import Placement, cut_at_end, latest_onset, pick
from mrsed.corpora.synthesis.scene_labels import SHORTEST_EVENT_MS, class_of
from mrsed.corpora.synthesis.settings import CooccurrenceScenes, locate
from mrsed.corpora.synthesis.soundbank import Sound, backgrounds, by_class
from mrsed.errors import InputError, refuse
from mrsed.labels.sheet import read_text

SHORTEST_EVENT_SECONDS = SHORTEST_EVENT_MS / 1000
Weight = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class _Companions(BaseModel):
    max_events: Annotated[int, Field(ge=1, le=1_000)]  # the leading one included
    classes: list[str]
    probas: list[Weight]

    @model_validator(mode="after")
    def _can_be_drawn(self) -> Self:
        if len(self.classes) != len(self.probas) or (self.max_events > 1 and not any(self.probas)):
            raise ValueError("probas needs one number for each of classes, and one above 0")
        return self


class _Lead(BaseModel):
    proba: Weight
    companions: _Companions = Field(alias="co-occurences")  # DESED's spelling


def _read_leads(path: Path) -> dict[str, _Lead]:
    text = read_text(path)
    with naming(str(path)):
        leads = TypeAdapter(dict[str, _Lead]).validate_json(text)
    if not any(lead.proba for lead in leads.values()):
        raise InputError(f"{path}: no folder has a proba above 0")
    return leads


def _weighted(names: Sequence[str], weights: Sequence[float], random: RandomState) -> str:
    return names[random.choice(len(names), p=np.divide(weights, sum(weights)))]


def place(sound: Sound, clip_seconds: float, random: RandomState) -> Placement:
    """Put the start or end that a recording lacks outside the clip."""
    marks = sound.folder.removeprefix(sound.label)
    if "_nOn" in marks:
        played = clip_seconds if "_nOff" in marks else SHORTEST_EVENT_SECONDS
        return cut_at_end(sound, 0.0, clip_seconds, random.uniform(0, max(0, sound.duration - played)))
    latest = latest_onset(clip_seconds, SHORTEST_EVENT_SECONDS)
    earliest = max(0, clip_seconds - sound.duration) if "_nOff" in marks else 0
    return cut_at_end(sound, random.uniform(earliest, max(earliest, latest)), clip_seconds)


class CooccurrenceSampler:
    def __init__(self, scenes: CooccurrenceScenes, sounds: list[Sound], clip_seconds: float) -> None:
        path = locate(scenes.occurrences)
        self._leads = _read_leads(path)
        self._max_polyphony = scenes.max_polyphony
        self._backgrounds = backgrounds(sounds)
        self._seconds = clip_seconds
        classes = by_class(sounds)
        named = {*self._leads, *(name for lead in self._leads.values() for name in lead.companions.classes)}
        refuse(
            f"{path} names classes that the soundbank lacks",
            sorted(name for name in named if class_of(name) not in classes),
        )
        self._folders: dict[str, list[Sound]] = {}
        for name in named:
            of_class = classes[class_of(name)]
            # Holding recordings out can leave a side without one of a class's folders.
            self._folders[name] = [sound for sound in of_class if sound.folder == name] or of_class

    def background(self, random: RandomState) -> Placement:
        sound = pick(self._backgrounds, random)
        start = min(random.uniform(0, sound.duration), max(0, sound.duration - self._seconds))
        return Placement(sound, 0.0, self._seconds, start)

    def events(self, random: RandomState) -> list[Placement]:
        """DESED deletes a crowded scene. Drawing again gives the same distribution and an exact count."""
        while polyphony(events := self._unfiltered(random)) > self._max_polyphony:
            pass
        return events

    def _unfiltered(self, random: RandomState) -> list[Placement]:
        leading = _weighted(list(self._leads), [lead.proba for lead in self._leads.values()], random)
        companions = self._leads[leading].companions
        count = random.randint(companions.max_events)
        folders = [leading, *(_weighted(companions.classes, companions.probas, random) for _ in range(count))]
        return [place(pick(self._folders[folder], random), self._seconds, random) for folder in folders]
