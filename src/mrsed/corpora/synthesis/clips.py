"""Makes the clips of one split: a JAMS file each, and the audio rendered from it."""

from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from numpy.random import PCG64, RandomState

from mrsed.core.audio import write_audio
from mrsed.corpora.settings import SPLITS
from mrsed.corpora.synthesis.composer import Composer
from mrsed.corpora.synthesis.cooccurrence import CooccurrenceSampler
from mrsed.corpora.synthesis.render import Renderer
from mrsed.corpora.synthesis.scene_labels import SceneLabel, desed_labels, placed_labels
from mrsed.corpora.synthesis.settings import SplitSettings, locate
from mrsed.corpora.synthesis.soundbank import Sound
from mrsed.corpora.synthesis.uniform import UniformSampler

_CLIPS_A_TASK = 50


class _ClipMaker:
    def __init__(self, settings: SplitSettings, sounds: list[Sound], folder: Path) -> None:
        soundbank = locate(settings.soundbank)
        sounds = [sound for sound in sounds if sound.held_out == (settings.split == "validation")]
        self._settings, self._folder = settings, folder
        self._composer = Composer(settings, soundbank, sounds)
        self._renderer = Renderer([soundbank], settings.sample_rate)
        self._sampler: UniformSampler | CooccurrenceSampler
        if settings.scenes.kind == "uniform":
            self._sampler = UniformSampler(settings.scenes, sounds, settings.clip_seconds)
            self._labels = placed_labels
        else:
            self._sampler = CooccurrenceSampler(settings.scenes, sounds, settings.clip_seconds)
            self._labels = desed_labels

    def make(self, number: int) -> tuple[Path, list[SceneLabel]]:
        split = self._settings.split
        # Unlike Generator, RandomState promises the same draws in every version of NumPy.
        random = RandomState(PCG64([self._settings.seed, SPLITS.index(split), number]))
        background, events = self._sampler.background(random), self._sampler.events(random)
        jams = self._folder / f"{split}_{number:05}.jams"
        self._composer.write(jams, background, events, random)
        audio = jams.with_suffix(".wav")
        # Integers, since a WAV file of floats records when it was written.
        write_audio(audio, self._renderer.render(jams), self._settings.sample_rate, "PCM_24")
        return audio, self._labels(jams)


_maker_of_worker: _ClipMaker


def _start_worker(maker: _ClipMaker) -> None:
    global _maker_of_worker
    _maker_of_worker = maker


def _make_in_worker(number: int) -> tuple[Path, list[SceneLabel]]:
    return _maker_of_worker.make(number)


def make_clips(
    settings: SplitSettings, sounds: list[Sound], folder: Path, workers: int = 1
) -> Iterator[tuple[Path, list[SceneLabel]]]:
    """Yield each clip's audio file and labels. Each has a seed of its own, so `workers` changes none."""
    maker = _ClipMaker(settings, sounds, folder)
    if workers == 1:
        yield from map(maker.make, range(settings.clips))
    else:
        with ProcessPoolExecutor(workers, initializer=_start_worker, initargs=(maker,)) as pool:
            yield from pool.map(_make_in_worker, range(settings.clips), chunksize=_CLIPS_A_TASK)
