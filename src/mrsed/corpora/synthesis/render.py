"""Turns a JAMS file of Scaper's into the audio that Scaper 1.6 makes of it, without SoX."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyloudnorm

from mrsed.core.audio import Samples, read_excerpt
from mrsed.corpora.synthesis.scene import read_scene
from mrsed.errors import InputError

LOUDNESS_FLOOR = -70.0
SHORTEST_MEASURED_SECONDS = 0.5
CACHE_BYTES = 200 << 20


class _Cut(NamedTuple):
    """All that decides an event's samples, its gain and fades aside."""

    source: Path
    start: float
    seconds: float
    looped: bool
    semitones: float
    stretch: float


class Renderer:
    """Renders scenes from soundbanks. Each source is taken from the first soundbank that has it."""

    def __init__(self, soundbanks: Sequence[Path], sample_rate: int) -> None:
        self._soundbanks = soundbanks
        self._rate = sample_rate
        self._meter = pyloudnorm.Meter(sample_rate)
        self._cache: dict[_Cut, Samples] = {}
        self._cached_bytes = 0

    def render(self, jams: Path) -> Samples:
        scene = read_scene(jams)
        if scene.reverb is not None:
            raise InputError(f"{jams}: asks for reverb, which only Scaper with SoX can render")
        mixture = np.zeros(int(scene.duration * self._rate), np.float32)
        for event in scene.events:
            looped = event.role == "background"
            cut = _Cut(
                self._find(scene.source_of(event), jams),
                event.source_time,
                event.event_duration,
                looped,
                event.pitch_shift or 0.0,
                event.time_stretch or 1.0,
            )
            samples = self._at_zero_lufs(cut) * 10 ** ((scene.ref_db + event.snr) / 20)
            if not looped:
                self._fade_in(samples, scene.fade_in_len)
                self._fade_in(samples[::-1], scene.fade_out_len)
            span = mixture[int(event.event_time * self._rate) :][: len(samples)]
            span += samples[: len(span)]
        return mixture.clip(-1, 1)

    def _find(self, source: Path, jams: Path) -> Path:
        for soundbank in self._soundbanks:
            if ".." not in source.parts and (soundbank / source).is_file():
                return soundbank / source
        raise InputError(f"{jams}: needs {source}, which is not in {' or '.join(map(str, self._soundbanks))}")

    def _at_zero_lufs(self, cut: _Cut) -> Samples:
        if cut in self._cache:
            return self._cache[cut]
        samples = read_excerpt(cut.source, cut.start, cut.seconds, self._rate)
        if not len(samples):
            return samples
        if cut.looped:
            samples = np.resize(samples, int(cut.seconds * self._rate))
        if cut.semitones or cut.stretch != 1:
            samples = self._shifted(samples, cut.semitones, cut.stretch)
        samples = samples * 10 ** (-self._loudness(samples) / 20)
        # A random start or pitch never comes again.
        if not (cut.start or cut.semitones) and self._cached_bytes < CACHE_BYTES:
            self._cache[cut] = samples
            self._cached_bytes += samples.nbytes
        return samples

    def _shifted(self, samples: Samples, semitones: float, stretch: float) -> Samples:
        try:
            from python_stretch import Signalsmith
        except ModuleNotFoundError as error:
            raise InputError(
                "shifting the pitch of a scene needs python-stretch, which has no wheel for Linux on Arm. "
                "Build it with `pip install python-stretch` and a C++ compiler, or set the corpus's "
                "scenes.pitch_semitones to null"
            ) from error
        shifter = Signalsmith.Stretch(0)  # the seed of its phases
        shifter.preset(1, self._rate)
        shifter.setTransposeSemitones(semitones)
        shifter.setTimeFactor(1 / stretch)
        # Without a block of input beyond the sound, it fades the end out.
        padded = np.pad(samples, (0, shifter.blockSamples()))
        return np.asarray(shifter.process(padded[None]))[0, : max(1, round(len(samples) * stretch))]

    def _loudness(self, samples: Samples) -> float:
        repeats = math.ceil(SHORTEST_MEASURED_SECONDS * self._rate / len(samples))
        return max(float(self._meter.integrated_loudness(np.tile(samples, repeats))), LOUDNESS_FLOOR)

    def _fade_in(self, samples: Samples, seconds: float) -> None:
        length = min(int(seconds * self._rate), len(samples))
        samples[:length] *= np.sin(np.linspace(0, np.pi / 2, length))
