"""Table 2: the pooling of each block of the network."""

from itertools import zip_longest

import pandas as pd

from mrsed.features.settings import TIME_POOLING
from mrsed.results.sources import Sources
from mrsed.results.tables.table import Table


def build(sources: Sources) -> Table:
    rows = []
    for name, resolution in sources.subject.resolutions.items():
        row = {"resolution": name, "n_mel": resolution["mel_bands"]}
        for block, (time, mel) in enumerate(
            zip_longest(TIME_POOLING, resolution["mel_pooling"], fillvalue=1), 1
        ):
            row |= {f"time{block}": time, f"mel{block}": mel}
        rows.append(row)
    return Table(
        "The pooling of each convolutional block, along time and along mel bands.", pd.DataFrame(rows)
    )
