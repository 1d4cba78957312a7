"""Lays out a folder's isolated sounds, backgrounds and other sounds as a soundbank, for synthesis."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path

import numpy as np

from mrsed.core.audio import Samples, read_audio, write_audio
from mrsed.core.progress import progress
from mrsed.corpora.folder.audio_files import checked_durations
from mrsed.corpora.folder.recording import Kind, Side
from mrsed.corpora.folder.survey import Survey
from mrsed.corpora.settings import SPLITS, CorpusSettings, Split
from mrsed.corpora.synthesis.layout import BACKGROUND, FOREGROUND
from mrsed.corpora.synthesis.others import OtherFile, write_others
from mrsed.corpora.synthesis.soundbank import Sound
from mrsed.corpora.synthesis.trimming import pieces, sounding_span

_NOISES = 16
_NOISE_BUMPS, _NOISE_BUMP_DB = 12, 5


def _noise(length: int, random: np.random.RandomState) -> Samples:
    """Noise of a random colour between white and brown, with bumps in its spectrum."""
    spectrum = np.fft.rfft(random.standard_normal(length))
    octaves = np.log2(np.linspace(0, 1, len(spectrum)).clip(min=2**-8))
    bumps = np.interp(
        octaves, np.linspace(-8, 0, _NOISE_BUMPS), random.normal(0, _NOISE_BUMP_DB, _NOISE_BUMPS)
    )
    noise = np.fft.irfft(spectrum * 10 ** ((bumps - random.uniform(0, 6) * octaves) / 20), length)
    return (0.9 * noise / np.abs(noise).max()).astype(np.float32)


def write_soundbank(
    survey: Survey, splits: Sequence[Split], audio: CorpusSettings, soundbank: Path
) -> list[Sound]:
    """Writes all that the scenes of these splits are mixed from, with noise where backgrounds are lacking."""
    recordings, sounds = survey.ingredients(*splits), list[Sound]()
    durations = checked_durations(survey.root, recordings)
    rate, clip_samples = audio.sample_rate, round(audio.clip_seconds * audio.sample_rate)

    def add(role: str, folder: str, name: str, seconds: float, held_out: bool, fold: int) -> Path:
        sounds.append(Sound(f"{role}/{folder}/{name}", role, folder, seconds, held_out, fold))
        (path := soundbank / sounds[-1].path).parent.mkdir(parents=True, exist_ok=True)
        return path

    of_scenes = [each for each in recordings if not each.is_other]
    for number, recording in enumerate(progress(of_scenes, "sounds prepared")):
        source, place = survey.root / recording.file, (recording.side == Side.VALIDATION, recording.fold)
        name = f"{number}-{source.stem[:50]}"
        if recording.kind == Kind.BACKGROUND:
            link = add(BACKGROUND, "given", name + source.suffix, durations[recording.file], *place)
            link.symlink_to(source.resolve())
            continue
        [label] = recording.classes
        samples = read_audio(source, rate)
        for count, piece in enumerate(pieces(samples[sounding_span(samples, rate)], clip_samples)):
            path = add(FOREGROUND, label, f"{name}-{count}.wav", len(piece) / rate, *place)
            write_audio(path, piece, rate, "PCM_24")
    for split in splits:
        random = np.random.RandomState(SPLITS.index(split))
        for fold, number in product(sorted(survey.folds_without_backgrounds(split)), range(_NOISES)):
            name, seconds = f"{split}-{fold}-{number}.wav", clip_samples / rate
            path = add(BACKGROUND, "noise", name, seconds, split == "validation", fold)
            write_audio(path, _noise(clip_samples, random), rate, "PCM_24")
    others = [
        OtherFile(
            survey.root / each.file,
            durations[each.file],
            each.other_kind,
            each.side == Side.VALIDATION,
            each.fold,
        )
        for each in recordings
        if each.is_other
    ]
    return sounds + write_others(others, audio, soundbank)
