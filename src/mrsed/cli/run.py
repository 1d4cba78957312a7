"""`mrsed run`."""

import os
import sys
from typing import Any

import typer
from typer.core import TyperCommand

from mrsed.workflow.launch import snakemake_command


class PassThrough(TyperCommand):
    """A command that parses nothing, since Typer would drop the `--` that ends a list of Snakemake's."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        ctx.args = args
        return args


def run(context: typer.Context) -> None:
    """Run Snakemake on the workflow, from any folder."""
    os.execv(sys.executable, snakemake_command(context.args))
