"""Makes the clips of one split: a JAMS file each, and the audio rendered from it."""

from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from numpy.random import PCG64, RandomState

from mrsed.core.audio import write_audio
from mrsed.core.digests import digest
from mrsed.core.events import BARE_SCENE, STRANGER_SCENE
from mrsed.corpora.settings import SPLITS
from mrsed.corpora.synthesis.composer import Composer
from mrsed.corpora.synthesis.cooccurrence import CooccurrenceSampler
from mrsed.corpora.synthesis.layout import BACKGROUND, FOREGROUND, OTHERS
from mrsed.corpora.synthesis.others import soundbank_of
from mrsed.corpora.synthesis.placement import Placement
from mrsed.corpora.synthesis.render import Renderer
from mrsed.corpora.synthesis.scene_labels import SceneLabel, desed_labels, placed_labels
from mrsed.corpora.synthesis.settings import SplitSettings, UniformScenes, locate
from mrsed.corpora.synthesis.soundbank import Sound, by_class, by_kind, others, pools
from mrsed.corpora.synthesis.uniform import UniformSampler

_CLIPS_A_TASK = 50


class Clip(NamedTuple):
    audio: Path
    labels: list[SceneLabel]
    fold: int


def possible(settings: SplitSettings, sounds: list[Sound]) -> SplitSettings:
    """The settings without the kinds of scene that the split has no sounds for."""
    roles = {sound.role for pool in pools(sounds, settings.split).values() for sound in pool}
    needs = {"clips": FOREGROUND, "strangers": OTHERS, "bare": BACKGROUND}
    return settings.model_copy(update={count: 0 for count, role in needs.items() if role not in roles})


class _ClipMaker:
    def __init__(self, settings: SplitSettings, sounds: list[Sound], folder: Path) -> None:
        soundbank, scenes, seconds = locate(settings.soundbank), settings.scenes, settings.clip_seconds
        by_fold = pools(sounds, settings.split)
        used = list(chain(*by_fold.values()))
        self._settings, self._folder = settings, folder
        self._composer = Composer(settings, soundbank, used)
        self._renderer = Renderer([soundbank, *set(map(soundbank_of, others(used)))], settings.sample_rate)
        # Other sounds are placed uniformly, however the events are.
        uniform = scenes if scenes.kind == "uniform" else UniformScenes()
        self._uniform = {fold: UniformSampler(uniform, pool, seconds) for fold, pool in by_fold.items()}
        self._samplers: list[tuple[int, UniformSampler | CooccurrenceSampler]] = [
            (
                fold,
                self._uniform[fold]
                if scenes.kind == "uniform"
                else CooccurrenceSampler(scenes, pool, seconds),
            )
            for fold, pool in by_fold.items()
            if by_class(pool)
        ]
        self._kinds = by_kind(sorted(others(used), key=lambda sound: digest(Path(sound.path).name)))
        self._labels = placed_labels if scenes.kind == "uniform" else desed_labels

    def _random(self, *key: int) -> RandomState:
        # Unlike Generator, RandomState promises the same draws in every version of NumPy.
        return RandomState(PCG64([self._settings.seed, SPLITS.index(self._settings.split), *key]))

    def _with_events(self, number: int) -> Clip:
        random, (fold, sampler) = self._random(number), self._samplers[number % len(self._samplers)]
        background, events = sampler.background(random), sampler.events(random)
        events += self._uniform[fold].others(self._settings.scenes.others, random)
        return self._write(f"{self._settings.split}_{number:05}", fold, background, events, random)

    def _with_a_stranger(self, number: int) -> Clip:
        """The kinds take turns, as do the sounds of each, so that few scenes cover them evenly."""
        turn, kind = divmod(number, len(self._kinds))
        sound = self._kinds[kind][turn % len(self._kinds[kind])]
        random, sampler = self._random(number, 1), self._uniform[sound.fold]
        background, stranger = sampler.background(random), sampler.place(sound, random)
        return self._write(f"{STRANGER_SCENE}{number:05}", sound.fold, background, [stranger], random)

    def _bare(self, number: int) -> Clip:
        random, fold = self._random(number, 2), list(self._uniform)[number % len(self._uniform)]
        return self._write(
            f"{BARE_SCENE}{number:05}", fold, self._uniform[fold].background(random), [], random
        )

    def _write(
        self, name: str, fold: int, background: Placement, events: list[Placement], random: RandomState
    ) -> Clip:
        jams, audio = self._folder / f"{name}.jams", self._folder / f"{name}.wav"
        self._composer.write(jams, background, events, random)
        # Integers, since a WAV file of floats records when it was written.
        write_audio(audio, self._renderer.render(jams), self._settings.sample_rate, "PCM_24")
        return Clip(audio, self._labels(jams), fold)

    def make(self, number: int) -> Clip:
        """The scenes with events come first, then the stranger scenes, and then the bare ones."""
        clips, strangers = self._settings.clips, self._settings.strangers
        if number < clips:
            return self._with_events(number)
        if number < clips + strangers:
            return self._with_a_stranger(number - clips)
        return self._bare(number - clips - strangers)


_maker_of_worker: _ClipMaker


def _start_worker(maker: _ClipMaker) -> None:
    global _maker_of_worker
    _maker_of_worker = maker


def _make_in_worker(number: int) -> Clip:
    return _maker_of_worker.make(number)


def make_clips(
    settings: SplitSettings, sounds: list[Sound], folder: Path, workers: int = 1
) -> Iterator[Clip]:
    """Makes all the scenes of a split. Each has a seed of its own, so `workers` changes none."""
    maker = _ClipMaker(settings, sounds, folder)
    if workers == 1:
        yield from map(maker.make, range(settings.total))
    else:
        with ProcessPoolExecutor(workers, initializer=_start_worker, initargs=(maker,)) as pool:
            yield from pool.map(_make_in_worker, range(settings.total), chunksize=_CLIPS_A_TASK)
