"""How long each system takes, for the length of the audio."""

from mrsed.core.files import read_json
from mrsed.results.sources import Sources
from mrsed.results.tables.table import Table, over_runs


def build(sources: Sources) -> Table:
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
