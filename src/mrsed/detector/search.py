"""Searches many recordings and writes what was found: the work of `mrsed detect`."""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from mrsed.core.audio import read_header
from mrsed.core.events import Events
from mrsed.core.files import write_text
from mrsed.core.outputs import check_outputs, own_output
from mrsed.decoding.decode import decoded_scores
from mrsed.detector.destinations import Destinations
from mrsed.detector.detector import Detector
from mrsed.detector.interruption import Interruption
from mrsed.detector.recordings import Recordings, absolute
from mrsed.detector.scoring import Group
from mrsed.errors import InputError
from mrsed.labels.formats import Searched, format_events
from mrsed.metrics.score_files import write_score_file


class Outcome(NamedTuple):
    text: str  # the events, if no file was named for them
    events: int
    seconds: list[float]  # of each recording that was searched


class Search:
    """Making one checks the outputs. A file that then cannot be written does not stop the others."""

    def __init__(
        self, detector: Detector, recordings: Recordings, to: Destinations, protected: Sequence[Path]
    ) -> None:
        self._detector, self._recordings, self._to = detector, recordings, to
        names = recordings.paths
        self._labels, self._pictures, self._scores = (
            to.label_files(names),
            to.pictures(names),
            to.score_files(names),
        )
        labels = self._labels.values() or filter(None, [to.output])
        outputs = [*labels, *self._pictures.values(), *self._scores.values()]
        check_outputs(outputs, [*protected, *names.values()], to.force)

    def run(self, channel: int | None = None) -> Outcome:
        """Ctrl-C ends the search early, and what was found until then is written."""
        detector, tables = self._detector, []
        durations: dict[str, float] = {}
        with (interruption := Interruption()).deferred():
            for group in detector.score(self._recordings.read(detector.sample_rate, channel, interruption)):
                tables.append(detector.events(group.scores()))
                durations |= group.durations
                if self._scores:
                    self._write_scores(group)
                if self._pictures:
                    self._draw(group, tables[-1], channel, interruption)
            if not tables:
                return Outcome("", 0, [])
            events = pd.concat(tables, ignore_index=True)
            return Outcome(self._write_events(events, durations), len(events), list(durations.values()))

    def _write(self, path: Path, write: Callable[[Path], None], is_incomplete: bool) -> None:
        path = path.with_stem(f"{path.stem}.incomplete") if is_incomplete else path
        try:
            with own_output(path, self._to.force and not is_incomplete) as target:
                write(target)
        except InputError as error:
            self._recordings.report(error)
        except OSError as error:
            self._recordings.report(f"{path}: {error.strerror}")
        else:
            if is_incomplete:
                self._recordings.say(f"Wrote {path}.")

    def _source(self, name: str) -> Path:
        return self._recordings.copies.get(name, self._recordings.paths[name])

    def _searched(self, name: str, seconds: float) -> Searched:
        path, rate = self._source(name), self._detector.sample_rate
        if self._to.form == "raven":  # no other format needs the recording's own rate
            with suppress(InputError):  # which was reported when the file was searched
                rate = read_header(path).sample_rate
        return Searched(None if name in self._recordings.copies else absolute(path), seconds, rate)

    def _write_events(self, events: Events, durations: dict[str, float]) -> str:
        searched = {name: self._searched(name, seconds) for name, seconds in durations.items()}
        as_text = partial(format_events, form=self._to.form, sample_rate=self._detector.sample_rate)
        unfinished = self._recordings.unfinished
        if not self._to.output:
            return as_text(events, searched)
        if not self._labels:
            self._write(
                self._to.output, partial(write_text, text=as_text(events, searched)), bool(unfinished)
            )
            return ""
        rows = events.groupby("filename").indices
        for name, recording in searched.items():
            text = as_text(events.iloc[rows.get(name, [])], {name: recording})
            self._write(self._labels[name], partial(write_text, text=text), name == unfinished)
        return ""

    def _write_scores(self, group: Group) -> None:
        parts = [decoded_scores(part, self._detector.decoder) for part in group.scores()]
        values = np.hstack([part.values for part in parts])
        scores = replace(parts[0], values=values, classes=self._detector.classes)
        for index, name in enumerate(scores.filenames):
            write = partial(write_score_file, scores=scores, index=index)
            self._write(self._scores[name], write, name == self._recordings.unfinished)

    def _draw(self, group: Group, events: Events, channel: int | None, interruption: Interruption) -> None:
        # With a read-only home folder it manages well, but says so at length.
        logging.getLogger("matplotlib").setLevel(logging.ERROR)
        from mrsed.detector.plot import Plotter, peak_scores

        plotter = Plotter(self._detector, channel)
        for (name, seconds), scores in zip(group.durations.items(), peak_scores(group), strict=True):
            if interruption.is_asked:
                self._recordings.report(f"{self._pictures[name]} and later pictures: not drawn, after Ctrl-C")
                return
            own = events[events["filename"] == name]
            draw = partial(plotter.draw, self._source(name), name, seconds, scores, own)
            self._write(self._pictures[name], draw, is_incomplete=False)
