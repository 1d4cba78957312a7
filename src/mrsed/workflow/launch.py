"""Finds the workflow of this installation, so that Snakemake can run it from any folder."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from mrsed.errors import InputError

_PACKAGE = Path(__file__).resolve().parent.parent


_PROFILE_OPTION = "--workflow-profile"


def spin_briefly() -> None:
    """Call before PyTorch loads. On a busy machine, threads that spin long for work are ten times slower."""
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")


def workflow_folder() -> Path:
    """Find the Snakefile's folder. It is inside the package in a wheel, and otherwise it is the checkout."""
    packaged = _PACKAGE / "packaged"
    return packaged if packaged.is_dir() else _PACKAGE.parent.parent


def _profile(name: str) -> str:
    """A profile in the working directory wins over the packaged one of that name."""
    if name == "none":
        return name
    places = [root / within / name for root in (Path(), workflow_folder()) for within in ("", "profiles")]
    if found := next(filter(Path.exists, places), None):
        return str(found)
    # Snakemake would carry on with no profile, and so train on a cluster's login node.
    packaged = ", ".join(sorted(f"profiles/{path.name}" for path in workflow_folder().glob("profiles/*/")))
    raise InputError(f"{name}: no such workflow profile; the packaged ones are {packaged}")


def snakemake_command(arguments: Sequence[str], snakefile: str = "Snakefile") -> list[str]:
    """Build the command line that runs this installation's Snakemake on the workflow, from any folder."""
    command = [sys.executable, "-m", "snakemake", f"--snakefile={workflow_folder() / snakefile}"]
    for argument in arguments:
        option, equals, value = argument.partition("=")
        if command[-1] == _PROFILE_OPTION:
            command.append(_profile(argument))
        elif equals and option == _PROFILE_OPTION:
            command.append(f"{option}={_profile(value)}")
        else:
            command.append(argument)
    return command
