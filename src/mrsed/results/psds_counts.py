"""PSDS from counts per clip, so that a bootstrap can weight the clips.

The counts are psds_eval's, but for an intersection exactly on a criterion, which its rounding may reject.
"""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array, hstack

from mrsed.core.events import IndexedEvents
from mrsed.metrics.intervals import Floats, Indices, overlapping_runs
from mrsed.metrics.settings import MAX_FALSE_POSITIVES_PER_HOUR, PSDS_SETTINGS, Criteria

_ROUNDING = 1e-8  # seconds


def _merged(events: IndexedEvents, classes: int) -> IndexedEvents:
    lasting = events.offset > events.onset
    group = (events.recording * classes + events.label)[lasting]
    run, onset, offset = overlapping_runs(group, events.onset[lasting], events.offset[lasting])
    recording, label = np.divmod(group[np.unique(run, return_index=True)[1]], classes)
    return IndexedEvents(recording, label, onset, offset)


def _selected(events: IndexedEvents, kept: Indices) -> IndexedEvents:
    return IndexedEvents(**{name: values[kept] for name, values in vars(events).items()})


def _covered(events: IndexedEvents, label: Indices | int, cover: IndexedEvents, classes: int) -> Floats:
    """The seconds of each event that `cover`'s events of that label cover. Both are `_merged`."""
    if not len(cover.onset):
        return np.zeros(len(events.onset))
    group, cover_group = events.recording * classes + label, cover.recording * classes + cover.label
    lengths = cover.offset - cover.onset
    before = np.cumsum(lengths) - lengths

    def covered_until(time: Floats) -> Floats:
        last = np.maximum(np.searchsorted(cover_group + 1j * cover.onset, group + 1j * time) - 1, 0)
        elapsed = np.select(
            [cover_group[last] < group, cover_group[last] > group], [np.inf, 0], time - cover.onset[last]
        )
        return before[last] + elapsed.clip(0, lengths[last])

    return covered_until(events.offset) - covered_until(events.onset)


def _reaches(covered: Floats, events: IndexedEvents, share: float) -> Indices:
    return np.flatnonzero(covered + _ROUNDING >= share * (events.offset - events.onset))


class PsdsCounts:
    def __init__(
        self, reference: IndexedEvents, points: Sequence[IndexedEvents], durations: Floats, classes: int
    ) -> None:
        self._truth, self._durations, self._classes = _merged(reference, classes), durations, classes
        self._events = self._tally(self._truth)
        self._seconds = self._tally(self._truth, self._truth.offset - self._truth.onset)
        detections = [_merged(events, classes) for events in points]
        self._counts = {
            criteria: hstack([tally for found in detections for tally in self._count(found, criteria)])
            for criteria in {setting.criteria for setting in PSDS_SETTINGS.values()}
        }

    def _tally(self, events: IndexedEvents, amounts: Floats | None = None) -> csr_array:
        """(clips, classes)"""
        values = np.ones(len(events.label)) if amounts is None else amounts
        return csr_array((values, (events.recording, events.label)), (len(self._durations), self._classes))

    def _count(self, found: IndexedEvents, criteria: Criteria) -> list[csr_array]:
        """True positives, false positives, and the cross-triggers on each class in turn."""
        truth, classes = self._truth, self._classes
        relevant = _reaches(_covered(found, found.label, truth, classes), found, criteria.dtc_threshold)
        covered = _covered(truth, truth.label, _selected(found, relevant), classes)
        false = _selected(found, np.delete(np.arange(len(found.label)), relevant))
        counted = [_selected(truth, _reaches(covered, truth, criteria.gtc_threshold)), false]
        for other in range(classes):
            crossing = _reaches(_covered(false, other, truth, classes), false, criteria.cttc_threshold)
            counted.append(_selected(false, crossing[false.label[crossing] != other]))
        return [self._tally(events) for events in counted]

    def psds(self, weights: Floats) -> dict[str, Floats]:
        """For each row of `weights`, which says how many times each clip counts."""
        events, seconds = weights @ self._events, weights @ self._seconds
        present = events > 0
        per_hour = np.divide(3600, seconds, np.zeros_like(seconds), where=present)
        others = np.maximum(present.sum(1) - 1, 1)[:, None, None]
        shape = (len(weights), -1, self._classes + 2, self._classes)
        weighted = {criteria: (weights @ each).reshape(shape) for criteria, each in self._counts.items()}
        scores = {}
        for name, setting in PSDS_SETTINGS.items():
            counts = weighted[setting.criteria]  # (weights, points, kinds as `_count` lists them, classes)
            ratios = counts[:, :, 0] / np.maximum(events, 1)[:, None]
            rates = counts[:, :, 1] * 3600 / (weights @ self._durations)[:, None, None]
            rates += setting.alpha_ct * np.einsum("wpoc,wo->wpc", counts[:, :, 2:], per_hour) / others
            scores[name] = np.array(
                [_area(*each, setting.alpha_st) for each in zip(rates, ratios, present, strict=True)]
            )
        return scores


def _area(rates: Floats, ratios: Floats, present: Indices, alpha_st: float) -> float:
    """The mean height of the PSD-ROC. `rates` and `ratios` are (operating points, classes)."""
    if not present.any():
        return np.nan
    point, label = np.nonzero((rates < MAX_FALSE_POSITIVES_PER_HOUR) & present)
    order = np.argsort(rates[point, label])
    point, label = point[order], label[order]
    steps = np.zeros((len(present), len(order)))
    steps[label, np.arange(len(order))] = ratios[point, label]
    curves = np.maximum.accumulate(steps[present], axis=1)
    heights = np.maximum(curves.mean(0) - alpha_st * curves.std(0), 0)
    widths = np.diff(rates[point, label], append=MAX_FALSE_POSITIVES_PER_HOUR)
    return float(heights @ widths) / MAX_FALSE_POSITIVES_PER_HOUR
