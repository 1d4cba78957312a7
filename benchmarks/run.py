"""Times mrsed beside the alternatives for the same work, in one run, on one thread, in CPU-seconds.

    python benchmarks/run.py [NAME...] [--json]

The sides take turns, and the best turn of each counts, so compiling and warming up do not. Where there
are several alternatives, the fastest is the baseline. docs/speed.md describes each name.
This needs the `dev` extra.
"""

import argparse
import json
import sys
import tempfile
import time
import warnings
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "tests"))

import torch
from threadpoolctl import threadpool_limits

from mrsed.model.device import keep_freed_memory

with warnings.catch_warnings(action="ignore", category=UserWarning):  # sed_eval imports pkg_resources
    from cases import CASES, train_step_compiled
    from gpu import train_gpu
    from parts import PARTS

USUAL = CASES | PARTS
PREPARED = USUAL | {"train_step_compiled": train_step_compiled}  # which takes minutes to compile
NAMES = [*PREPARED, "train_gpu"]
FEWEST_TURNS, FEWEST_SECONDS = 3, 3


def best_seconds(sides):
    best, turns, started = dict.fromkeys(sides, float("inf")), 0, time.process_time()
    while turns < FEWEST_TURNS or time.process_time() - started < FEWEST_SECONDS:
        for name, work in sides.items():
            before = time.process_time()
            work()
            best[name] = min(best[name], time.process_time() - before)
        turns += 1
    return best


def measure(name):
    """mrsed's seconds, and those of each alternative."""
    with tempfile.TemporaryDirectory() as folder:
        if name == "train_gpu":
            seconds = train_gpu(Path(folder))
            return seconds["seconds"], {"a DataLoader": seconds["baseline_seconds"]}
        ours, alternatives, share = PREPARED[name](Path(folder))
        best = best_seconds({"mrsed": ours, **alternatives})
        return best.pop("mrsed"), {other: seconds / share for other, seconds in best.items()}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(NAMES)}")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    if unknown := set(options.names) - set(NAMES):
        parser.error(f"there is no benchmark {', '.join(sorted(unknown))}")
    torch.set_num_threads(1)
    threadpool_limits(1)
    keep_freed_memory()  # as mrsed's programs do, and for the alternatives too
    results = {}
    for name in options.names or [*USUAL, "train_gpu"]:
        if name == "train_gpu" and not torch.cuda.is_available():
            print(f"{name:<24}not measured: PyTorch finds no GPU", file=sys.stderr)
            continue
        ours, others = measure(name)
        results[name] = {"seconds": ours, "baseline_seconds": min(others.values())}
        ratios = "; ".join(
            f"{other} {seconds:#.3g} s, {seconds / ours:.1f}x" for other, seconds in others.items()
        )
        print(
            f"{name:<24}{ours:#8.3g} s; {ratios}", file=sys.stderr if options.json else sys.stdout, flush=True
        )
    if options.json:
        print(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
