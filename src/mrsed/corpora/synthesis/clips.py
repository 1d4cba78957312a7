"""Makes the clips of one split: a JAMS file each, and the audio rendered from it."""

from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from numpy.random import PCG64, RandomState

from mrsed.core.audio import write_audio
from mrsed.corpora.settings import SPLITS
from mrsed.corpora.synthesis.composer import Composer
from mrsed.corpora.synthesis.cooccurrence import CooccurrenceSampler
from mrsed.corpora.synthesis.render import Renderer
from mrsed.corpora.synthesis.scene_labels import SceneLabel, desed_labels, placed_labels
from mrsed.corpora.synthesis.settings import SplitSettings, locate
from mrsed.corpora.synthesis.soundbank import Sound, pools
from mrsed.corpora.synthesis.uniform import UniformSampler

_CLIPS_A_TASK = 50


class Clip(NamedTuple):
    audio: Path
    labels: list[SceneLabel]
    fold: int


def _sampler(settings: SplitSettings, sounds: list[Sound]) -> UniformSampler | CooccurrenceSampler:
    if settings.scenes.kind == "uniform":
        return UniformSampler(settings.scenes, sounds, settings.clip_seconds)
    return CooccurrenceSampler(settings.scenes, sounds, settings.clip_seconds)


class _ClipMaker:
    def __init__(self, settings: SplitSettings, sounds: list[Sound], folder: Path) -> None:
        soundbank = locate(settings.soundbank)
        by_fold = pools(sounds, settings.split)
        self._settings, self._folder = settings, folder
        self._composer = Composer(settings, soundbank, list(chain(*by_fold.values())))
        self._renderer = Renderer([soundbank], settings.sample_rate)
        self._samplers = [(fold, _sampler(settings, each)) for fold, each in by_fold.items()]
        self._labels = placed_labels if settings.scenes.kind == "uniform" else desed_labels

    def make(self, number: int) -> Clip:
        split, (fold, sampler) = self._settings.split, self._samplers[number % len(self._samplers)]
        # Unlike Generator, RandomState promises the same draws in every version of NumPy.
        random = RandomState(PCG64([self._settings.seed, SPLITS.index(split), number]))
        background, events = sampler.background(random), sampler.events(random)
        jams = self._folder / f"{split}_{number:05}.jams"
        self._composer.write(jams, background, events, random)
        audio = jams.with_suffix(".wav")
        # Integers, since a WAV file of floats records when it was written.
        write_audio(audio, self._renderer.render(jams), self._settings.sample_rate, "PCM_24")
        return Clip(audio, self._labels(jams), fold)


_maker_of_worker: _ClipMaker


def _start_worker(maker: _ClipMaker) -> None:
    global _maker_of_worker
    _maker_of_worker = maker


def _make_in_worker(number: int) -> Clip:
    return _maker_of_worker.make(number)


def make_clips(
    settings: SplitSettings, sounds: list[Sound], folder: Path, workers: int = 1
) -> Iterator[Clip]:
    """Each clip has a seed of its own, so `workers` changes none."""
    maker = _ClipMaker(settings, sounds, folder)
    if workers == 1:
        yield from map(maker.make, range(settings.clips))
    else:
        with ProcessPoolExecutor(workers, initializer=_start_worker, initargs=(maker,)) as pool:
            yield from pool.map(_make_in_worker, range(settings.clips), chunksize=_CLIPS_A_TASK)
