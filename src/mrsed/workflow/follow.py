"""Runs Snakemake for a command that shows its own progress, through the logger plugin `workflow.logger`."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryFile
from typing import Literal, NamedTuple

from mrsed.core.folders import user_cache
from mrsed.errors import InputError

CONSOLE = ".snakemake/console.log"  # what Snakemake and its jobs print themselves
_LINES_SHOWN = 25


class News(NamedTuple):
    """One report about a job. The text is a line of its log for `said`, and the cause for `failed`."""

    what: Literal["started", "said", "finished", "failed"]
    rule: str
    wildcards: dict[str, str]
    files: list[str]  # the job's outputs and logs
    text: str


def _environment(folder: Path) -> dict[str, str]:
    # A profile of the user's might send the jobs to a cluster.
    environment = {name: value for name, value in os.environ.items() if name != "SNAKEMAKE_PROFILE"}
    # Snakemake fails if it cannot write to the cache. Otherwise that stays, with its kernels and encoders.
    try:
        user_cache().mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=user_cache()).close()
    except (OSError, RuntimeError):  # the home is read-only, or the user has none
        environment["XDG_CACHE_HOME"] = str(folder.absolute() / ".cache")
    return environment | {"PYTHONUTF8": "1"}


def follow(command: Sequence[str], folder: Path, hear: Callable[[News], None]) -> None:
    """Run a `snakemake_command` in `folder`. A failure is an `InputError` with its first cause."""
    _, _, _, *arguments = command
    (console := folder / CONSOLE).parent.mkdir(parents=True, exist_ok=True)
    causes, earlier = [], console.stat().st_size if console.exists() else 0
    with (
        console.open("ab") as output,
        subprocess.Popen(
            [sys.executable, "-m", "mrsed.workflow.logger", *arguments],
            cwd=folder,
            env=_environment(folder),
            stdout=subprocess.PIPE,
            stderr=output,
        ) as snakemake,
    ):
        assert snakemake.stdout
        try:
            for line in snakemake.stdout:
                hear(news := News(*json.loads(line)))
                if news.what == "failed":
                    causes.append(news.text)
        except KeyboardInterrupt:
            snakemake.communicate()  # it had the signal too, and is stopping its jobs
            raise
    if snakemake.returncode:
        last = console.read_bytes()[earlier:].decode(errors="replace").splitlines()[-_LINES_SHOWN:]
        raise InputError(next(filter(None, causes), "\n".join(["the workflow stopped:", *last])))
