"""`mrsed detect`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from mrsed.cli.imports import lasting_imports

Model = Annotated[Path, typer.Argument(help="A detector: from `mrsed train`, or a system's detector.pt.")]
Force = Annotated[
    bool, typer.Option("--force", help="Replace outputs that mrsed did not write, or that were edited since.")
]


class Format(StrEnum):
    TSV = "tsv"
    AUDACITY = "audacity"
    RAVEN = "raven"
    JAMS = "jams"


def detect(
    model: Model,
    audio: Annotated[
        list[Path],
        typer.Argument(help="Files (wav, flac, ogg, opus, mp3, m4a, mp4, webm), or folders of them."),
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
) -> None:
    """Find sound events in recordings of any length.

    A bad file is named and does not stop the rest; the exit status is then 1.
    """
    with lasting_imports():
        from mrsed.cli.search import search

    if not search(model, audio, None if output == Path("-") else output, form.value, plot):
        raise typer.Exit(1)
