"""Times mrsed beside the obvious implementation of the same work, in one run, on one thread.

    python benchmarks/run.py [NAME...] [--json]

The best of several repeats counts, so the two seconds that compiling takes in each process do not.
The baseline of threshold_sweep is timed on every tenth threshold, and multiplied by ten.
The baselines are the tests' oracles, so this needs the `dev` extra.
"""

import argparse
import json
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "tests"))

import torch
from threadpoolctl import threadpool_limits

from mrsed.model.device import keep_freed_memory

with warnings.catch_warnings(action="ignore", category=UserWarning):  # sed_eval imports pkg_resources
    from cases import CASES
    from gpu import train_gpu

NAMES = [*CASES, "train_gpu"]
ENOUGH_SECONDS = 4


def best_seconds(work: Callable[[], object]) -> float:
    """Repeats short work, so that warming up does not count."""
    seconds: list[float] = []
    while sum(seconds) < ENOUGH_SECONDS or (len(seconds) < 2 and sum(seconds) < 3 * ENOUGH_SECONDS):
        started = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - started)
    return min(seconds)


def measure(name: str) -> dict[str, float]:
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        if name == "train_gpu":
            return train_gpu(Path(folder))
        ours, baseline, baseline_share = CASES[name](Path(folder))
        keep_freed_memory()  # as mrsed's programs do, and for the baseline too
        baseline_seconds = best_seconds(baseline) / baseline_share
        return {"seconds": best_seconds(ours), "baseline_seconds": baseline_seconds}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(NAMES)}")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    if unknown := set(options.names) - set(NAMES):
        parser.error(f"there is no benchmark {', '.join(sorted(unknown))}")
    results, measured = {}, {}
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for name in options.names or NAMES:
            if name == "train_gpu" and not torch.cuda.is_available():
                print(f"{name:<18}not measured: PyTorch finds no GPU", file=sys.stderr)
                continue
            work = "train_step_fp32" if name == "train_step" else name
            if work not in measured:
                measured[work] = pool.submit(measure, work).result()
            results[name] = measured[work]
            ours, baseline = results[name].values()
            line = f"{name:<18}{ours:#9.4g} s, baseline {baseline:#9.4g} s: {baseline / ours:.1f}x"
            if work != name:
                line += f" (the measurement of {work}, as the CPU's kernels never use bfloat16)"
            print(line, file=sys.stderr if options.json else sys.stdout, flush=True)
    if options.json:
        print(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
