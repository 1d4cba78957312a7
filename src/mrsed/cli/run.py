"""`mrsed run`."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import typer
from typer.core import TyperCommand

_PACKAGE = Path(__file__).resolve().parent.parent
_PROFILE_OPTIONS = ("--workflow-profile", "--profile")


def workflow_folder() -> Path:
    """The Snakefile's: inside the package when installed from a wheel, and otherwise the checkout."""
    packaged = _PACKAGE / "packaged"
    return packaged if packaged.is_dir() else _PACKAGE.parent.parent


def _profile(name: str) -> str:
    """A profile in the working directory wins over the packaged one of that name."""
    packaged = workflow_folder() / name
    return str(packaged) if packaged.exists() and not Path(name).exists() else name


def snakemake_command(arguments: Sequence[str]) -> list[str]:
    """The command line that runs this installation's Snakemake on the workflow, from any folder."""
    command = [sys.executable, "-m", "snakemake", f"--snakefile={workflow_folder() / 'Snakefile'}"]
    for argument in arguments:
        option, equals, value = argument.partition("=")
        if command[-1] in _PROFILE_OPTIONS:
            command.append(_profile(argument))
        elif equals and option in _PROFILE_OPTIONS:
            command.append(f"{option}={_profile(value)}")
        else:
            command.append(argument)
    return command


class PassThrough(TyperCommand):
    """Parses nothing. Typer would drop the `--` that ends a list of Snakemake's."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        ctx.args = args
        return args


def run(context: typer.Context) -> None:
    """Run Snakemake on the workflow, from any folder."""
    os.execv(sys.executable, snakemake_command(context.args))
