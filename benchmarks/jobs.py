"""Times the small jobs as whole programs, start-up included, at their usual size and at ten times that.

    python benchmarks/jobs.py [NAME...] [--json]

Each runs once, on one thread. The data is made by the tests' helpers, so this needs the `dev` extra.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "tests"))

import numpy as np
import pandas as pd
from detectors import detector_of
from made_results import Made, plan_with
from soundbanks import make_soundbank, noise, save

from mrsed.core.events import label_table, write_labels
from mrsed.core.tsv import write_tsv
from mrsed.corpora.synthesis.settings import SplitSettings
from mrsed.corpora.synthesis.soundbank import checked_sounds, write_index
from mrsed.model.network import build_network
from mrsed.results.catalogue import reported
from mrsed.results.sidecar import write_sidecar
from mrsed.results.sources import Sources
from mrsed.workflow.launch import snakemake_command
from mrsed.workflow.steps.scoring import score_f1

MRSED = [sys.executable, "-c", "from mrsed.cli.main import app; app()"]
CLASSES = list("abcdefghij")
# A child's peak memory starts from its parent's, so a small program stands between.
MEASURE = """
import json, resource, subprocess, sys, time
started = time.perf_counter()
for command in json.load(sys.stdin):
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - started, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
"""


def step(name, **options):
    job = json.dumps({"inputs": {}, "outputs": {}, "values": options}, default=str)
    return [
        sys.executable,
        "-m",
        "mrsed.workflow.steps.run",
        f"mrsed.workflow.steps.{name}",
        job,
        "job.log",
        "1",
    ]


def events(clips, seed):
    """Four a clip, as in DESED. Each seed moves the same events a little."""
    drawn, count = np.random.default_rng(0), 4 * clips
    onsets, lengths, labels = (
        drawn.uniform(1, 6, count),
        drawn.uniform(1, 3, count),
        drawn.choice(CLASSES, count),
    )
    times = np.stack([onsets, onsets + lengths]) + np.random.default_rng(seed).uniform(-0.2, 0.2, (2, count))
    return list(zip((f"{number // 4}.wav" for number in range(count)), *times, labels.tolist(), strict=True))


def plan(folder, runs):
    (folder / "runs.json").write_text(json.dumps({"experiments": {"paper": {"runs": runs}}}))
    return [snakemake_command(["results/table4.tsv", "--dry-run", "--configfile=runs.json"])]


def detect(folder, files=1, seconds=1):
    """With an untrained network of the size that `mrsed train` makes."""
    practical = plan_with(experiments={"realbank": {"recipe": "practical"}})
    network = build_network(practical.training("realbank", "practical", run=1, replica=1).network, CLASSES)
    detector_of([network]).save(folder / "detector.pt")
    first = save(folder / "audio/0.wav", noise(seconds))
    for number in range(1, files):
        first.with_stem(str(number)).hardlink_to(first)
    return [[*MRSED, "detect", "detector.pt", "audio"]]


def evaluate(folder, clips, thresholds=0):
    for seed, name in enumerate(["truth", "found", *(f"points/{number}" for number in range(thresholds))]):
        write_labels(folder / f"{name}.tsv", label_table(events(clips, seed)))
    durations = pd.DataFrame({"filename": [f"{number}.wav" for number in range(clips)], "duration": 10})
    write_tsv(folder / "durations.tsv", durations)
    psds = ["--durations=durations.tsv", "--operating-points=points"] if thresholds else []
    return [[*MRSED, "evaluate", "truth.tsv", "found.tsv", *psds]]


def synthesis(folder, clips):
    write_index(folder / "sounds.tsv", checked_sounds(make_soundbank(folder / "sounds")))
    settings = SplitSettings.model_validate(
        plan_with().corpora["demo"].of_split("strong").model_dump() | {"soundbank": "sounds", "clips": clips}
    )
    paths = {"index": "sounds.tsv", "scenes": "scenes", "clips": "clips.tsv", "labels": "labels.tsv"}
    return [step("soundbank:synthesise", settings=settings.model_dump(), **paths)]


def report(folder, clips):
    """Table 4 of five runs, its differences, a figure and the page, with the other results left out."""
    made = Made(folder, CLASSES, runs=5)
    for split in ("strong", "validation"):
        made.split(split, events(clips, 0))
    systems = made.plan.experiments["made"].compare.fused
    write_labels(folder / "events", label_table(events(clips, 1)))
    inputs = (made.path(kind, split="validation") for kind in ("classes", "clips", "labels"))
    score_f1(*inputs, folder / "events", folder / "f1")
    for system, run, kind in product(systems, range(1, 6), ("events", "f1")):
        path = made.path(kind, system=system, run=run, split="validation")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.hardlink_to(folder / kind)
    paths = {name: folder / f"{name}{result.suffix}" for name, result in reported().items()}
    about = {"about": [made.path("about")]}
    for name, path in paths.items():
        write_sidecar(path, Sources(made.job(name)[0], about).sidecar(left_out="not timed"))
    commands = []
    for name, kind in {"table4": "table", "table4_differences": "table", "figure3": "figure"}.items():
        subject, inputs = made.job(name)
        given = {"subject": subject.model_dump(mode="json"), "inputs": inputs, "sidecar": "figure3.json"}
        commands.append(
            step(f"results:{kind}", function=reported()[name].function, output=paths[name], **given)
        )
    return [
        *commands,
        step(
            "results:experiment_report", experiment="made", results=list(paths.values()), output="report.html"
        ),
    ]


# Each job's way to prepare its commands, its usual size, and the unit of that.
JOBS = {
    "plan": (plan, 5, "runs"),
    "detect_clip": (lambda folder, seconds: detect(folder, seconds=seconds), 10, "seconds"),
    "detect_files": (detect, 1000, "files"),
    "evaluate": (evaluate, 1168, "clips"),
    "evaluate_psds": (lambda folder, clips: evaluate(folder, clips, thresholds=10), 1168, "clips"),
    "synthesis": (synthesis, 400, "clips"),
    "report": (report, 1168, "clips"),
}


def measure(prepare, size):
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(
            [sys.executable, "-c", MEASURE],
            input=json.dumps(prepare(Path(folder), size), default=str),
            cwd=folder,
            env=os.environ | {"OMP_NUM_THREADS": "1"},
            capture_output=True,
            text=True,
        )
    if done.returncode:
        sys.exit(done.stderr)
    return dict(zip(("seconds", "cpu_seconds", "peak_mb"), map(float, done.stdout.split()), strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(JOBS)}")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    if unknown := set(options.names) - set(JOBS):
        parser.error(f"there is no job {', '.join(sorted(unknown))}")
    results = {}
    for name in options.names or JOBS:
        prepare, usual, unit = JOBS[name]
        for size in (usual, 10 * usual):
            result = results.setdefault(name, {})[size] = measure(prepare, size)
            figures = "{seconds:6.1f} s {cpu_seconds:6.1f} CPU-s {peak_mb:6.0f} MB".format(**result)
            line = f"{name:<14}{size:>7,} {unit:<8}{figures}"
            print(line, file=sys.stderr if options.json else sys.stdout, flush=True)
    if options.json:
        print(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
