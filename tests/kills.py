"""Kills every rule at random moments, and compares the results with those of an undisturbed run.

python tests/kills.py FOLDER [SEED]
"""

import os
import random
import re
import signal
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil
from desed_sites import StandIn
from workflows import Folder, by_rule, small_config

VICTIMS = ("everything", "job", "snakemake")  # a power cut, the out-of-memory killer, a lost terminal
MORE_KILLS = {
    "train": 6,
    "features": 2,
    "predict": 2,
    "desed_ingredient": 4,
    "desed_fetch": 3,
    "desed_render": 2,
    "desed_clips": 2,
    "desed_draw": 2,
    "folder_soundbank": 2,
    "folder_synthesise": 2,
}
OTHER_CORPORA = [
    *(
        f"{corpus}/{name}"
        for corpus in ("desed", "folder")
        for name in ("about.json", "classes.json", "strong/clips.tsv", "strong/labels.tsv")
    ),
    "desed/weak/clips.tsv",
    "drawn/strong/clips.tsv",
]
_JOB_LOG = re.compile(r"^ +log: (\S+)$")


def wait_for(condition, process):
    while not condition() and process.poll() is None:
        time.sleep(0.005)


def kill(process, victim, log=""):
    """`process` is a Snakemake that leads its own session. Returns whether the victim was still there."""
    if process.poll() is not None:
        return False
    if victim == "everything":
        os.killpg(process.pid, signal.SIGKILL)
    elif victim == "snakemake":
        process.kill()
    else:
        killed = False
        for child in psutil.Process(process.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                if log in child.cmdline():
                    child.kill()
                    killed = True
        return killed
    return True


def _working_seconds(folder, job):
    """From the end of the job's imports, when it takes its lock, until Snakemake marked it as done."""
    log, output = folder / job["log"], folder / job["output"].split(", ")[0]
    return output.stat().st_mtime - log.with_name(f".{log.stem}.lock").stat().st_mtime


def build_under_fire(folder, targets, kills, undisturbed, seed):
    """Run the same command until it ends, killing each rule up to `kills[rule]` times. Returns the kills."""
    chance, jobs = random.Random(seed), {job["log"]: job for job in folder.planned(*targets)}
    left, done = Counter(kills), []
    while True:
        process, output, victim = folder.start(*targets, start_new_session=True), "", None
        for line in process.stdout:
            output += line
            if not (started := _JOB_LOG.match(line)):
                continue
            if victim:  # the job had ended just before its kill
                left[done.pop()[0]] += 1
                victim = None
            if left[(job := jobs[started[1]])["rule"]]:
                wait_for((folder / job["log"]).exists, process)
                time.sleep(chance.uniform(0, _working_seconds(undisturbed, job)))
                victims = (chance.choice(VICTIMS), "everything")
                if victim := next((each for each in victims if kill(process, each, job["log"])), None):
                    left[job["rule"]] -= 1
                    done.append((job["rule"], victim))
                if victim != "job":
                    break
        process.stdout.close()
        if process.wait() == 0:
            return done
        assert victim, output
        (folder / job["log"]).unlink(missing_ok=True)
        if victim != "job":
            folder.run(*targets, "--unlock")


def _campaign(top, config, targets, seed):
    undisturbed, disturbed = (Folder.with_sounds(top / name, config) for name in ("undisturbed", "disturbed"))
    rules = by_rule(disturbed.planned(*targets))
    undisturbed.run(*targets)
    kills = {rule: MORE_KILLS.get(rule, 1) for rule in rules}
    done = build_under_fire(disturbed, targets, kills, undisturbed, seed)
    expected, found = undisturbed.results(), disturbed.results()
    differing = sorted(name for name in expected | found if expected.get(name) != found.get(name))
    print(f"{top.name}: {len(done)} kills, of {dict(Counter(victim for _, victim in done))}")
    print(f"Never hit, of {len(rules)} rules: {sorted(rules.keys() - dict(done))}")
    print(
        f"{len(expected)} files compared; differing: {differing}; partial: {disturbed.partials()}", flush=True
    )
    return not differing and not disturbed.partials()


def main(top, seed=0):
    (top := Path(top).resolve()).mkdir()
    corpus = {
        "soundbank": "results/soundbanks/demo",
        "evaluation_soundbank": "results/soundbanks/demo-evaluation",
        "clips": {"strong": 16, "validation": 8, "evaluation": 4},
    }
    config = small_config(corpus=corpus) | {"default_experiment": "small"}
    parts = {
        "experiment": ["results/report.html"],
        "corpora": [f"results/corpora/{name}" for name in OTHER_CORPORA],
    }
    with StandIn(top, clips=3).serve() as sites, ThreadPoolExecutor() as pool:
        desed = sites["corpora"]["desed"]
        config["corpora"] |= {
            "desed": desed,
            "drawn": desed | {"drawn": {"clips": 4}},
            "folder": {"kind": "folder", "path": "sounds", "clip_seconds": 2, "clips": {"strong": 8}},
        }
        passed = list(pool.map(lambda name: _campaign(top / name, config, parts[name], int(seed)), parts))
    sys.exit(not all(passed))


if __name__ == "__main__":
    main(*sys.argv[1:])
