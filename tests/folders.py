"""Folders as users bring them, for the tests of `mrsed train`."""

import numpy as np
from soundbanks import noise, save, tone

from mrsed.corpora.folder.settings import FolderCorpus
from mrsed.corpora.folder.survey import survey_folder

HEADER = "filename\tonset\toffset\tevent_label\n"
CALLS = {"rise": (10_000, 12_000), "fall": (12_000, 10_000), "flat": (11_000, 11_000)}


def make(root, *audio, seconds=0.5, **texts):
    """Each of `texts` is a file, with `__` for the dot in its name."""
    for number, name in enumerate(audio):
        save(root / name, tone(440, seconds) + noise(seconds, number))
    for name, text in texts.items():
        (root / name.replace("__", ".")).write_text(text, encoding="utf-8")
    return root


def corpus_of(root, **settings):
    return FolderCorpus(kind="folder", path=str(root), **settings)


def survey(root, **settings):
    return survey_folder(corpus_of(root, **settings).of_survey())


def make_calls(root, recordings=8, seconds=30, seed=0, calls=CALLS, rate=44_100):
    """Faint calls of 50 ms over rumble and hiss, with one table of labels."""
    random, rows = np.random.default_rng(seed), []
    time = np.arange(round(0.05 * rate)) / rate
    for number in range(recordings):
        spectrum = np.fft.rfft(random.normal(size=seconds * rate))
        samples = np.fft.irfft(spectrum / np.fft.rfftfreq(seconds * rate, 1 / rate).clip(min=50) ** 0.75)
        samples *= 0.05 / samples.std()
        for slot in np.arange(0, seconds - 0.5, 0.6):
            name, onset = random.choice(list(calls)), round(slot + random.uniform(0, 0.4), 3)
            first, last = np.multiply(calls[name], random.uniform(0.98, 1.02))
            call = np.sin(2 * np.pi * (first + (last - first) * time / 0.1) * time)
            samples[round(onset * rate) :][: len(call)] += random.uniform(0.004, 0.02) * call
            rows.append(f"night{number}.wav\t{onset}\t{onset + 0.05:.3f}\t{name}\n")
        save(root / f"night{number}.wav", samples, rate)
    (root / "labels.tsv").write_text(HEADER + "".join(rows))
    return root
