"""Searches many recordings and writes what was found: the work of `mrsed detect`."""

import logging
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from mrsed.core.audio import read_header, stream_audio, write_audio
from mrsed.core.events import Events
from mrsed.core.files import write_text
from mrsed.core.outputs import check_outputs, own_output
from mrsed.decoding.decode import decoded_scores
from mrsed.detector.bands import event_bands
from mrsed.detector.clips import clip_file, cut_clips
from mrsed.detector.destinations import Destinations
from mrsed.detector.detector import Detector
from mrsed.detector.interruption import Interruption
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
    """Making one checks the outputs. A file that then cannot be written does not stop the others."""

    def __init__(
        self, detector: Detector, recordings: Recordings, to: Destinations, model: Path, channel: int | None
    ) -> None:
        self._detector, self._recordings, self._to = detector, recordings, to
        self._channel, self._interruption, names = channel, Interruption(), recordings.paths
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
        """Whether a pipe on standard input is the only recording, and plain rows are the only output."""
        is_piped = [*self._recordings.paths.values()] == [STANDARD_STREAM] and not sys.stdin.seekable()
        to = self._to
        return is_piped and to.form in _ROW_FORMATS and not (to.output or to.plot or to.scores or to.clips)

    def listen(self, show: Callable[[str], None]) -> Outcome:
        """In place of `run`, if the search `is_live`. It shows each event as soon as it has ended."""
        detector, [name], count, is_first = self._detector, self._recordings.paths, 0, True
        listener, searched = Listener(detector, name), {name: Searched(None, 0)}
        with self._interruption.deferred():
            blocks = self._recordings.live(detector.sample_rate, self._channel, self._interruption)
            for events in listener.events(blocks):
                if is_first or len(events):
                    show(format_events(events, searched, self._to.form, header=is_first))
                count, is_first = count + len(events), False
        return Outcome("", count, [listener.seconds] if listener.seconds else [])

    def run(self) -> Outcome:
        """Ctrl-C ends the search early, and what was found until then is written."""
        detector, tables = self._detector, []
        durations: dict[str, float] = {}
        with self._interruption.deferred():
            for group in detector.score(
                self._recordings.read(
                    detector.sample_rate, self._channel, self._interruption, detector.needs_hertz
                )
            ):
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

    def _source(self, name: str) -> Path:
        return self._recordings.copies.get(name, self._recordings.paths[name])

    def _own_rate(self, name: str) -> int:
        with suppress(InputError):  # which was reported when the file was searched
            return read_header(self._source(name)).sample_rate
        return self._detector.sample_rate

    def _searched(self, name: str, seconds: float) -> Searched:
        path = None if name in self._recordings.copies else absolute(self._source(name))
        return Searched(path, seconds)

    def _with_bands(self, events: Events) -> Events:
        """After Ctrl-C, no audio is read, and boxes span the whole band."""
        bands, spans = np.zeros((len(events), 2)), events[["onset", "offset"]].to_numpy()
        for name, rows in events.groupby("filename").indices.items():
            rate = self._own_rate(name)
            audio = stream_audio(self._source(name), rate, self._channel)
            blocks = () if self._interruption.is_asked else audio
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
        from mrsed.detector.plot import Plotter, peak_scores

        plotter = Plotter(self._detector, self._channel)
        for (name, seconds), scores in zip(group.durations.items(), peak_scores(group), strict=True):
            if self._is_stopped(name, "pictures"):
                return
            own = events[events["filename"] == name]
            draw = partial(plotter.draw, self._source(name), name, seconds, scores, own)
            self._write(self._pictures[name], draw)

    def _write_clips(self, folder: Path, events: Events) -> None:
        for name in events["filename"].unique():
            own, rate = events[events["filename"] == name], self._own_rate(name)
            spans, labels = own[["onset", "offset"]].to_numpy().tolist(), list(own["event_label"])
            for index, samples in cut_clips(
                stream_audio(self._source(name), rate, self._channel), rate, spans
            ):
                if self._is_stopped(name, "clips"):
                    return
                write = partial(write_audio, samples=samples, sample_rate=rate, subtype="PCM_24")
                self._write(clip_file(folder, labels[index], name, spans[index][0]), write)
