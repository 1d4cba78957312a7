"""A small soundbank made from nothing, whose classes differ in fine timing or in fine pitch."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import numpy.typing as npt
from numpy.random import Generator

from mrsed.core.audio import write_audio

SAMPLE_RATE = 16_000
SOUNDS_PER_CLASS = 60
BACKGROUNDS, BACKGROUND_SECONDS = 20, 4

Wave = npt.NDArray[np.float64]


def _times(seconds: float) -> Wave:
    return np.arange(round(seconds * SAMPLE_RATE)) / SAMPLE_RATE


def _octaves(random: Generator, low: float, high: float) -> float:
    """Draws a frequency uniformly on a logarithmic scale."""
    return low * (high / low) ** random.uniform()


def _tone(hertz: Wave) -> Wave:
    return np.sin(2 * np.pi * np.cumsum(hertz) / SAMPLE_RATE)


def _shaped_noise(random: Generator, length: int, gain: Callable[[Wave], Wave]) -> Wave:
    hertz = np.fft.rfftfreq(length, 1 / SAMPLE_RATE).clip(min=20)
    return np.fft.irfft(np.fft.rfft(random.standard_normal(length)) * gain(hertz), length)


def _noise(random: Generator, times: Wave) -> Wave:
    """A steady band of noise."""
    centre, width = _octaves(random, 1000, 5000), random.uniform(0.3, 0.8)
    return _shaped_noise(random, len(times), lambda hertz: np.exp(-((np.log2(hertz / centre) / width) ** 2)))


def _clicks(random: Generator, times: Wave) -> Wave:
    """That noise in short bursts, which a long window smears into one."""
    return _noise(random, times) * np.exp(-(times % random.uniform(0.08, 0.16)) / 0.004)


def _harmonics(random: Generator, times: Wave) -> Wave:
    """A low hum, whose partials a short window cannot tell apart."""
    fundamental, count = random.uniform(50, 110), random.integers(8, 16)
    partials = fundamental * np.arange(2, count + 2)[:, None]
    phases = random.uniform(0, 2 * np.pi, (count, 1))
    return random.uniform(0.4, 1, count) @ np.sin(2 * np.pi * partials * times + phases)


def _chirp(random: Generator, times: Wave) -> Wave:
    """A whistle that sweeps up and down."""
    octaves = random.uniform(0.3, 0.6) * np.sin(2 * np.pi * random.uniform(1.5, 4) * times)
    return _tone(_octaves(random, 1200, 4000) * 2**octaves)


def _pulses(random: Generator, times: Wave) -> Wave:
    """A buzzer that beeps."""
    beeping = np.clip(4 * np.sin(2 * np.pi * random.uniform(4, 8) * times) + 1, 0, 1)
    hertz = np.full_like(times, _octaves(random, 400, 1200))
    return beeping * sum(_tone(number * hertz) for number in range(1, random.integers(4, 7)))


CLASSES = {"Chirp": _chirp, "Clicks": _clicks, "Harmonics": _harmonics, "Noise": _noise, "Pulses": _pulses}


def _write(path: Path, wave: Wave) -> None:
    write_audio(path, (0.5 * wave / np.abs(wave).max()).astype(np.float32), SAMPLE_RATE, "PCM_16")


def _background(random: Generator) -> Wave:
    """Between pink and brown noise, swelling slowly."""
    times, slope = _times(BACKGROUND_SECONDS), random.uniform(0.4, 1)
    swell = 1 + 0.3 * np.sin(2 * np.pi * (random.uniform(0.2, 1) * times + random.uniform()))
    return swell * _shaped_noise(random, len(times), lambda hertz: hertz**-slope)


def generate_soundbank(folder: Path, seed: int) -> None:
    """Writes the sounds in Scaper's layout."""
    random = np.random.default_rng(seed)
    for name, sound in CLASSES.items():
        for number in range(SOUNDS_PER_CLASS):
            wave = sound(random, _times(random.uniform(0.5, 1.6)))
            _write(folder / "foreground" / name / f"{name.lower()}-{number:02}.wav", wave)
    for number in range(BACKGROUNDS):
        _write(folder / "background" / "room" / f"room-{number:02}.wav", _background(random))
