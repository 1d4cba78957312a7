"""The figures that de Benito-Gorrón et al. report on DESED, as they print them.

Tables 3-11 and the real-time factors are from their article; the rest is from their technical report.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

from mrsed.corpora.desed.layout import CLASS_NAMES


class Published(NamedTuple):
    value: str
    std: str


Cells: TypeAlias = dict[tuple[str, str], Published]  # by row and column


def _cells(rows: Sequence[str], columns: Mapping[str, str]) -> Cells:
    """Each column holds its rows in turn; a dash is an empty cell."""
    return {
        (row, column): Published(*cell.partition("±")[::2])
        for column, text in columns.items()
        for row, cell in zip(rows, text.split(), strict=True)
        if cell != "-"
    }


_F1_ROWS = (*CLASS_NAMES, "macro")
_SYSTEMS = ("BS", "3res", "5res")
_BS_F1 = "42.0±1.4 27.4±1.6 41.0±2.1 20.8±2.1 16.5±1.0 37.2±2.9 20.9±4.8 30.4±2.6 45.2±1.5 38.9±3.3 32.0±1.1"

PUBLISHED = {
    "table3": _cells(
        _F1_ROWS,
        {
            "T++": "42.1±1.5 32.9±3.2 38.4±1.8 20.8±1.5 15.1±0.7 32.8±4.2 "
            "23.5±2.2 31.7±3.3 42.7±3.1 40.1±1.7 32.0±1.3",
            "T+": "43.8±2.1 32.3±1.4 40.0±1.8 21.9±1.1 17.1±2.6 35.5±4.7 "
            "23.9±2.3 29.8±2.2 47.1±2.9 39.9±2.3 33.1±0.9",
            "BS": _BS_F1,
            "F+": "42.2±3.1 30.0±2.6 39.3±3.9 22.6±1.7 12.3±1.1 36.2±5.4 "
            "23.9±2.2 27.6±1.8 46.2±2.6 44.5±4.1 32.5±1.5",
            "F++": "41.0±2.0 30.9±3.9 34.7±2.3 21.0±1.2 12.8±2.7 41.1±2.9 "
            "22.2±2.6 27.2±1.6 46.3±1.8 40.1±5.0 31.7±1.0",
        },
    ),
    "table4": _cells(
        _F1_ROWS,
        {
            "BS": _BS_F1,
            "3res": "46.0±0.8 43.2±4.3 43.7±1.9 23.4±1.5 18.1±1.5 43.8±1.8 "
            "28.0±3.8 36.7±3.1 47.3±1.5 51.4±3.5 38.2±1.1",
            "5res": "46.9±0.8 44.6±3.2 44.8±0.5 24.7±1.0 18.9±1.7 45.8±3.2 "
            "29.6±2.5 38.5±1.4 48.9±1.1 54.6±2.9 39.8±0.8",
            "5xBS": "43.7±1.1 37.6±0.6 41.6±0.6 23.3±0.9 18.3±0.7 41.2±0.5 "
            "23.6±3.5 36.0±1.4 47.5±0.6 44.7±1.6 35.8±0.7",
        },
    ),
    "table5": _cells(
        ("psds", "psds_cross_trigger", "psds_macro"),
        {
            "BS": "0.584 0.498 0.400",
            "3res": "0.657 0.595 0.467",
            "5res": "0.666 0.609 0.479",
            "5xBS": "0.635 0.564 0.451",
        },
    ),
    "table6": _cells(CLASS_NAMES, {"threshold": "0.31 0.49 0.65 0.31 0.69 0.61 0.29 0.45 0.83 0.65"}),
    "table7": _cells(
        _F1_ROWS,
        {
            "5res": "47.2 49.5 45.2 23.9 18.6 46.8 29.7 39.6 49.9 58.7 40.9",
            "5res-thr": "48.2 50.0 47.3 25.2 22.3 49.0 34.3 41.6 55.6 61.0 43.4",
        },
    ),
    "table8": _cells(
        _F1_ROWS,
        {
            "5res": "46.5 44.2 66.2 25.4 18.7 53.2 40.6 31.8 51.3 52.8 43.0",
            "5res-thr": "47.8 43.7 68.4 23.5 23.9 56.0 36.0 31.9 59.3 57.6 44.8",
        },
    ),
    "table9": _cells(
        _SYSTEMS,
        {
            "validation": "36.1±0.8 39.4±1.1 40.9±0.8",
            "non_overlapped": "36.4±0.5 39.4±1.1 40.9±0.7",
            "overlapped": "10.6±0.9 13.5±5.6 14.8±5.6",
            "validation_gain": "- 9.2 13.1",
            "non_overlapped_gain": "- 8.4 12.6",
            "overlapped_gain": "- 27.8 40.0",
        },
    ),
    "table10": _cells(
        (*CLASS_NAMES, "total"),
        {
            "validation": "420 96 341 567 570 65 94 237 1754 92 4236",
            "non_overlapped": "412 88 337 403 551 54 92 226 1396 82 3641",
            "overlapped": "3 0 1 162 16 0 0 3 338 1 524",
        },
    ),
    "table11": _cells(CLASS_NAMES, {"ratio": "0.56 0.59 0.52 0.61 0.71 0.31 0.57 0.59 0.58 0.58"}),
    "durations": _cells(
        CLASS_NAMES,
        {
            "events": "587 370 731 1123 824 345 229 270 2760 343",
            "seconds": "1.10±1.43 2.36±2.04 1.11±0.81 0.61±0.49 0.92±0.93 "
            "4.61±2.69 5.06±3.07 3.81±2.53 1.13±0.82 5.87±3.28",
        },
    ),
    "real_time": _cells(_SYSTEMS, {"factor": "0.02 0.04 0.07"}),
}

# These are the technical report's Tables 4 and 5, whose baseline is the organisers' own.
TECHNICAL_REPORT = _cells(
    (*_F1_ROWS, "psds", "psds_cross_trigger", "psds_macro"),
    {
        "5xBS": "45.0 38.3 42.0 23.2 19.6 41.6 26.7 36.9 47.6 47.7 36.9 0.635 0.564 0.451",
        "3res": "46.1 46.4 42.2 22.1 17.7 41.8 30.0 38.2 48.0 54.8 38.7 0.657 0.595 0.467",
        "5res": "47.2 49.5 45.2 23.9 18.6 46.8 29.7 39.6 49.9 58.7 40.9 0.666 0.609 0.479",
        "5res-thr": "48.2 50.0 47.3 25.2 22.3 49.0 34.3 41.6 55.6 61.0 43.4 - - -",
        "baseline": "- - - - - - - - - - 34.8 0.610 0.524 0.433",
    },
)

# Why a published figure may differ from ours though all is well.
REMARKS = {
    "table4": "The article's text gives 36.9 for 5xBS, which is the single run of the technical report. "
    "The organisers' baseline scores 34.8.",
    "table5": "The published values are of single runs. The organisers' baseline has a PSDS of 0.610.",
    "table10": "The paper's own definition, which is followed here, does not give its last two columns.",
    "table9": "The paper's subsets differ from these; see Table 10.",
    "durations": "The published figures are for a synthetic set of 2,536 clips.",
    "real_time": "The published factors were measured on 15 CPU cores and a GeForce RTX 2080.",
}
