"""Events from audio that is still arriving, in memory that does not grow with it.

Windows are cut and joined as a file's are. A frame's score is settled once the last window over it has been
scored, and an event is given as soon as it ends among settled frames.
"""

import math
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from fractions import Fraction

import numpy as np
import numpy.typing as npt

from mrsed.core.audio import Samples
from mrsed.core.events import TIME_DECIMALS, Events
from mrsed.core.scores import Scores, frame_counts
from mrsed.decoding.fusion import fuse
from mrsed.detector.detector import Detector
from mrsed.detector.window_scorer import WindowScorer, window_scorers
from mrsed.features.windows import Window, WindowCutter, join_windows
from mrsed.model.inference import batch_windows
from mrsed.model.network import Network

_CONTEXT_SECONDS = 60  # of scores before an event, which covers the widest filter that a decoder may have
_LONGEST_SECONDS = 600  # a longer event is given in parts
_END_SHARE = 0.2  # of a window: an event that ends this near the last score may yet go on


class _Member:
    """One network's scores of the latest windows."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._starts: list[int] = []  # in the network's frames
        self._scores: list[npt.NDArray[np.float32]] = []
        self.settled = self.scored = 0.0  # the times up to which its scores are final, and reach at all

    def add(self, windows: list[Window], scores: npt.NDArray[np.float32]) -> None:
        network, front_end = self._network, self._network.front_end
        self._scores.extend(scores)
        self._starts += [each.start // network.settings.frames_per_score for each in windows]
        self.scored = self._starts[-1] * network.frame_seconds + front_end.clip_seconds
        self.settled = self.scored - front_end.clip_seconds * max(front_end.window_overlap, _END_SHARE)

    def forget(self, seconds: float) -> None:
        """Drop the windows that end well before that time."""
        frame = (seconds - self._network.front_end.clip_seconds) / self._network.frame_seconds
        count = max(0, bisect_left(self._starts, frame) - 1)
        del self._starts[:count], self._scores[:count]

    def at(self, times: npt.NDArray[np.float64], end: float) -> npt.NDArray[np.float32]:
        """Interpolate its scores linearly between the centres of its frames."""
        first, frame_seconds = self._starts[0], self._network.frame_seconds
        count = int(frame_counts(end, frame_seconds)) - first
        joined = join_windows(self._scores, [each - first for each in self._starts], count)
        centres = (first + np.arange(count) + 0.5) * frame_seconds
        return np.column_stack([np.interp(times, centres, each) for each in joined.T]).astype(np.float32)


class Listener:
    def __init__(self, detector: Detector, name: str) -> None:
        self._detector, self._name = detector, name
        self._members = {network: _Member(network) for network in detector.networks}
        scorers = window_scorers(detector.networks, detector.encoders, detector.device)
        self._cutters = {scorer: WindowCutter(scorer.front_end) for scorer in scorers}
        self._start = 0.0  # of the scores that are still decoded
        # It moves by whole frames and whole milliseconds, so that times are rounded as a file's are.
        milliseconds = Fraction(1000 * detector.frame_seconds).limit_denominator(1000)
        self._step = milliseconds.denominator * detector.frame_seconds
        self._given = dict.fromkeys(detector.classes, -math.inf)  # the time up to which each class is done

    @property
    def seconds(self) -> float:
        return next(iter(self._cutters.values())).sample_count / self._detector.sample_rate

    def _score(self, scorer: WindowScorer, windows: list[Window]) -> None:
        size = batch_windows(scorer.front_end, scorer.device)
        for batch in (windows[first : first + size] for first in range(0, len(windows), size)):
            with scorer.device.arithmetic():
                scores = scorer([window.samples for window in batch])
            for network, each in zip(scorer.networks, scores, strict=True):
                self._members[network].add(batch, each)

    def _decoded(self, end: float) -> Events:
        detector, start, frame_seconds = self._detector, self._start, self._detector.frame_seconds
        times = start + (np.arange(int(frame_counts(end - start, frame_seconds))) + 0.5) * frame_seconds
        about = frame_seconds, detector.classes, [self._name], np.array([end - start])
        members = [Scores(member.at(times, end), *about) for member in self._members.values()]
        events = detector.events([fuse(members, detector.fusion)])
        return events.assign(**(events[["onset", "offset"]] + start).round(TIME_DECIMALS))

    def _new_events(self, settled: float, end: float) -> Events:
        events = self._decoded(end)
        given = events["event_label"].map(self._given).astype(float)
        # Later scores may move the end of an event that was given by a frame or two.
        is_new = (events["onset"] >= given) | (events["offset"] > given + 2.5 * self._detector.frame_seconds)
        events = events.assign(onset=np.maximum(events["onset"], given))[is_new]
        is_overlong = (events["offset"] > settled) & (events["onset"] < settled - _LONGEST_SECONDS)
        events = events.assign(offset=events["offset"].mask(is_overlong, round(settled, TIME_DECIMALS)))
        has_ended = is_overlong | (events["offset"] <= settled)
        self._given |= events[has_ended].groupby("event_label")["offset"].max().to_dict()
        self._forget(min([settled, end, *events["onset"][~has_ended]]))
        return events[has_ended]

    def _forget(self, needed: float) -> None:
        """Decoding is not to be trusted near the start of what is kept, so no event is taken from there."""
        self._given = {name: max(each, needed - _CONTEXT_SECONDS / 2) for name, each in self._given.items()}
        self._start = max(self._start, (needed - _CONTEXT_SECONDS) // self._step * self._step)
        for member in self._members.values():
            member.forget(self._start)

    def events(self, blocks: Iterable[Samples]) -> Iterator[Events]:
        """Yield the events that each block completes, if any. The blocks are at the detector's rate."""
        members, reached = self._members.values(), 0.0
        for block in blocks:
            for scorer, cutter in self._cutters.items():
                self._score(scorer, cutter.push(block))
            if (settled := min(each.settled for each in members)) > reached:
                yield self._new_events(reached := settled, min(each.scored for each in members))
        if self.seconds:
            for scorer, cutter in self._cutters.items():
                self._score(scorer, cutter.finish())
            yield self._new_events(math.inf, self.seconds)
