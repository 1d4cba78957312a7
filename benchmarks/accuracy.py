"""Scores detectors on a corpus's test scenes, on changed copies of them, and on their backgrounds alone.

    snakemake results/corpora/realbank/evaluation/clips.tsv
    python benchmarks/accuracy.py SOUNDBANK DETECTOR...

SOUNDBANK is the one that the scenes were mixed from. All runs on one thread, the detectors taking turns.
"""

import argparse
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
import torch

from mrsed import Detector
from mrsed.core.audio import read_audio
from mrsed.core.events import read_labels
from mrsed.core.manifest import read_clips
from mrsed.corpora.synthesis.layout import BACKGROUND, sounds_under
from mrsed.decoding.decode import before_threshold
from mrsed.decoding.settings import THRESHOLDS
from mrsed.detector.scoring import Recording
from mrsed.model.device import keep_freed_memory

with warnings.catch_warnings(action="ignore"):  # the evaluators use deprecated calls
    from mrsed.metrics.f1 import event_scores
    from mrsed.metrics.psds import psds_scores

RATE = 16_000
SCENES_A_RECORDING = 20


def scores_of(detector, audio):
    """`audio` maps names to samples."""
    for group in detector.score(Recording(name, [samples]) for name, samples in audio.items()):
        yield from group.scores()


def events_of(detector, audio):
    return pd.concat([detector.events([scores]) for scores in scores_of(detector, audio)])


def f1(detector, audio, labels):
    return 100 * event_scores(labels, events_of(detector, audio), detector.classes).macro_f1


def psds1(detector, audio, labels):
    points = [[] for _ in THRESHOLDS]
    for scores in scores_of(detector, audio):
        prepared = before_threshold(scores, [detector.decoder.rules[name] for name in scores.classes])
        for point, threshold in zip(points, THRESHOLDS, strict=True):
            point.append(prepared.events(threshold).to_table(scores.filenames, scores.classes))
    durations = {name: len(samples) / RATE for name, samples in audio.items()}
    with warnings.catch_warnings(action="ignore"):
        return 100 * psds_scores(labels, list(map(pd.concat, points)), durations)["psds1"].value


def as_mp3(samples):
    """At about 32 kbit/s."""
    with tempfile.NamedTemporaryFile(suffix=".mp3") as file:
        soundfile.write(file.name, samples, RATE, compression_level=0.85, bitrate_mode="CONSTANT")
        return read_audio(Path(file.name), RATE)


def joined(audio, labels):
    """Scenes end to end, so that they fall anywhere in the windows and the background changes every 10 s."""
    names, recordings, places = list(audio), {}, {}
    for first in range(0, len(names), SCENES_A_RECORDING):
        group = names[first : first + SCENES_A_RECORDING]
        recordings[group[0]] = np.concatenate([audio[name] for name in group])
        starts = np.cumsum([0, *(len(audio[name]) / RATE for name in group[:-1])])
        places |= {name: (group[0], start) for name, start in zip(group, starts, strict=True)}
    filenames, shifts = zip(*labels["filename"].map(places), strict=True)
    return recordings, labels.assign(
        filename=filenames, onset=labels["onset"] + list(shifts), offset=labels["offset"] + list(shifts)
    )


def false_alarms_an_hour(detector, backgrounds):
    return len(events_of(detector, backgrounds)) * 3600 * RATE / sum(map(len, backgrounds.values()))


def seconds_an_hour(detector, audio):
    started = time.perf_counter()
    events_of(detector, audio)
    return (time.perf_counter() - started) * 3600 * RATE / sum(map(len, audio.values()))


def measures(scenes, soundbank):
    clips, labels = read_clips(scenes / "clips.tsv"), read_labels(scenes / "labels.tsv")
    audio = {row.filename: read_audio(scenes / "scenes" / row.filename, RATE) for row in clips.itertuples()}
    changes = {
        "20 dB louder, clipped": lambda samples: (10 * samples).clip(-1, 1),
        "20 dB quieter, in 16 bits": lambda samples: (samples * 3276.8).round() / 32768,
        "as MP3": as_mp3,
    }
    yield "Event F1 (%)", partial(f1, audio=audio, labels=labels)
    yield "PSDS1 (%)", partial(psds1, audio=audio, labels=labels)
    for title, change in changes.items():
        changed = {name: change(samples) for name, samples in audio.items()}
        yield f"Event F1, {title}", partial(f1, audio=changed, labels=labels)
    recordings, moved = joined(audio, labels)
    yield "Event F1, in long recordings", partial(f1, audio=recordings, labels=moved)
    backgrounds = {
        str(path): np.resize(read_audio(path, RATE), 60 * RATE)
        for path in sounds_under(soundbank / BACKGROUND)
    }
    yield "False alarms an hour", partial(false_alarms_an_hour, backgrounds=backgrounds)
    yield "Seconds for an hour of scenes", partial(seconds_an_hour, audio=audio)
    yield "Seconds for an hour of long recordings", partial(seconds_an_hour, audio=recordings)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("soundbank", type=Path)
    parser.add_argument("detectors", type=Path, nargs="+")
    parser.add_argument("--scenes", type=Path, default="results/corpora/realbank/evaluation")
    options = parser.parse_args()
    torch.set_num_threads(1)
    keep_freed_memory()
    detectors = [Detector.load(path) for path in options.detectors]
    if any(detector.sample_rate != RATE for detector in detectors):
        parser.error(f"the detectors must work at {RATE} Hz")
    print("", *options.detectors, sep="\t")
    for title, measure in measures(options.scenes, options.soundbank):
        print(title, *(f"{measure(detector):.1f}" for detector in detectors), sep="\t", flush=True)


if __name__ == "__main__":
    main()
