"""Scenes mixed afresh for every batch, from the spectrograms of isolated sounds and backgrounds.

Mixing spectrograms costs a small part of what mixing audio does, so no scene need come twice. Within this
module a sound is the power in each band for each hertz, as (frames, bands).
"""

from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np
import numpy.typing as npt

from mrsed.core.digests import digest
from mrsed.core.events import OTHER, Labels
from mrsed.corpora.polyphony import fits
from mrsed.errors import InputError
from mrsed.features.cache import FeatureCache
from mrsed.features.levels import LEVELS_PER_DB, NEPERS_PER_DB, SILENCE_DB, Levels
from mrsed.features.mel import MelSpectrogram
from mrsed.training.augmentation import filter_curve
from mrsed.training.recipe import Mixing
from mrsed.training.targets import Spans

Floats: TypeAlias = npt.NDArray[np.float32]

_BACKGROUND_DB = (-35, -25)  # about where a background of -55 LUFS lies
_TRUSTED_BANDWIDTH = 0.92  # what resampling leaves alone
_SHARE_JOINED_LATE = 0.3  # of clips: those in which events may have begun earlier, as in a long recording
_SHARE_PADDED = 0.05  # those that end in digital silence, as a short file does
_REMEMBERED_VALUES = 1 << 27


class _Event(NamedTuple):
    onset: int  # in frames
    offset: int
    label: int


def _random_gains(count: int, corners: int, random: np.random.Generator) -> Floats:
    """Return gains of power that wander by several decibels, in straight lines between the corners."""
    decibels = random.normal(0, random.uniform(3, 12), corners)
    places = np.linspace(0, corners - 1, count)
    return 10 ** (np.interp(places, np.arange(corners), decibels) / 10).astype(np.float32)


