"""Array operations on intervals of time that belong to numbered groups."""

from typing import NamedTuple, TypeAlias

import numpy as np
import numpy.typing as npt

from mrsed.errors import InputError

Indices: TypeAlias = npt.NDArray[np.int64]
Floats: TypeAlias = npt.NDArray[np.float64]

MAX_PAIRS = 20_000_000


def timeline(group: Indices, time: Floats) -> npt.NDArray[np.complex128]:
    """Return keys that sort by group and then by time, as complex numbers do, without rounding either."""
    return group + 1j * time


def pairs_in_ranges(first: Indices, stop: Indices) -> tuple[Indices, Indices]:
    """Return every pair (i, j) with first[i] <= j < stop[i], as two arrays."""
    sizes = np.maximum(stop - first, 0)
    if sizes.sum() > MAX_PAIRS:
        raise InputError(
            f"too many events lie on top of one another to be scored ({sizes.sum():,} pairs; the limit is "
            f"{MAX_PAIRS:,}). Are rows repeated, or do several recordings share a name?"
        )
    rows = np.repeat(np.arange(len(sizes)), sizes)
    return rows, np.arange(len(rows)) + (first - np.cumsum(sizes) + sizes)[rows]


def overlapping_runs(group: Indices, start: Floats, end: Floats) -> tuple[Indices, Floats, Floats]:
    """Chain the intervals that overlap within a group; those that only touch stay apart.

    Returns each interval's run, and each run's start and end. Runs are numbered by group and then by time.
    """
    starts = timeline(group, start)
    order = np.argsort(starts, kind="stable")
    reach = np.maximum.accumulate(timeline(group, end)[order])
    opens = np.ones(len(order), bool)
    opens[1:] = starts[order[1:]] >= reach[:-1]
    run = np.empty_like(order)
    run[order] = np.cumsum(opens) - 1
    return run, start[order[opens]], reach.imag[np.roll(opens, -1)]


class Intervals(NamedTuple):
    group: Indices
    start: Floats
    end: Floats

    def at(self, rows: Indices) -> "Intervals":
        return Intervals(self.group[rows], self.start[rows], self.end[rows])

    def merged(self) -> "Intervals":
        """Join the intervals that overlap, and sort them by group and time."""
        run, start, end = overlapping_runs(*self)
        return Intervals(self.group[np.unique(run, return_index=True)[1]], start, end)

    def without(self, holes: "Intervals") -> tuple[Indices, Floats, Floats]:
        """Cut each group's holes out of its intervals.

        Returns the position of the interval that each piece came from, and the pieces' starts and ends.
        """
        holes = holes.merged()
        first = timeline(holes.group, holes.end).searchsorted(timeline(self.group, self.start), "right")
        stop = timeline(holes.group, holes.start).searchsorted(timeline(self.group, self.end))
        stop = np.maximum(first, stop)
        # Piece j lies between holes j - 1 and j. The padding stands for holes that are never looked at.
        row, j = pairs_in_ranges(first, stop + 1)
        start = np.where(j == first[row], self.start[row], np.append(0.0, holes.end)[j])
        end = np.where(j == stop[row], self.end[row], np.append(holes.start, 0.0)[j])
        kept = (end > start) | (first == stop)[row]
        return row[kept], start[kept], end[kept]
