"""A picture of a recording: its spectrogram above each class's scores and events."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import matplotlib as mpl
import numpy as np
import numpy.typing as npt
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mrsed.core.audio import Samples
from mrsed.core.events import Events
from mrsed.core.files import atomic
from mrsed.detector.detector import Detector
from mrsed.detector.lettering import STYLE, inscribe
from mrsed.detector.scoring import Group
from mrsed.errors import InputError
from mrsed.features.levels import DYNAMIC_RANGE_DB, LEVELS_PER_DB, SILENCE_DB
from mrsed.features.mel import MelSpectrogram
from mrsed.features.windows import Window, WindowCutter

_COLUMNS = 1500  # each shows the peak of its frames, so that a short sound in a long recording stays visible
_MAX_CLASSES = 12


def _peaks(values: npt.NDArray[np.float32]) -> npt.NDArray[np.float32]:
    starts = np.linspace(0, len(values), min(len(values), _COLUMNS), endpoint=False).astype(int)
    return np.maximum.reduceat(values, starts)


def _windows(blocks: Iterable[Samples], cutter: WindowCutter) -> Iterator[Window]:
    with suppress(InputError):  # which was reported when the file was searched
        for block in blocks:
            yield from cutter.push(block)
    yield from cutter.finish()


def _draw_spectrogram(axes: Axes, mel: MelSpectrogram, blocks: Iterable[Samples], seconds: float) -> None:
    front_end = mel.front_end
    frames = 1 + int(seconds * front_end.sample_rate / front_end.hop)
    image = np.full((min(frames, _COLUMNS), front_end.mel_bands), SILENCE_DB)
    for window in _windows(blocks, WindowCutter(front_end)):
        first = window.start
        decibels = mel(window.samples)[: frames - first] / LEVELS_PER_DB
        columns, starts = np.unique(
            (first + np.arange(len(decibels))) * len(image) // frames, return_index=True
        )
        image[columns] = np.maximum(image[columns], np.maximum.reduceat(decibels, starts))
    image = image[: columns[-1] + 1]  # the last window may stop a few frames short
    top = max(image.max(), SILENCE_DB + DYNAMIC_RANGE_DB)
    extent = (*axes.get_xlim(), -0.5, front_end.mel_bands - 0.5)
    axes.imshow(
        image.T, "magma", origin="lower", aspect="auto", extent=extent, vmin=top - DYNAMIC_RANGE_DB, vmax=top
    )
    bands = np.linspace(0, front_end.mel_bands - 1, 6).round().astype(int)
    kilohertz = mel.filters.argmax(dim=0)[bands] * front_end.sample_rate / front_end.fft / 1000
    axes.set_yticks(bands, [f"{each:.1f}" for each in kilohertz])
    axes.set_ylabel("kHz")


def _draw_class(
    axes: Axes,
    name: str,
    scores: npt.NDArray[np.float32],
    spans: npt.NDArray[np.float64],
    end: float,
    colour: str,
) -> None:
    axes.stairs(scores, np.linspace(0, end, len(scores) + 1), fill=True, color=colour, alpha=0.45)
    # The outline keeps an event visible when it is narrower than a pixel.
    axes.broken_barh(
        [(onset, offset - onset) for onset, offset in spans], (1.1, 0.2), color=colour, linewidth=0.6
    )
    axes.set(ylim=(0, 1.35), yticks=[0, 1])
    inscribe(axes.set_ylabel("", rotation=0, ha="right", va="center"), name, 30)
    axes.spines[["top", "right"]].set_visible(False)


@mpl.rc_context(STYLE)
def draw_recording(
    detector: Detector,
    blocks: Iterable[Samples],
    name: str,
    seconds: float,
    scores: npt.NDArray[np.float32],
    events: Events,
    to: Path,
) -> None:
    unit, scale = ("hours", 3600) if seconds > 7200 else ("minutes", 60) if seconds > 300 else ("seconds", 1)
    counts = events["event_label"].value_counts().reindex(detector.classes, fill_value=0)
    shown = sorted(np.lexsort((-scores.max(axis=0), -counts.to_numpy()))[:_MAX_CLASSES])
    figure = Figure((12, 3.2 + 0.55 * len(shown)), dpi=130, layout="constrained")
    top, *lanes = figure.subplots(1 + len(shown), sharex=True, height_ratios=[5] + [1] * len(shown))
    top.set_xlim(0, seconds / scale)
    front_ends = sorted((network.front_end for network in detector.networks), key=lambda each: each.hop)
    _draw_spectrogram(top, MelSpectrogram(front_ends[len(front_ends) // 2]), blocks, seconds)
    end = np.ceil(seconds / detector.frame_seconds) * detector.frame_seconds / scale
    for place, (lane, label) in enumerate(zip(lanes, shown, strict=True)):
        label_name = detector.classes[label]
        spans = events.loc[events["event_label"] == label_name, ["onset", "offset"]].to_numpy() / scale
        _draw_class(lane, label_name, scores[:, label], spans, end, f"C{place}")
        lane.axhline(detector.decoder.rules[label_name].threshold, color="0.4", linewidth=0.6, linestyle=":")
    lanes[-1].set_xlabel(unit)
    inscribe(top.set_title("", loc="left"), name, 150)
    selection = f"; the {len(shown)} most active of {len(counts)} classes" if len(shown) < len(counts) else ""
    lanes[0].set_title(f"Scores, thresholds (dotted) and events (bars){selection}", loc="left", fontsize=9)
    with atomic(to) as partial:
        figure.savefig(partial)


def peak_scores(group: Group) -> list[npt.NDArray[np.float32]]:
    """Reduce each recording's scores to as many peaks as a picture can show."""
    peaks = [
        [_peaks(part.of_recording(each)) for each in range(len(part.filenames))] for part in group.scores()
    ]
    return [np.hstack(parts) for parts in zip(*peaks, strict=True)]
