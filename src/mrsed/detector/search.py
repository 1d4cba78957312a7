"""Searches many recordings and writes what was found: the work of `mrsed detect`."""

import logging
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from mrsed.core.audio import write_audio
from mrsed.core.events import Events
from mrsed.core.files import write_text
from mrsed.core.outputs import check_outputs, own_output
from mrsed.decoding.decode import decoded_scores
from mrsed.detector.bands import event_bands
from mrsed.detector.clips import clip_file, cut_clips
from mrsed.detector.destinations import Destinations
from mrsed.detector.detector import Detector
from mrsed.detector.live import Listener
from mrsed.detector.recordings import STANDARD_STREAM, Recordings, absolute
from mrsed.detector.scoring import Group
from mrsed.errors import InputError
from mrsed.labels.formats import Searched, format_events
from mrsed.metrics.score_files import write_score_file

_ROW_FORMATS = ("tsv", "audacity")


class Outcome(NamedTuple):
    text: str  # the events, if no file was named for them
    events: int
    seconds: list[float]  # of each recording that was searched


class Search:
    """Checks the outputs when it is made. A file that later cannot be written does not stop the others."""

    def __init__(self, detector: Detector, recordings: Recordings, to: Destinations, model: Path) -> None:
        self._detector, self._recordings, self._to = detector, recordings, to
        self._interruption, names = recordings.interruption, recordings.paths
        self._labels, self._pictures, self._scores = (
            to.label_files(names),
            to.pictures(names),
            to.score_files(names),
        )
        labels = self._labels.values() or filter(None, [to.output])
        outputs = [*labels, *self._pictures.values(), *self._scores.values()]
        outputs += [to.clips / ".clip"] if to.clips else []  # stands for those that are not yet known
        check_outputs(outputs, [model, *names.values()], to.force)

    @property
    def is_live(self) -> bool:
        """Tell whether a pipe on standard input is the only recording, and plain rows are the only output."""
        is_piped = [*self._recordings.paths.values()] == [STANDARD_STREAM] and not sys.stdin.seekable()
        to = self._to
        return is_piped and to.form in _ROW_FORMATS and not (to.output or to.plot or to.scores or to.clips)

    def listen(self, show: Callable[[str], None]) -> Outcome:
        """Show each event as soon as it has ended. This takes the place of `run` if the search `is_live`."""
        detector, [name], count, is_first = self._detector, self._recordings.paths, 0, True
        listener, searched = Listener(detector, name), {name: Searched(None, 0)}
        with self._interruption.deferred():
            for events in listener.events(self._recordings.live(detector.sample_rate)):
                if is_first or len(events):
                    show(format_events(events, searched, self._to.form, header=is_first))
                count, is_first = count + len(events), False
        return Outcome("", count, [listener.seconds] if listener.seconds else [])

    def run(self) -> Outcome:
        """Ctrl-C ends the search early, and what was found until then is written."""
        detector, tables = self._detector, []
        durations: dict[str, float] = {}
        with self._interruption.deferred():
            for group in self._recordings.scored_by(detector):
                events = detector.events(group.scores())
                tables.append(self._with_bands(events) if self._to.form == "raven" else events)
                durations |= group.durations
                if self._scores:
                    self._write_scores(group)
                if self._pictures:
                    self._draw(group, events)
                if self._to.clips:
                    self._write_clips(self._to.clips, events)
            if not tables:
                return Outcome("", 0, [])
            events = pd.concat(tables, ignore_index=True)
            return Outcome(self._write_events(events, durations), len(events), list(durations.values()))

    def _write(self, path: Path, write: Callable[[Path], None], is_incomplete: bool = False) -> None:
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

    def _own_rate(self, name: str) -> int:
        return self._recordings.own_rate(name) or self._detector.sample_rate

    def _searched(self, name: str, seconds: float) -> Searched:
        is_piped = name in self._recordings.copies
        return Searched(None if is_piped else absolute(self._recordings.paths[name]), seconds)

    def _with_bands(self, events: Events) -> Events:
        """After Ctrl-C, no audio is read, and boxes span the whole band."""
        bands, spans = np.zeros((len(events), 2)), events[["onset", "offset"]].to_numpy()
        for name, rows in events.groupby("filename").indices.items():
            rate = self._own_rate(name)
            blocks = () if self._interruption.is_asked else self._recordings.stream(name, rate)
            bands[rows] = event_bands(blocks, rate, spans[rows], self._detector.sample_rate / 2)
        return events.assign(low_hertz=bands[:, 0], high_hertz=bands[:, 1])

    def _is_stopped(self, name: str, what: str) -> bool:
        """After Ctrl-C, no recording is read a second time."""
        if self._interruption.is_asked:
            self._recordings.report(f"the {what} of {name} and later recordings are not all written")
        return self._interruption.is_asked

    def _write_events(self, events: Events, durations: dict[str, float]) -> str:
        searched = {name: self._searched(name, seconds) for name, seconds in durations.items()}
        as_text = partial(format_events, form=self._to.form)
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

    def _draw(self, group: Group, events: Events) -> None:
        # With a read-only home folder it manages well, but says so at length.
        logging.getLogger("matplotlib").setLevel(logging.ERROR)
        from mrsed.detector.plot import draw_recording, peak_scores

        for (name, seconds), scores in zip(group.durations.items(), peak_scores(group), strict=True):
            if self._is_stopped(name, "pictures"):
                return
            own = events[events["filename"] == name]
            blocks = self._recordings.stream(name, self._detector.sample_rate)
            draw = partial(draw_recording, self._detector, blocks, name, seconds, scores, own)
            self._write(self._pictures[name], draw)

    def _write_clips(self, folder: Path, events: Events) -> None:
        for name in events["filename"].unique():
            own, rate = events[events["filename"] == name], self._own_rate(name)
            spans, labels = own[["onset", "offset"]].to_numpy().tolist(), list(own["event_label"])
            for index, samples in cut_clips(self._recordings.stream(name, rate), rate, spans):
                if self._is_stopped(name, "clips"):
                    return
                write = partial(write_audio, samples=samples, sample_rate=rate, subtype="PCM_24")
                self._write(clip_file(folder, labels[index], name, spans[index][0]), write)
