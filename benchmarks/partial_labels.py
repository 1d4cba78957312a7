"""Measures what `mrsed train` learns from five marked calls, and from a hundred verdicts.

    python benchmarks/partial_labels.py calls FINCH WORK --syllable 0
    python benchmarks/partial_labels.py verdicts SOUNDBANK CLUTTER WORK --steps 500

FINCH holds recordings and their labels.tsv. SOUNDBANK has foreground/ and background/, CLUTTER has a folder
for each kind of other sound, and each has an index.tsv in its parent. WORK is a new folder.
Other options go to `mrsed train`.
"""

import argparse
import os
import shutil
import subprocess
import time
from collections import defaultdict
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from mrsed import Detector
from mrsed.core.audio import read_audio, write_audio
from mrsed.core.events import label_table, read_labels, write_labels
from mrsed.detector.recordings import Recordings
from mrsed.review.detections import find_detections
from mrsed.review.session import Session
from mrsed.review.verdicts import VerdictFile

SONG_RATE, SONG_SECONDS, CALLS = 32_000, 420, 5
RATE, SCENE_SECONDS, SCENES_A_RECORDING, RECORDINGS, VERDICTS = 16_000, 10, 30, 6, 100


def mrsed(*arguments):
    before, started = os.times(), time.monotonic()
    subprocess.run(["mrsed", *map(str, arguments)], check=True)
    cpu, wall = sum(os.times()[2:4]) - sum(before[2:4]), time.monotonic() - started
    print(f"mrsed {arguments[0]}: {cpu / 60:.2f} CPU-minutes, {wall / 60:.2f} minutes", flush=True)


def joined_song(finch, path):
    """Write the first seven minutes of the recordings as one, and return its labels."""
    pieces, rows, start = [], [], 0
    for name, events in read_labels(finch / "labels.tsv").groupby("filename", sort=False):
        if start < SONG_SECONDS:
            pieces.append(read_audio(finch / name, SONG_RATE))
            rows += [
                (path.name, start + e.onset, start + e.offset, e.event_label) for e in events.itertuples()
            ]
            start += len(pieces[-1]) / SONG_RATE
    path.parent.mkdir(parents=True)
    write_audio(path, np.concatenate(pieces), SONG_RATE, "PCM_16")
    return label_table(rows)


def five_calls(finch, work, syllable, training):
    song = work / "data/song.wav"
    labels = joined_song(finch, song).query("event_label == @syllable")
    end = (labels["offset"].iloc[CALLS - 1] + labels["onset"].iloc[CALLS]) / 2
    reviewed, unsure = (label_table([(song.name, 0, end, mark)]) for mark in ("[reviewed]", "[unsure]"))
    write_labels(song.with_suffix(".tsv"), pd.concat([reviewed, labels[:CALLS]]))
    write_labels(work / "rest.tsv", pd.concat([unsure, labels[CALLS:]]))
    mrsed("train", song.parent, "-o", work / "model.pt", *training)
    mrsed("detect", work / "model.pt", song, "-o", work / "found.tsv")
    mrsed("evaluate", work / "rest.tsv", work / "found.tsv")


def thirds(*folders):
    """The files of each kind, by role, in three sets that share no source recording."""
    tables = []
    for folder in folders:
        table = pd.read_csv(folder.parent / "index.tsv", sep="\t")
        table = table[table["path"].str.startswith(f"{folder.name}/")]
        tables.append(table.assign(path=table["path"].map(folder.parent.joinpath)))
    index = pd.concat(tables)
    sources = index.sort_values(["class", "source_id"])["source_id"].unique()
    third = {source: number % 3 for number, source in enumerate(sources)}
    sets = [defaultdict(lambda: defaultdict(list)) for _ in range(3)]
    for path, role, kind, source in index[["path", "role", "class", "source_id"]].itertuples(index=False):
        sets[third[source]][role][kind].append(path)
    return sets


