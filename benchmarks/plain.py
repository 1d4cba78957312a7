"""The baselines: librosa, eager float32 PyTorch in standard layers, SciPy and sed_eval."""

import librosa
import numpy as np
import torch
from plain_model import PlainCRNN, plain_loss
from scipy.ndimage import median_filter
from scipy.special import expit, logit

from mrsed.core.events import label_table
from mrsed.features.windows import join_windows, window_starts


def magnitudes(samples, front_end):
    return librosa.feature.melspectrogram(
        y=samples,
        sr=front_end.sample_rate,
        n_fft=front_end.fft,
        hop_length=front_end.hop,
        win_length=front_end.window,
        window=np.hamming(front_end.window),
        pad_mode="reflect",
        power=1,
        n_mels=front_end.mel_bands,
        norm=None,
    ).T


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


def track(samples, front_end, model):
    """The scores of the overlapping windows that mrsed scores, blended as it blends them."""
    starts = window_starts(len(samples), front_end)
    clips = [
        magnitudes(samples[start * front_end.hop :][: front_end.clip_samples], front_end) for start in starts
    ]
    with torch.no_grad():
        scores = torch.cat([model(batch)[0] for batch in network_input(clips).split(24)]).numpy()
    return join_windows(scores, [start // 4 for start in starts], len(samples) // (4 * front_end.hop))


def detect(path, members, classes):
    """`members` are (front end, model) pairs."""
    samples, _ = librosa.load(path, sr=16_000)
    tracks = [track(samples, *member) for member in members]
    frames = np.linspace(0, 1, max(map(len, tracks)))
    logits = [
        [logit(np.interp(frames, np.linspace(0, 1, len(each)), column)) for column in each.T]
        for each in tracks
    ]
    fused = expit(np.mean(logits, axis=0)).T
    return label_table(decode(path.name, fused, len(samples) / 16_000 / len(frames), classes, 0.5))
