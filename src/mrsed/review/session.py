"""One review: which detections have a verdict, which come next, and what the verdicts say so far.

A verdict belongs to a span and a class, not to a detection, so it holds for a later detector's too.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from mrsed.core.events import TIME_DECIMALS
from mrsed.errors import InputError
from mrsed.labels.classes import class_key
from mrsed.review.detections import Found
from mrsed.review.sampling import Estimate, Sample, threshold_for
from mrsed.review.verdicts import Verdict, VerdictFile

_TALLY_ROW = {True: 0, False: 1, None: 2}
_MAX_MARKS = 200


def _speaks_of(verdict: Verdict, onset: float, offset: float) -> bool:
    """A yes must share half of the shorter span with a detection. Any other must cover half of it."""
    length = min(offset - onset, verdict.offset - verdict.onset) if verdict.is_there else offset - onset
    return min(offset, verdict.offset) - max(onset, verdict.onset) >= length / 2


class Session:
    """Identifies recordings and detections by their places in `found` and `detections`."""

    def __init__(self, found: Sequence[Found], thresholds: Mapping[str, float], file: VerdictFile) -> None:
        self.found, self.classes, self.file = found, list(thresholds), file
        self._paths = [file.name_of(each.path) for each in found]
        exact = {name: label for label, name in enumerate(self.classes)}
        alike = {class_key(name): label for name, label in exact.items()}
        self._label_of = cache(lambda name: exact.get(name, alike.get(class_key(name))))

        detections = np.concatenate([each.detections for each in found])
        self._recordings = np.repeat(np.arange(len(found)), [len(each.detections) for each in found])
        self.detections = detections[np.lexsort((detections["onset"], detections["label"], self._recordings))]
        labels, onsets, scores = (self.detections[column] for column in ("label", "onset", "score"))
        self._places = list(zip(self._recordings.tolist(), labels.tolist(), onsets.tolist(), strict=True))

        # A detection draws the same lot in every run, whichever other recordings are searched.
        files = pd.util.hash_array(np.array([ascii(each.path.parts[-2:]) for each in found], object))
        drawn_from = pd.DataFrame({"file": files[self._recordings], "label": labels, "onset": onsets})
        lots = pd.util.hash_pandas_object(drawn_from, index=False).to_numpy()
        self._members = [np.flatnonzero(labels == label) for label in range(len(self.classes))]
        self._samples, turns = [], np.empty(len(labels), np.int64)
        for members, threshold in zip(self._members, thresholds.values(), strict=True):
            self._samples.append(Sample(scores[members], lots[members], threshold))
            turns[members] = self._samples[-1].turns
        self._order = np.lexsort((scores, labels, turns))
        self._done: list[tuple[int | None, int, list[Verdict]]] = []
        self.refresh()

    def refresh(self) -> None:
        """Follow the file, if somebody else has changed it."""
        if (verdicts := self.file.refresh()) is None:
            return
        self._tally = np.zeros((len(_TALLY_ROW), len(self.detections)), np.int32)
        self._verdicts: dict[int, list[Verdict]] = defaultdict(list)
        self._summaries: dict[int, tuple[dict[str, int], list[Estimate]]] = {}
        self.new_classes = dict.fromkeys(
            v.label for v in verdicts if v.label and self._label_of(v.label) is None
        )
        self._names = list(self._paths)
        recordings = self.file.matched({each.filename for each in verdicts}, self._paths)
        for verdict in verdicts:
            if (recording := recordings.get(verdict.filename)) is not None:
                self._names[recording] = verdict.filename
                self._count(recording, verdict, 1)

    def _count(self, recording: int, verdict: Verdict, change: int) -> None:
        (self._verdicts[recording].append if change > 0 else self._verdicts[recording].remove)(verdict)
        if (label := self._label_of(verdict.label)) is None:
            self.new_classes[verdict.label] = None
            return
        self._summaries.pop(label, None)
        # One class's detections do not overlap, so only one that starts earlier can reach the verdict.
        first, last = (bisect_left(self._places, (recording, label, time)) for time in verdict[1:3])
        for index in range(max(0, first - 1), last):
            *place, onset = self._places[index]
            if place == [recording, label] and _speaks_of(verdict, onset, self.detections["offset"][index]):
                self._tally[_TALLY_ROW[verdict.is_there], index] += change

    def _verdict(
        self, recording: int, onset: float, offset: float, label: str, is_there: bool | None
    ) -> Verdict:
        onset, offset = (round(time, TIME_DECIMALS) for time in (onset, offset))
        if not 0 <= onset < offset <= self.found[recording].seconds + 10**-TIME_DECIMALS:
            raise InputError(f"{onset} to {offset} s is not a span of the recording")
        spelt = label if (known := self._label_of(label)) is None else self.classes[known]
        return Verdict(self._names[recording], onset, offset, spelt, is_there)

    def _save(self, index: int | None, recording: int, verdicts: list[Verdict]) -> None:
        self.file.add(verdicts)
        self._done.append((index, recording, verdicts))
        for verdict in verdicts:
            self._count(recording, verdict, 1)

    def add(self, recording: int, onset: float, offset: float, label: str) -> None:
        """Record an event that the detector missed."""
        self._save(None, recording, [self._verdict(recording, onset, offset, label, True)])

    def is_judged(self, index: int) -> bool:
        return bool(self._tally[:2, index].any())

    def judge(self, index: int, is_there: bool | None, event: tuple[float, float, str] | None = None) -> None:
        """With a yes, `event` is what is really there, if its edges or its class are not as detected."""
        recording, label, onset = self._places[index]
        offset = float(self.detections["offset"][index])
        detected = self._verdict(recording, onset, offset, self.classes[label], is_there)
        if not (is_there and event):
            return self._save(index, recording, [detected])
        real, wrong = self._verdict(recording, *event, True), detected._replace(is_there=False)
        if real.label != detected.label:
            accepted = (v for v in self._verdicts[recording] if v.is_there and v.label == real.label)
            is_known = any(_speaks_of(each, real.onset, real.offset) for each in accepted)
            verdicts = [wrong] if is_known else [wrong, real]
        elif _speaks_of(real, onset, offset):
            verdicts = [real]
        elif real.onset > onset:  # it was dragged off the detection, and what it left is a false alarm
            verdicts = [wrong._replace(offset=min(offset, real.onset)), real]
        else:
            verdicts = [wrong._replace(onset=max(onset, real.offset)), real]
        return self._save(index, recording, verdicts)

    def undo(self) -> int | None:
        """Take back this run's last verdict, and return its detection if it had one."""
        if not self._done:
            raise InputError("There is nothing to undo.")
        index, recording, verdicts = self._done[-1]
        is_removed = self.file.remove(verdicts)
        self._done.pop()
        if not is_removed:
            raise InputError("That verdict was edited in the file since, so it stands.")
        for verdict in verdicts:
            self._count(recording, verdict, -1)
        return index

    def upcoming(self, count: int, label: int | None = None, skipped: bool = False) -> list[int]:
        """Return the next detections that have no verdict, or the next that were skipped."""
        yes, no, skips = self._tally
        wanted = (yes + no == 0) & ((skips > 0) == skipped)
        if label is not None:
            wanted &= self.detections["label"] == label
        queue = self._order[wanted[self._order]]
        return (queue[np.argsort(skips[queue], kind="stable")] if skipped else queue)[:count].tolist()

    def describe(self, index: int) -> dict[str, Any]:
        label, onset, offset, score = self.detections[index].tolist()
        recording = self._places[index][0]
        _, seconds, rate, _ = self.found[recording]
        place = {"recording": recording, "name": self._names[recording], "seconds": seconds, "rate": rate}
        return place | {
            "id": index,
            "label": self.classes[label],
            "onset": onset,
            "offset": offset,
            "score": score,
        }

    def marks(self, recording: int, start: float, end: float) -> list[dict[str, Any]]:
        """List the accepted events of a stretch, and its detections that have no verdict."""
        first, last = np.searchsorted(self._recordings, [recording, recording + 1])
        own = self.detections[first:last]
        is_open = (own["onset"] < end) & (own["offset"] > start) & ~self._tally[:2, first:last].any(axis=0)
        accepted = (v for v in self._verdicts[recording] if v.is_there and v.onset < end and v.offset > start)
        return [
            *({"onset": v.onset, "offset": v.offset, "label": v.label} for v in accepted),
            *map(self.describe, (first + np.flatnonzero(is_open))[:_MAX_MARKS].tolist()),
        ]

    def summary(self, label: int, wanted: float) -> dict[str, Any]:
        """Report one class's counts and precision, and the threshold for the `wanted` precision."""
        if label not in self._summaries:
            yes, no, skips = self._tally[:, self._members[label]] > 0
            judged = yes | no
            masks = {
                "right": yes,
                "wrong": no & ~yes,
                "skipped": skips & ~judged,
                "waiting": ~(judged | skips),
            }
            counts = {name: int(np.count_nonzero(mask)) for name, mask in masks.items()}
            self._summaries[label] = counts, self._samples[label].estimates(yes, judged, masks["waiting"])
        counts, estimates = self._summaries[label]
        advice, is_sure = threshold_for(wanted, estimates)
        return {
            "label": self.classes[label],
            **counts,
            "now": estimates[0]._asdict() if estimates else None,
            "advice": advice._asdict() | {"sure": is_sure} if advice else None,
        }
