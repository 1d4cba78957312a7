"""Times whole programs, start-up included. The tests' helpers make the data, so this needs the `dev` extra.

python benchmarks/jobs.py [NAME...]          small jobs on one core, at their usual size and ten times that
python benchmarks/jobs.py --cores DETECTOR   detect and survey on 48 kHz FLAC, on two cores and on one
python benchmarks/jobs.py --demo CHECKOUT    `make demo` here and in an older checkout, on two cores
python benchmarks/jobs.py --audio            the audio reader, against soundfile and PyAV alone
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import deque
from contextlib import suppress
from itertools import product
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "tests"))

import av
import numpy as np
import pandas as pd
import soundfile
from detectors import detector_of
from made_results import Made, plan_with
from recordings import encode, tones
from soundbanks import make_soundbank, noise, save

from mrsed.core.audio import stream_audio
from mrsed.core.events import label_table, write_labels
from mrsed.core.tsv import write_tsv
from mrsed.corpora.synthesis.settings import SplitSettings
from mrsed.corpora.synthesis.soundbank import checked_sounds, write_index
from mrsed.model.network import build_network
from mrsed.results.catalogue import reported
from mrsed.results.sidecar import write_sidecar
from mrsed.results.sources import Sources
from mrsed.workflow.launch import snakemake_command, workflow_folder
from mrsed.workflow.steps.scoring import score_f1

MRSED = [sys.executable, "-c", "from mrsed.cli.main import app; app()"]
RATE = 48_000
CODECS = {
    "16.wav": "pcm_s16le",
    "24.wav": "pcm_s24le",
    "a.flac": "flac",
    "a.opus": "libopus",
    "a.webm": "libopus",
    "a.mp3": "libmp3lame",
    "a.m4a": "aac",
}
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


def survey_plan(folder, files):
    detect(folder, files)
    return [[*MRSED, "survey", "detector.pt", "audio", "-o", "survey", "--", "--dry-run"]]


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
    paths = {"index": ["sounds.tsv"], "scenes": "scenes", "clips": "clips.tsv", "labels": "labels.tsv"}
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
    "survey_plan": (survey_plan, 5000, "files"),
    "evaluate": (evaluate, 1168, "clips"),
    "evaluate_psds": (lambda folder, clips: evaluate(folder, clips, thresholds=10), 1168, "clips"),
    "synthesis": (synthesis, 400, "clips"),
    "report": (report, 1168, "clips"),
}


def measure(prepare, size, cores=1):
    """The commands that `prepare` gives for a folder and a size, pinned to that many cores."""
    environment = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(
            [sys.executable, "-c", MEASURE],
            input=json.dumps(prepare(Path(folder), size), default=str),
            cwd=folder,
            env=environment,
            preexec_fn=lambda: os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores]),
            capture_output=True,
            text=True,
        )
    if done.returncode:
        sys.exit(done.stderr)
    return dict(zip(("seconds", "cpu_seconds", "peak_mb"), map(float, done.stdout.split()), strict=True))


def shown(title, result):
    figures = "{seconds:6.1f} s {cpu_seconds:6.1f} CPU-s {peak_mb:6.0f} MB".format(**result)
    print(f"{title:<32}{figures}", flush=True)
    return result["seconds"]


def compare_cores(detector, hours):
    minutes, calls = round(60 * hours), [(onset, onset + 1, "low") for onset in range(2, 60, 6)]
    minute = (tones(60, calls, RATE) + np.random.default_rng(0).normal(0, 0.003, 60 * RATE)).astype("f4")
    with tempfile.TemporaryDirectory() as scratch:
        one, many = Path(scratch, "one file"), Path(scratch, "many files")
        one.mkdir()
        many.mkdir()
        with soundfile.SoundFile(one / "20240501_000000.flac", "w", RATE, 1) as file:
            for _ in range(minutes):
                file.write(minute)
        soundfile.write(first := Path(scratch, "minute.flac"), minute, RATE)
        for start in pd.date_range("2024-05-01", periods=minutes, freq="min"):
            (many / f"{start:%Y%m%d_%H%M%S}.flac").hardlink_to(first)

        def search(_, arguments):
            return [[*MRSED, arguments[0], detector.resolve(), arguments[1], "-o", "found"]]

        for cores in (1, 2):  # so that no timed run compiles kernels
            measure(search, ("detect", first), cores)
        for command, audio in product(("detect", "survey"), (one, many)):
            title = f"{command}, {audio.name}, cores:"
            alone, shared = (shown(f"{title} {n}", measure(search, (command, audio), n)) for n in (1, 2))
            print(f"Ratio: {alone / shared:.2f}")


def demo(folder, checkout):
    """In a fresh copy with no compiled kernels, and with the libraries that are installed here."""
    left_out = shutil.ignore_patterns(".*", "__pycache__")
    for name in ("src", "workflow", "profiles", "envs"):
        shutil.copytree(checkout / name, folder / name, ignore=left_out)
    for name in ("Makefile", "Snakefile", "config.yaml"):
        shutil.copy(checkout / name, folder)
    variables = {"BIN": Path(sys.executable).parent, "PYTHONPATH": folder / "src", "XDG_CACHE_HOME": folder}
    return [["make", "demo", "--old-file=setup", *(f"{name}={value}" for name, value in variables.items())]]


def compare_demos(older):
    seconds = [shown(str(each), measure(demo, each, cores=2)) for each in (older, workflow_folder())]
    print(f"Ratio: {seconds[0] / seconds[1]:.2f}")


def decode_with_pyav(path):
    with av.open(path) as container:
        yield from (frame.to_ndarray() for frame in container.decode(audio=0))


def reading_time(blocks, path):
    started = time.process_time()
    deque(blocks(path), maxlen=0)
    return time.process_time() - started


def compare_readers():
    """The best of three readings of mono 48 kHz, with no resampling."""
    readers = {
        "mrsed": lambda path: stream_audio(path, RATE),
        "PyAV": decode_with_pyav,
        "soundfile": lambda path: soundfile.blocks(path, 1 << 19, dtype="float32"),
    }
    for (name, codec), seconds in product(CODECS.items(), (30, 300)):
        with tempfile.TemporaryDirectory() as folder:
            path, line = encode(Path(folder, name), tones(seconds, [], RATE), RATE, codec), ""
            for reader, blocks in readers.items():
                with suppress(soundfile.LibsndfileError):
                    line += f"{reader:>12} {1000 * min(reading_time(blocks, path) for _ in range(3)):4.0f}"
        print(f"{name:<7}{seconds:4} s, in CPU-ms:{line}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(JOBS)}")
    parser.add_argument("--cores", type=Path, metavar="DETECTOR")
    parser.add_argument("--hours", type=float, default=10, help="of audio, for --cores")
    parser.add_argument("--demo", type=Path, metavar="CHECKOUT")
    parser.add_argument("--audio", action="store_true")
    options = parser.parse_args()
    if unknown := set(options.names) - set(JOBS):
        parser.error(f"there is no job {', '.join(sorted(unknown))}")
    if options.cores:
        compare_cores(options.cores, options.hours)
    elif options.demo:
        compare_demos(options.demo)
    elif options.audio:
        compare_readers()
    else:
        for name in options.names or JOBS:
            prepare, usual, unit = JOBS[name]
            for size in (usual, 10 * usual):
                shown(f"{name}, {size:,} {unit}", measure(prepare, size))


if __name__ == "__main__":
    main()
