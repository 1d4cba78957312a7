"""`mrsed survey`."""

import math
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from mrsed.cli.detect import Channel, Force, Model, Networks, Thresholds, parse_thresholds
from mrsed.core.imports import lasting_imports

_FAULTS_SHOWN = 10


class TimesFrom(StrEnum):
    NAME = "name"
    HEADER = "header"


def survey(
    model: Model,
    folder: Annotated[Path, typer.Argument(help="The recordings, in a folder for each site.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="The folder for the tables and the picture.")
    ],
    arguments: Annotated[
        list[str] | None,
        typer.Argument(metavar="-- SNAKEMAKE_ARGS", help="Such as --workflow-profile slurm, or --dry-run."),
    ] = None,
    threshold: Thresholds = None,
    channel: Channel = None,
    utc_offset: Annotated[
        float | None,
        typer.Option(min=-12, max=14, metavar="HOURS", help="Give times at this offset from UTC."),
    ] = None,
    times_from: Annotated[
        TimesFrom | None, typer.Option(help="Take clock times from files' names alone, or their headers.")
    ] = None,
    network: Networks = None,
    force: Force = False,
) -> None:
    """Count events by site and hour over a season of recordings.

    Repeat the command to carry on after a stop, or to search only new and changed files.
    A bad file is recorded and does not stop the rest; the exit status is then 1.
    """
    from mrsed.core.progress import clock
    from mrsed.survey.run import Survey

    if utc_offset and math.isnan(utc_offset):
        raise typer.BadParameter("needs a number of hours", param_hint="--utc-offset")
    say, thresholds = partial(typer.echo, err=True), parse_thresholds(threshold or [])
    asked = Survey(model, folder, output, thresholds, channel, network or (), times_from, utc_offset, force)
    with lasting_imports():  # it imports PyTorch only if the detector is new to it
        summary = asked.run(arguments or (), say)
    if not summary:
        return
    for note in summary.notes:
        say(f"Note: {note}")
    for fault in summary.faults[:_FAULTS_SHOWN]:
        say(f"Error: {fault}")
    if summary.faults[_FAULTS_SHOWN:]:
        say(f"Error: {len(summary.faults) - _FAULTS_SHOWN} more faults are in {output / 'recordings.tsv'}")
    say(f"Searched: {summary.recordings} ({clock(summary.seconds)}). Events: {summary.events}. See {output}.")
    if summary.faults:
        raise typer.Exit(1)
