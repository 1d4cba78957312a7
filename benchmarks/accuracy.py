"""Scores detectors on a corpus's test scenes and changed copies of them, or on labelled song.

    snakemake results/corpora/realbank/evaluation/clips.tsv
    python benchmarks/accuracy.py SOUNDBANK DETECTOR... [--strangers SOUNDS]
    python benchmarks/accuracy.py --song RECORDINGS DETECTOR...

SOUNDBANK is the one that the scenes were mixed from, and SOUNDS belong to none of its classes.
RECORDINGS is a folder with a labels.tsv.
All runs on one thread, the detectors taking turns.
"""

import argparse
import tempfile
import time
import warnings
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyloudnorm
import soundfile
import soxr
import torch

from mrsed import Detector
from mrsed.autotrain.held_out import score_events
from mrsed.core.audio import read_audio
from mrsed.core.events import BARE_SCENE, STRANGER_SCENE, IndexedEvents, are_scenes, read_labels
from mrsed.core.manifest import read_clips
from mrsed.corpora.synthesis.layout import BACKGROUND, sounds_under
from mrsed.decoding.decode import BeforeThreshold
from mrsed.decoding.settings import THRESHOLDS, decoder_settings
from mrsed.detector.scoring import Recording
from mrsed.metrics import timing
from mrsed.metrics.intervals import Intervals
from mrsed.model.device import keep_freed_memory

with warnings.catch_warnings(action="ignore"):  # the evaluators use deprecated calls
    from mrsed.metrics.f1 import event_scores
    from mrsed.metrics.psds import psds_scores

RATE = 16_000
SCENES_A_RECORDING = 20
SONG_TOLERANCE = {"collar": 0.01, "offset_fraction": 0}


def scores_of(detector, audio):
    """`audio` maps names to samples."""
    for group in detector.score(Recording(name, [samples]) for name, samples in audio.items()):
        yield from group.scores()


def events_of(detector, audio):
    return pd.concat([detector.events([scores]) for scores in scores_of(detector, audio)])


def f1(detector, audio, labels, **tolerance):
    return 100 * event_scores(labels, events_of(detector, audio), detector.classes, **tolerance).macro_f1


def calibration_error(detector, audio, labels, **tolerance):
    """How far confidence is from the share of detections that are right, averaged over its bands."""
    tuning = decoder_settings(tolerance)
    bands = score_events(labels, events_of(detector, audio), detector.classes, tuning).reliability
    return 100 * np.average([abs(b.confidence - b.right) for b in bands], weights=[b.events for b in bands])


def psds1(detector, audio, labels):
    points = [[] for _ in THRESHOLDS]
    for scores in scores_of(detector, audio):
        prepared = BeforeThreshold(scores, [detector.decoder.rules[name] for name in scores.classes])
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
    started = time.process_time()
    events_of(detector, audio)
    return (time.process_time() - started) * 3600 * detector.sample_rate / sum(map(len, audio.values()))


def stranger_scenes(strangers, soundbank):
    """Two scenes for each sound, which hold only it and a background, at the levels of the test scenes."""
    random, meter, scenes = np.random.default_rng(0), pyloudnorm.Meter(RATE), {}
    backgrounds = sounds_under(soundbank / BACKGROUND)

    def at_level(path, lufs):
        samples = read_audio(path, RATE)
        loudness = meter.integrated_loudness(np.resize(samples, max(len(samples), RATE // 2)))
        return samples * np.float32(10 ** ((lufs - loudness) / 20))

    for number, path in enumerate(2 * sounds_under(strangers)):
        scene = np.resize(at_level(backgrounds[random.integers(len(backgrounds))], -55), 10 * RATE)
        rest, sound = scene[int(random.uniform(0, 9.5) * RATE) :], at_level(path, -55 + random.uniform(6, 30))
        rest[: len(sound)] += sound[: len(rest)]
        scenes[str(number)] = scene
    return scenes


def share_reported(detector, audio):
    return 100 * events_of(detector, audio)["filename"].nunique() / len(audio)


def song_measures(folder):
    labels = read_labels(folder / "labels.tsv")
    names = list(labels["filename"].unique())

    @cache
    def audio(detector):
        return {name: read_audio(folder / name, detector.sample_rate) for name in names}

    @cache
    def both(detector):
        tables = labels, events_of(detector, audio(detector))
        return [IndexedEvents.from_table(each, names, detector.classes) for each in tables]

    def frame_error(detector):
        seconds = np.array([len(each) / detector.sample_rate for each in audio(detector).values()])
        whole = Intervals(np.arange(len(names)), np.zeros(len(names)), seconds)
        return 100 * timing.frame_error(*both(detector), len(detector.classes), whole)

    def edge(detector, name):
        return 1000 * getattr(timing.edge_errors(*both(detector), len(detector.classes), 0.01), name)

    yield "Syllable error (%)", lambda each: 100 * timing.edit_distance(*both(each), len(names)) / len(labels)
    yield "Frame error (%)", frame_error
    yield "F1 within 10 ms (%)", lambda each: f1(each, audio(each), labels, **SONG_TOLERANCE)
    for name in ("onset_bias", "onset_error", "offset_bias", "offset_error"):
        yield f"{name.replace('_', ' ').capitalize()} (ms)", partial(edge, name=name)
    yield "Calibration error (%)", lambda each: calibration_error(each, audio(each), labels, **SONG_TOLERANCE)
    yield "Seconds for an hour", lambda each: seconds_an_hour(each, audio(each))


def scene_measures(scenes, soundbank, strangers):
    clips, labels = read_clips(scenes / "clips.tsv"), read_labels(scenes / "labels.tsv")
    clips, labels = (
        each[~are_scenes(each["filename"], STRANGER_SCENE, BARE_SCENE)] for each in (clips, labels)
    )
    audio = {row.filename: read_audio(scenes / "scenes" / row.filename, RATE) for row in clips.itertuples()}
    changes = {
        "20 dB louder, clipped": lambda samples: (10 * samples).clip(-1, 1),
        "20 dB quieter, in 16 bits": lambda samples: (samples * 3276.8).round() / 32768,
        "as MP3": as_mp3,
        "once at 8 kHz": lambda samples: soxr.resample(soxr.resample(samples, RATE, 8000), 8000, RATE),
        "with an offset of 0.05": lambda samples: samples + 0.05,
    }
    yield "Event F1 (%)", partial(f1, audio=audio, labels=labels)
    if strangers:
        yield "Strangers (%)", partial(share_reported, audio=stranger_scenes(strangers, soundbank))
    yield "Calibration error (%)", partial(calibration_error, audio=audio, labels=labels)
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
    parser.add_argument("folder", type=Path)
    parser.add_argument("detectors", type=Path, nargs="+")
    parser.add_argument("--scenes", type=Path, default="results/corpora/realbank/evaluation")
    parser.add_argument("--strangers", type=Path)
    parser.add_argument("--song", action="store_true")
    options = parser.parse_args()
    torch.set_num_threads(1)
    keep_freed_memory()
    detectors = [Detector.load(path) for path in options.detectors]
    if options.song:
        measures = song_measures(options.folder)
    elif any(detector.sample_rate != RATE for detector in detectors):
        parser.error(f"the detectors must work at {RATE} Hz")
    else:
        measures = scene_measures(options.scenes, options.folder, options.strangers)
    print("", *options.detectors, sep="\t")
    for title, measure in measures:
        print(title, *(f"{measure(detector):.2f}" for detector in detectors), sep="\t", flush=True)


if __name__ == "__main__":
    main()