@cache
def at_unit_level(path):
    samples = read_audio(path, RATE)[: RATE * SCENE_SECONDS // 2]
    return samples / samples.std()


def cluttered_scenes(sounds, folder, random):
    """Each has a background, two events of different classes and two other sounds, 6 to 20 dB above it."""

    def draw(role, count):
        for kind in random.choice(sorted(sounds[role]), count, replace=False):
            yield str(kind), at_unit_level(random.choice(sounds[role][kind]))

    folder.mkdir(parents=True)
    rows, length = [], RATE * SCENE_SECONDS
    for name in (f"{number}.wav" for number in range(RECORDINGS)):
        audio = np.concatenate(
            [np.resize(next(draw("background", 1))[1], length) for _ in range(SCENES_A_RECORDING)]
        )
        for scene in range(SCENES_A_RECORDING):
            for role in ("foreground", "other"):
                for kind, samples in draw(role, 2):
                    start = scene * length + random.integers(length - len(samples) - RATE // 2)
                    audio[start : start + len(samples)] += samples * 10 ** (random.uniform(6, 20) / 20)
                    if role == "foreground":
                        rows.append((name, start / RATE, (start + len(samples)) / RATE, kind))
        write_audio(folder / name, 0.003 * audio, RATE)
    return label_table(rows)


def detections(model, folder, verdicts, threshold=None):
    detector, file = Detector.load(model), VerdictFile(verdicts)
    if threshold:
        detector = detector.with_threshold(threshold)
    with file.locked():
        found = find_detections(detector, model, Recordings([folder], print), file.memo)
    return Session(found, {name: detector.decoder.rules[name].threshold for name in detector.classes}, file)


def true_event(detection, labels):
    """One of its class that shares half of the shorter span with it, as the review page counts."""
    place = Path(detection["name"]).name, detection["label"]
    for event in labels[(labels["filename"] == place[0]) & (labels["event_label"] == place[1])].itertuples():
        shared = min(event.offset, detection["offset"]) - max(event.onset, detection["onset"])
        if shared >= min(event.offset - event.onset, detection["offset"] - detection["onset"]) / 2:
            return event
    return None


def review(session, labels):
    """The labels stand in for a reviewer, who takes the page's order and corrects the edges."""
    accepted = 0
    for _ in range(VERDICTS):
        [index] = session.upcoming(1)
        event = true_event(session.describe(index), labels)
        session.judge(index, bool(event), event and (event.onset, event.offset, event.event_label))
        accepted += bool(event)
    print(f"Accepted {accepted} of {VERDICTS} verdicts, among {len(session.detections)} detections")


def curve(session, labels):
    """The recall and the false alarms so far, from the highest score down. Edges are not judged."""
    order = np.argsort(-session.detections["score"])
    events = pd.Series([getattr(true_event(session.describe(each), labels), "Index", None) for each in order])
    return (events.notna() & ~events.duplicated()).cumsum() / len(labels), events.isna().cumsum()


def compare(before, after, scenes, labels):
    print(f"In {scenes}:")
    unused = before.with_name("unused.tsv")
    own_recalls = []
    for model in (before, after):
        recall, alarms = (each.iloc[-1] for each in curve(detections(model, scenes, unused), labels))
        print(f"{model.stem}, at its own thresholds: recall {recall:.1%}, {alarms} false alarms")
        own_recalls.append(recall)
    curves = [curve(detections(model, scenes, unused, threshold=0.01), labels) for model in (before, after)]
    print(f"False alarms in {RECORDINGS * SCENES_A_RECORDING} scenes\nrecall\tbefore\tafter")
    for wanted in (own_recalls[0], 0.5, 0.6, 0.7, 0.8):
        print(f"{wanted:.1%}", *(alarms[recall >= wanted].min() for recall, alarms in curves), sep="\t")


def verdict_loop(soundbank, clutter, work, training):
    data, new, random = work / "data", work / "new", np.random.default_rng(0)
    taught, of_field, of_new = thirds(soundbank, clutter)
    for role in ("foreground", "background"):
        for kind, paths in taught[role].items():
            (data / role / kind).mkdir(parents=True)
            for path in paths:
                shutil.copy(path, data / role / kind)
    before, after = work / "before.pt", work / "after.pt"
    mrsed("train", data, "-o", before, *training)
    labels = cluttered_scenes(of_field, data / "field", random)
    review(detections(before, data / "field", data / "verdicts.tsv"), labels)
    mrsed("train", data, "-o", after, *training)
    compare(before, after, data / "field", labels)
    compare(before, after, new, cluttered_scenes(of_new, new, random))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(required=True)
    for name, run, folders in (
        ("calls", five_calls, ["finch"]),
        ("verdicts", verdict_loop, ["soundbank", "clutter"]),
    ):
        command = commands.add_parser(name)
        command.set_defaults(run=run)
        for folder in (*folders, "work"):
            command.add_argument(folder, type=Path)
    commands.choices["calls"].add_argument("--syllable", default="0")
    options, training = parser.parse_known_args()
    vars(options).pop("run")(**vars(options), training=training)


if __name__ == "__main__":
    main()