class Mixer:
    def __init__(
        self,
        mixing: Mixing,
        sounds: FeatureCache,
        tags: Labels,
        classes: Sequence[str],
        left_out: Collection[str] = (),
    ) -> None:
        """Sounds and backgrounds whose file names are `left_out` are never used."""
        self._mixing, self._sounds = mixing, sounds
        front_end = self._front_end = sounds.front_end
        names = tags.set_index("filename")["event_label"][sounds.filenames]
        self._names = names.to_numpy(object, copy=True)
        self._names[names.index.isin(left_out)] = None
        self._backgrounds = np.flatnonzero(self._names == "")
        self._others = np.flatnonzero(self._names == OTHER)
        members = {label: np.flatnonzero(self._names == name) for label, name in enumerate(classes)}
        self._members = [(label, each) for label, each in members.items() if len(each)]
        if not (self._members and len(self._backgrounds)):
            raise InputError("the corpus has no isolated sounds to mix: set the recipe's batch.mixed to 0")

        filters = MelSpectrogram(front_end).filters.numpy()
        self._widths = filters.sum(axis=0)  # in bins of the FFT
        self._centres = np.arange(len(filters)) @ filters / self._widths
        self._trusted_bands = front_end.bands_within(_TRUSTED_BANDWIDTH)
        # Roughly as loudness is measured: deaf to the lowest band, and 4 dB keener above 1.5 kHz.
        hertz = self._centres * front_end.sample_rate / front_end.fft
        self._loudness_weights = self._widths * np.select([hertz < 60, hertz > 1500], [0.1, 2.5], 1).astype(
            "f"
        )
        # Two sounds reinforce or cancel in each bin, which averages out over a wide band.
        independent_bins = np.maximum(1, self._widths * front_end.window / front_end.fft)
        self._interference = np.minimum(1.9, 2.4 / np.sqrt(independent_bins))
        rows_remembered = _REMEMBERED_VALUES // front_end.clip_values
        self._row = lru_cache(rows_remembered)(self._read_row)
        longest = max(sounds.durations[each].max() for _, each in self._members)
        self._longest_frames = self._frames(min(longest, front_end.clip_seconds))

    def content_digest(self) -> str:
        return digest([self._sounds.content_digest(), self._names.tolist()])

    def _frames(self, seconds: float) -> int:
        return max(1, round(seconds * self._front_end.sample_rate / self._front_end.hop))

    def _read_row(self, row: int) -> Floats:
        frames = self._frames(self._sounds.durations[self._sounds.recordings[row]])
        decibels = self._sounds.read([row])[0, :frames].astype(np.float32) / LEVELS_PER_DB
        return np.exp(decibels * (2 * NEPERS_PER_DB)) / self._widths**2

    def _varied(self, recording: int, random: np.random.Generator, looped_to: int = 0) -> Floats:
        """Return a recording at another speed, pitch and colour, with a loudness of 1."""
        mixing, rows = self._mixing, self._sounds.rows_of(recording)
        sound, bands = self._row(rows[random.integers(len(rows))]), np.arange(self._front_end.mel_bands)
        speed = (1 + mixing.stretch) ** random.uniform(-1, 1)
        start = random.integers(len(sound)) if looped_to else 0
        frames = start + (np.arange(looped_to or max(1, int(len(sound) / speed))) * speed).astype(int)
        sound = sound.take(frames, axis=0, mode="wrap")
        if mixing.pitch_semitones:
            moved = self._centres * 2 ** (random.uniform(-1, 1) * mixing.pitch_semitones / 12)
            trusted = slice(self._trusted_bands)
            # The nearest band, as interpolating would blur every sound that training hears and no other.
            sound = sound[:, np.interp(moved, self._centres[trusted], bands[trusted]).round().astype(int)]
        corners = random.uniform(-1, 1, random.integers(3, 9)) * mixing.filter_db * (2 * NEPERS_PER_DB)
        places = np.arange(len(bands), dtype=np.float64) * ((len(corners) - 1) / max(1, len(bands) - 1))
        sound *= np.exp(filter_curve(corners, np.arange(len(corners), dtype=float), places), dtype=np.float32)
        return self._levelled(sound)

    def _levelled(self, sound: Floats) -> Floats:
        loudness = sound @ self._loudness_weights
        return sound / loudness[loudness >= loudness.mean() / 10].mean()

    def _event(self, random: np.random.Generator) -> tuple[int, Floats]:
        label, members = self._members[random.integers(len(self._members))]
        return label, self._varied(members[random.integers(len(members))], random)

    def _distractor(self, random: np.random.Generator) -> Floats:
        """Make a sound of no class. Without these, whatever stands out from the background is an event."""
        kind = random.choice(["upside down", "envelope", "burst", "reshaped"])
        event, weights = self._event(random)[1], self._loudness_weights
        if kind == "upside down":
            return self._levelled(event[:, ::-1] / self._widths * self._widths[::-1])
        clip_frames = self._front_end.clip_frames
        frames = len(event) if kind == "envelope" else max(1, int(random.uniform(0.03, 0.5) * clip_frames))
        texture = self._varied(random.choice(self._backgrounds), random, looped_to=frames)
        if kind == "envelope":
            texture *= ((event @ weights) / (texture @ weights))[:, None]
        elif kind == "reshaped":
            spectrum = _random_gains(len(weights), int(random.integers(3, 20)), random) / self._widths
            envelope = _random_gains(frames, max(2, int(frames / 2 ** random.uniform(1, 7))), random)
            texture *= spectrum / texture.mean(axis=0) * envelope[:, None]
        return self._levelled(texture)

    def _add(self, scene: Floats, sound: Floats, onset: int, random: np.random.Generator) -> None:
        gain = 10 ** (random.uniform(*self._mixing.snr_db) / 10)
        sound = sound[max(0, -onset) : max(0, len(scene) - onset)] * gain
        under = scene[max(0, onset) :][: len(sound)]
        phases = (2 * random.random(sound.shape, np.float32) - 1) * self._interference
        under += sound + np.sqrt(under * sound) * phases

    def _scene(self, frames: int, random: np.random.Generator) -> tuple[Floats, list[_Event]]:
        mixing, placed = self._mixing, list[_Event]()
        gap = self._frames(mixing.class_gap_seconds)
        scene = self._varied(random.choice(self._backgrounds), random, looped_to=frames)
        earlier = self._longest_frames if random.random() < _SHARE_JOINED_LATE else 0

        def times(in_a_clip: float) -> range:
            return range(random.poisson(in_a_clip * (earlier + frames) / self._front_end.clip_frames))

        for _ in times(mixing.events):
            label, sound = self._event(random)
            onset = int(random.integers(-earlier, frames))
            event = _Event(onset, onset + len(sound), label)
            if event.offset > 0 and fits(event, placed, gap, mixing.max_polyphony):
                placed.append(event)
                self._add(scene, sound, onset, random)
        unlabelled = [self._distractor(random) for _ in times(mixing.distractors)]
        if len(self._others):
            unlabelled += [self._varied(random.choice(self._others), random) for _ in times(mixing.others)]
        for sound in unlabelled:
            self._add(scene, sound, int(random.integers(-earlier, frames)), random)
        return scene, placed

    def clips(self, count: int, frames: int, random: np.random.Generator) -> tuple[Levels, list[Spans]]:
        """Return the clips' levels, and the events of each with times in hops."""
        levels, spans = np.empty((count, frames, self._front_end.mel_bands), np.int16), []
        for clip in range(count):
            scene, events = self._scene(frames, random)
            decibels = 10 * np.log10(scene * self._widths**2) + random.uniform(*_BACKGROUND_DB)
            end = int(random.integers(frames)) + 1 if random.random() < _SHARE_PADDED else frames
            decibels[end:] = SILENCE_DB
            levels[clip] = decibels.clip(min=SILENCE_DB) * LEVELS_PER_DB
            heard = [(onset, min(offset, end), label, 1) for onset, offset, label in events if onset < end]
            spans.append(np.array(heard, float).reshape(-1, 4))
        return levels, spans
