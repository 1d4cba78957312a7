"""The folder in which `mrsed train` runs the workflow, showing its progress but not Snakemake's own words."""

import fcntl
import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import typer
import yaml

from mrsed.autotrain.choices import TRIAL
from mrsed.core.digests import digest
from mrsed.core.files import write_text
from mrsed.errors import InputError
from mrsed.workflow.launch import snakemake_command

_LOCK = ".mrsed-train"  # also marks the folder as ours to delete
_STAGES = {
    "folder_soundbank": "Preparing the sounds",
    "folder_synthesise": "Mixing scenes",
    "features": "Computing spectrograms",
    "predict": "Scoring the held-out recordings",
}
_JOB_STARTS = re.compile(r"(?:local)?rule (\w+):")
_JOB_SAYS = re.compile(r"\[(results/\S+)\] (.*)")
_JOB_FAILS = re.compile(r"^(Error: |(?=Unexpected error))", re.MULTILINE)
_LINES_SHOWN = 25


def _default_place(data: Path, model: Path) -> Path:
    if not model.parent.resolve().is_relative_to(data.resolve()):
        return model.with_name(f"{model.name}.work")
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "mrsed" / f"{digest(str(model.resolve()))}.work"


class WorkFolder:
    def __init__(self, asked: Path | None, data: Path, model: Path) -> None:
        """Only checks the place."""
        self.path = asked or _default_place(data, model)
        for other in (data, model):
            ours, theirs = self.path.resolve(), other.resolve()
            if ours.is_relative_to(theirs) or (other == data and theirs.is_relative_to(ours)):
                raise InputError(f"{self.path}: overlaps {other}; name another folder with --work-dir")
        if self.path.exists() and any(self.path.iterdir()) and not (self.path / _LOCK).exists():
            raise InputError(f"{self.path}: holds other files; name a new or empty folder with --work-dir")

    def _follow(self, lines: Iterable[str]) -> str:
        """Show progress, and return what best explains a failure."""
        stages, failed, said = dict(_STAGES), None, []
        for line in lines:
            said.append(line)
            if (start := _JOB_STARTS.match(line)) and start[1] in stages:
                typer.echo(stages.pop(start[1]), err=True)
            elif message := _JOB_SAYS.match(line):
                if _JOB_FAILS.match(message[2]):
                    failed = failed or self.path / f"{message[1]}.log"
                elif not message[2].startswith("Note: "):  # shown before the start
                    whose = "Trial: " if message[1].startswith(f"results/{TRIAL}/") else ""
                    typer.echo(f"  {whose}{message[2]}", err=True)
        if failed:
            return _JOB_FAILS.split(failed.read_text("utf-8"), maxsplit=1)[-1]
        return "the workflow stopped:\n" + "".join(said[-_LINES_SHOWN:])

    def build(self, config: Mapping[str, Any], targets: Sequence[str], cores: int) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        with (self.path / _LOCK).open("w") as lock:
            # Unlike Snakemake's own lock, this one ends with the processes, however they die.
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(f"{self.path}: another training is still running there") from None
            write_text(self.path / "config.yaml", yaml.safe_dump(config, default_flow_style=None))
            options = ["--configfile=config.yaml", f"--cores={cores}", "--nolock", "--nocolor"]
            with subprocess.Popen(
                snakemake_command([*options, "--", *targets]),
                cwd=self.path,
                # A profile of the user's might send the jobs to a cluster, and their home may be read-only.
                env={name: value for name, value in os.environ.items() if name != "SNAKEMAKE_PROFILE"}
                | {"XDG_CACHE_HOME": str(self.path.absolute() / ".cache"), "PYTHONUTF8": "1"},
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                encoding="utf-8",
                errors="replace",
                pass_fds=[lock.fileno()],
            ) as snakemake:
                assert snakemake.stdout
                try:
                    cause = self._follow(snakemake.stdout)
                except KeyboardInterrupt:
                    typer.echo(f"\nStopping. Repeat the command to carry on from {self.path}", err=True)
                    snakemake.communicate()
                    raise
        if snakemake.returncode:
            raise InputError(
                f"{cause.rstrip()}\nThe work so far is in {self.path}; repeat the command to carry on."
            )

    def remove(self) -> None:
        shutil.rmtree(self.path)
