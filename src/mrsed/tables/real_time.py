"""How long each system takes, for the length of the audio."""

import numpy as np

from mrsed.results.sources import Sources
from mrsed.tables.table import Table, over_runs


def build(sources: Sources) -> Table:
    timings = [timing for [timing] in sources.json_by_system("timing").values()]
    factors = np.array([np.divide(timing["seconds"], timing["audio_seconds"]) for timing in timings]).T
    machines = "; ".join(dict.fromkeys(timing["machine"] for timing in timings))
    caption = (
        "Seconds taken for each second of audio, from files to events, one file at a time. Mean and sample "
        f"standard deviation of {len(factors)} passes over {timings[0]['clips']} {sources.subject.split} "
        f"clips ({timings[0]['audio_seconds']:.0f} s), on {machines}."
    )
    return over_runs(caption, "system", sources.subject.systems, {"factor": factors}, decimals=4)
