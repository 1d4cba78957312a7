"""The baselines: librosa, torchaudio, float32 PyTorch in standard layers, and SciPy."""

import librosa
import numpy as np
import torch
from plain_model import PlainCRNN, plain_loss
from scipy.ndimage import median_filter
from torchaudio.transforms import MelSpectrogram


def librosa_mel(front_end):
    """A function from samples to magnitudes, as (frames, bands), whose filters are made once."""
    fft, window = front_end.fft, np.hamming(front_end.window).astype(np.float32)
    filters = librosa.filters.mel(sr=front_end.sample_rate, n_fft=fft, n_mels=front_end.mel_bands, norm=None)
    options = {"n_fft": fft, "hop_length": front_end.hop, "win_length": len(window), "window": window}
    return lambda samples: np.abs(librosa.stft(samples, **options, pad_mode="reflect")).T @ filters.T


def torchaudio_mel(front_end):
    transform = MelSpectrogram(
        front_end.sample_rate,
        n_fft=front_end.fft,
        win_length=front_end.window,
        hop_length=front_end.hop,
        n_mels=front_end.mel_bands,
        window_fn=torch.hamming_window,
        wkwargs={"periodic": False},
        power=1,
        mel_scale="slaney",
    )
    return lambda samples: transform(torch.from_numpy(samples)).numpy().T


def network_input(clips):
    return torch.from_numpy(np.stack([librosa.amplitude_to_db(clip) / 20 for clip in clips])).float()


def trainer(mel_pooling, clips, tags, frame_labels):
    """One mean-teacher step a call, from spectrograms that are already in memory."""
    student, teacher = PlainCRNN(mel_pooling), PlainCRNN(mel_pooling)
    optimiser, random = torch.optim.Adam(student.parameters()), np.random.default_rng(0)

    def step():
        noisy = [
            clip + random.normal(0, np.sqrt((clip**2).mean(axis=0) / 1000), clip.shape) for clip in clips
        ]
        with torch.no_grad():
            guesses = teacher(network_input(np.abs(noisy)))
        loss = plain_loss(student(network_input(clips)), guesses, tags, frame_labels, 2)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        with torch.no_grad():
            for average, latest in zip(teacher.parameters(), student.parameters(), strict=True):
                average.lerp_(latest, 0.001)

    return step


def decode(filename, scores, frame_seconds, classes, threshold):
    active = median_filter(scores > threshold, (2 * int(0.45 / frame_seconds / 2) + 1, 1))
    for name, track in zip(classes, active.T, strict=True):
        for first, last in np.flatnonzero(np.diff(track, prepend=False, append=False)).reshape(-1, 2):
            yield filename, first * frame_seconds, last * frame_seconds, name
