"""Judges many sets of detections against the same held-out labels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import numpy.typing as npt

from mrsed.core.events import IndexedEvents, Labels
from mrsed.metrics.intervals import Intervals
from mrsed.metrics.matching import Counts, match_events, match_partners
from mrsed.metrics.settings import COLLAR_SECONDS, OFFSET_FRACTION
from mrsed.metrics.unannotated import Unannotated


class Judge:
    """What lies in an unannotated span is neither right nor wrong. Instants are judged by their onsets."""

    def __init__(
        self,
        reference: Labels,
        filenames: Sequence[str],
        classes: Sequence[str],
        collar: float = COLLAR_SECONDS,
        offset_fraction: float = OFFSET_FRACTION,
    ) -> None:
        self._unannotated = Unannotated(reference, filenames, classes)
        events = IndexedEvents.from_table(reference, filenames, classes)
        group = events.recording * len(classes) + events.label
        reach = collar * (events.onset == events.offset)
        self._labelled = Intervals(group, events.onset - reach, events.offset + reach)
        truth = self._truth = self._unannotated.scored(events)
        self._lasts = np.bincount(truth.label, truth.offset - truth.onset, len(classes)) > 0
        self._recordings, self._terms = len(filenames), (len(classes), collar, offset_fraction)

    def _comparable(self, found: IndexedEvents) -> IndexedEvents:
        return replace(found, offset=np.where(self._lasts[found.label], found.offset, found.onset))

    def counts(self, found: IndexedEvents) -> Counts:
        estimate = self._comparable(self._unannotated.scored(found))
        return match_events(self._truth, estimate, self._recordings, *self._terms)

    def false_alarms(self, found: IndexedEvents) -> npt.NDArray[np.int64]:
        """Count, for each class, the detections that overlap no event of that class.

        An onset with no offset counts as reaching one collar to each side.
        """
        found, classes = self._unannotated.scored(found), self._terms[0]
        detected = Intervals(found.recording * classes + found.label, found.onset, found.offset)
        rows, start, end = detected.without(self._labelled)
        untouched = rows[(start == found.onset[rows]) & (end == found.offset[rows])]
        return np.bincount(found.label[untouched], minlength=classes)

    def verdicts(self, found: IndexedEvents) -> tuple[npt.NDArray[np.int64], npt.NDArray[np.bool_]]:
        """Return the positions of the events that can be judged, and whether each of them is right."""
        partners = match_partners(
            self._truth, self._comparable(self._unannotated.scored(found)), *self._terms
        )
        judged = np.flatnonzero(self._unannotated.is_scored(found))
        return judged, np.isin(np.arange(len(judged)), partners)
