"""Seeded frame scores and references, and the program that freezes sed_scores_eval's figures for them.

sed_scores_eval needs a compiler, so it is no dependency. In an environment with it, pandas 2 and mrsed:

    python tests/score_cases.py            writes score_cases.json
    python tests/score_cases.py CLIPS...   times both on that many clips of DESED's shape
"""

import json
import sys
import time
from dataclasses import asdict
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from mrsed.core.events import label_table
from mrsed.metrics.auc import partial_aucs
from mrsed.metrics.psds import exact_psds
from mrsed.metrics.score_files import TimedScores
from mrsed.metrics.settings import PSDS_SETTINGS

FROZEN = Path(__file__).with_suffix(".json")
CASES = {
    "even frames": {},
    "ties": {"levels": 8},
    "two levels": {"levels": 1, "noise": 0.5},
    "uneven frames": {"uneven": True},
    "on the criteria": {"frame": 0.1, "decimals": 1, "levels": 30},
    "long recordings": {"clips": 3, "seconds": 400, "events": 150, "uneven": True, "levels": 200},
    "frames longer than segments": {"frame": 1.5, "seconds": 60, "uneven": True},
    "crowded": {"events": 12, "classes": 2},
    "scores end before the audio": {"audio": 1.1},
    "scores run past the audio": {"audio": 0.7, "uneven": True},
}
SEEDS = range(3)


def case(
    seed,
    clips=60,
    seconds=20,
    classes=4,
    events=4,
    frame=0.064,
    uneven=False,
    levels=0,
    decimals=3,
    noise=1,
    audio=1,
):
    """A reference, scores and durations. Events overlap, within a class too, and some clips are empty."""
    random = np.random.RandomState(seed)  # whose streams NumPy never changes
    names = [f"class{label}" for label in range(classes)]
    rows, all_edges, all_values, durations = [], [], [], {}
    for clip in range(clips):
        count = round(seconds / frame * (random.uniform(0.5, 1.5) if uneven else 1))
        edges = np.append(0, np.cumsum(frame * random.uniform(1 - 0.8 * uneven, 1 + 0.8 * uneven, count)))
        edges = edges.round(9 if uneven else 6)
        filename, centres = f"clip{clip}", (edges[:-1] + edges[1:]) / 2
        durations[filename] = length = round(edges[-1] * audio, 9)
        drift = random.normal(0, noise, (count + 8, classes)).cumsum(0)
        logits = (drift[8:] - drift[:-8]) / 4 + random.normal(-3, 0.3, (count, classes))
        rows.append((filename, None, None, ""))
        for _ in range(random.poisson(events) * (clip % 7 != 6)):
            onset, label = round(random.uniform(0, length - 0.5), decimals), random.randint(classes)
            offset = min(round(onset + 0.2 + random.exponential(1.5), decimals), length)
            if any(row[0] == filename and (row[2] == onset or row[1] == offset) for row in rows[-99:]):
                continue  # sed_scores_eval refuses events that touch
            rows.append((filename, onset, offset, names[label]))
            start, end = random.normal([onset, offset], 0.15)
            heard = (start < centres) & (centres < end)
            logits[heard, label] += random.uniform(0, 5)
            logits[heard, random.randint(classes)] += random.uniform(0, 2)  # a confusion
        values = 1 / (1 + np.exp(-logits))
        all_edges.append(edges)
        all_values.append((values * levels).round() / levels if levels else values.round(9))
    scores = TimedScores.between(all_edges, np.concatenate(all_values), names, list(durations))
    return label_table(rows), scores, durations


def ours(reference, scores, durations):
    psds = {name: each.value for name, each in exact_psds(reference, scores, durations).items()}
    return psds | {"mpauc": partial_aucs(reference, scores, durations).mean}


def in_their_terms(reference, scores, durations):
    """sed_scores_eval refuses events of a class that overlap, so those are joined here."""
    truth = {name: [] for name in durations}
    for name, onset, offset, label in reference.dropna().sort_values(["event_label", "onset"]).to_numpy():
        if (own := truth[name]) and own[-1][2] == label and onset < own[-1][1]:
            own[-1] = (own[-1][0], max(offset, own[-1][1]), label)
        else:
            own.append((onset, offset, label))
    table = np.column_stack([*scores.frames[1:], scores.values])
    bounds = pairwise(scores.frames.group.searchsorted(range(len(durations) + 1)))
    columns = ["onset", "offset", *scores.classes]
    tables = [pd.DataFrame(table[first:stop], columns=columns) for first, stop in bounds]
    return dict(zip(durations, tables, strict=True)), truth, durations


def theirs(given, metric):
    from sed_scores_eval import intersection_based, segment_based

    if metric == "mpauc":
        return segment_based.auroc(*given, segment_length=1.0, max_fpr=0.1)[0]["mean"]
    setting = asdict(PSDS_SETTINGS[metric])
    setting |= setting.pop("criteria")
    if not setting["alpha_ct"]:
        del setting["cttc_threshold"]
    return intersection_based.psds(*given, **setting, max_efpr=100)[0]


def timed(function, *arguments):
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def compare_speed(clips):
    made = case(0, clips, seconds=10, classes=10)
    given, figures = in_their_terms(*made), ours(*made)
    theirs(in_their_terms(*case(0)), "psds")  # imports
    for metric, value in figures.items():
        expected, seconds = timed(theirs, given, metric)
        print(
            f"{clips} clips, sed_scores_eval, {metric}: {seconds:.2f} s, off by {abs(value - expected):.0e}"
        )
    for function in (exact_psds, partial_aucs):
        print(f"{clips} clips, mrsed, {function.__name__}: {timed(function, *made)[1]:.2f} s", flush=True)


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        compare_speed(int(argument))
    if not sys.argv[1:]:
        frozen = {}
        for title, options in CASES.items():
            for seed in SEEDS:
                given = in_their_terms(*case(seed, **options))
                frozen[f"{title} {seed}"] = {name: theirs(given, name) for name in (*PSDS_SETTINGS, "mpauc")}
        FROZEN.write_text(json.dumps(frozen, indent=1) + "\n")
