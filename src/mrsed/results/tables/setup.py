"""Tables of the resolutions' settings, and of the systems' speed."""

from itertools import zip_longest

import pandas as pd

from mrsed.core.files import read_json
from mrsed.results.catalogue import Result
from mrsed.results.sources import Sources
from mrsed.results.tables.table import Table, over_runs

_ROWS = {"N": "fft", "L": "window", "R": "hop", "n_mel": "mel_bands"}


@Result("table1", "Table 1", "Resolutions", compares=("single",))
def resolutions(sources: Sources) -> Table:
    sources.require_resolutions()
    subject = sources.subject
    caption = (
        "The FFT length (N), window (L) and hop (R) of each resolution, in samples at "
        f"{subject.settings['corpus']['sample_rate']:,} Hz, and its number of mel bands."
    )
    columns = {name: [each[key] for key in _ROWS.values()] for name, each in subject.resolutions.items()}
    return Table(caption, pd.DataFrame({"setting": list(_ROWS), **columns}))


@Result("table2", "Table 2", "Resolutions", compares=("single",))
def pooling(sources: Sources) -> Table:
    sources.require_resolutions()
    rows = []
    for name, resolution in sources.subject.resolutions.items():
        row = {"resolution": name, "n_mel": resolution["mel_bands"]}
        for block, (time, mel) in enumerate(
            zip_longest(resolution["time_pooling"], resolution["mel_pooling"], fillvalue=1), 1
        ):
            row |= {f"time{block}": time, f"mel{block}": mel}
        rows.append(row)
    return Table(
        "The pooling of each convolutional block, along time and along mel bands.", pd.DataFrame(rows)
    )


@Result(
    "real_time",
    "Real-time factors",
    "Training and speed",
    ("validation",),
    ("timing",),
    ("timed",),
    first_run_only=True,
)
def real_time(sources: Sources) -> Table:
    timing = read_json(sources.paths("timing")[0])
    passes, audio_seconds = timing["passes"], timing["audio_seconds"]
    columns = {
        column: [[seconds[clock] / audio_seconds for seconds in systems] for systems in passes]
        for column, clock in (("factor", "wall"), ("cpu_factor", "cpu"))
    }
    caption = (
        "Seconds of wall time, and of CPU time, for each second of audio: from files to events, one file at "
        f"a time. Mean and sample standard deviation of {len(passes)} passes over {timing['clips']} "
        f"{sources.subject.split} clips ({audio_seconds:.0f} s), on {timing['machine']}."
    )
    # Passes are not runs: their range says nothing of a figure measured on another machine.
    return Table(caption, over_runs(caption, "system", sources.subject.systems, columns).cells, decimals=4)
