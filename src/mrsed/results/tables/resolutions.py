"""Table 1: the settings of each resolution."""

import pandas as pd

from mrsed.results.sources import Sources
from mrsed.results.tables.table import Table

_ROWS = {"N": "fft", "L": "window", "R": "hop", "n_mel": "mel_bands"}


def build(sources: Sources) -> Table:
    subject = sources.subject
    caption = (
        "The FFT length (N), window (L) and hop (R) of each resolution, in samples at "
        f"{subject.settings['corpus']['sample_rate']:,} Hz, and its number of mel bands."
    )
    columns = {name: [each[key] for key in _ROWS.values()] for name, each in subject.resolutions.items()}
    return Table(caption, pd.DataFrame({"setting": list(_ROWS), **columns}))
