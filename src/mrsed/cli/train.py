"""`mrsed train`."""

import logging
import shlex
from pathlib import Path
from typing import Annotated

import typer

from mrsed.cli.detect import Force


def train(
    data: Annotated[
        Path,
        typer.Argument(
            help="A folder with any of: isolated sounds in a folder for each class, background/, "
            "other/ for sounds to ignore, "
            "recordings with label files, clips with a table of tags, unlabelled recordings."
        ),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="The file to write.")],
    encoder: Annotated[
        str | None,
        typer.Option(
            metavar="NAME_OR_PATH",
            help="A pretrained model of audio to build on: an ONNX file, or the name or folder of a "
            "Hugging Face model.",
        ),
    ] = None,
    sample_rate: Annotated[
        int | None,
        typer.Option(
            metavar="HZ", min=4_000, max=384_000, help="By default 16000, or more if a class needs it."
        ),
    ] = None,
    frame_seconds: Annotated[
        float | None,
        typer.Option(
            "--frame",
            metavar="SECONDS",
            min=0.001,
            max=0.25,
            help="By default 0.064, or less for short events.",
        ),
    ] = None,
    steps: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=1, help="Of each of the detector's models. By default they suit the data."
        ),
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="Decides every random choice.")] = 0,
    threads: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="By default one for each core, up to 16.")
    ] = None,
    work_dir: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Work in this folder, and keep it afterwards.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", "-n", help="Only show what was found and how long it would take.")
    ] = False,
    force: Force = False,
) -> None:
    """Train a detector on a folder of your own sounds.

    An interrupted training carries on when the command is repeated.
    """
    from mrsed.workflow.launch import spin_briefly

    spin_briefly()
    from mrsed.autotrain.choices import Options
    from mrsed.autotrain.job import Job
    from mrsed.cli import train_report

    logging.getLogger("mrsed").addHandler(logging.StreamHandler())
    logging.getLogger("mrsed").setLevel(logging.INFO)
    options = Options(sample_rate, steps, seed, threads, frame_seconds=frame_seconds, encoder=encoder)
    job = Job(data, output, options, work_dir, force)
    typer.echo(train_report.found(job.findings, job.trainings[0]))
    typer.echo(train_report.planned(job.trainings, *job.estimate()))
    if dry_run:
        return
    try:
        reports, note = job.run(train_report.Progress(job.members, job.tuning).show)
    except KeyboardInterrupt:
        typer.echo(f"\nStopped. Repeat the command to carry on from {job.work.path}", err=True)
        raise
    survey = job.findings.survey
    typer.echo(
        "\n\n".join(
            filter(None, [train_report.scored(survey, reports, job.tuning), note, f"Wrote {output}. Try it:"])
        )
    )
    typer.echo("  " + shlex.join(["mrsed", "detect", str(output), str(data / train_report.example(survey))]))
