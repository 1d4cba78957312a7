"""`mrsed detect`."""

from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from mrsed.core.imports import lasting_imports

Model = Annotated[Path, typer.Argument(help="A detector: from `mrsed train`, or a system's detector.pt.")]
Networks = Annotated[
    list[str] | None,
    typer.Option(
        "--network", metavar="MODULE:CLASS", help="Let the detector use this class of your own. Repeatable."
    ),
]
Thresholds = Annotated[
    list[str] | None,
    typer.Option(metavar="[CLASS=]P", help="Replace the threshold of every class, or of one. Repeatable."),
]
Channel = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Search this channel alone; the first is 1.")
]
DeviceName = Annotated[str, typer.Option("--device", metavar="DEVICE", help="auto, cpu, cuda or cuda:N.")]
Force = Annotated[
    bool, typer.Option("--force", help="Replace outputs that mrsed did not write, or that were edited since.")
]


class Format(StrEnum):
    TSV = "tsv"
    AUDACITY = "audacity"
    RAVEN = "raven"
    JAMS = "jams"


def parse_thresholds(texts: list[str]) -> list[float | dict[str, float]]:
    """Thresholds for every class come first, so that a class's own threshold wins."""
    parts = sorted((text.rpartition("=") for text in texts), key=lambda each: each[1])
    try:
        return [{name: float(value)} if named else float(value) for name, named, value in parts]
    except ValueError:
        raise typer.BadParameter("needs a number, as in 0.3 or Dog=0.3", param_hint="--threshold") from None


def _show(text: str) -> None:
    typer.echo(text.encode(), nl=False)


def detect(
    model: Model,
    audio: Annotated[
        list[Path],
        typer.Argument(help="Audio or video files, folders of them, pipes, or - for standard input."),
    ],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Instead of standard output. For audacity and jams with several recordings, a folder.",
        ),
    ] = None,
    form: Annotated[Format, typer.Option("--format", case_sensitive=False)] = Format.TSV,
    plot: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Draw spectrogram, scores and events (png, pdf, svg). For several recordings, a folder.",
        ),
    ] = None,
    scores: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write each recording's frame scores as a TSV.")
    ] = None,
    clips: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write each event as a WAV file, in a folder for its class."),
    ] = None,
    threshold: Thresholds = None,
    channel: Channel = None,
    device: DeviceName = "auto",
    network: Networks = None,
    force: Force = False,
) -> None:
    """Find sound events in recordings of any length.

    A bad file is named and does not stop the rest; the exit status is then 1.
    Ctrl-C keeps what was found, in NAME.incomplete.tsv for -o NAME.tsv.
    """
    thresholds = parse_thresholds(threshold or [])
    with lasting_imports():
        from mrsed.core.progress import clock
        from mrsed.detector.destinations import Destinations
        from mrsed.detector.detector import Detector
        from mrsed.detector.recordings import STANDARD_STREAM, Recordings
        from mrsed.detector.search import Search
        from mrsed.model.device import keep_freed_memory

    keep_freed_memory()
    detector, say = Detector.load(model, device, network or ()), partial(typer.echo, err=True)
    for each in thresholds:
        detector = detector.with_threshold(each)
    to = Destinations(None if output == STANDARD_STREAM else output, form.value, plot, scores, clips, force)
    with Recordings(audio, say, channel, clips) as recordings:
        if not recordings.paths:
            raise typer.Exit(1)
        search = Search(detector, recordings, to, model)
        text, events, seconds = search.listen(_show) if search.is_live else search.run()
    _show(text)
    if seconds:
        searched = f"{len(seconds)} of {len(recordings.paths)} ({clock(sum(seconds))})"
        say(f"Recordings: {searched}. Events: {events}.")
    if recordings.unfinished:
        say(f"Interrupted at {recordings.unfinished}, so the results are incomplete.")
        raise typer.Exit(130)
    if recordings.faults:
        raise typer.Exit(1)
