import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
from typer.testing import CliRunner

from mrsed.cli import run
from mrsed.cli.main import app
from mrsed.errors import InputError
from mrsed.workflow import launch

ROOT = Path(__file__).resolve().parent.parent


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", Path(sys.executable).with_name("mrsed"), "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "pandas", "torch", "snakemake", "pydantic", "matplotlib"}
    assert all(name in result.stdout for name in ("detect", "evaluate", "export", "run"))


def test_version():
    assert CliRunner().invoke(app, ["--version"]).stdout == f"mrsed {version('mrsed')}\n"


def test_an_interruption_shows_no_traceback(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(run.os, "execv", interrupt)
    result = CliRunner().invoke(app, ["run"])
    assert (result.exit_code, result.output.strip()) == (130, "")


def test_run_plans_a_detector_from_any_folder_with_the_default_profile(tmp_path):
    target = "results/tiny/systems/5res-thr/run1/detector.pt"
    arguments = ["run", "-n", "--configfile", ROOT / "tests/tiny.yaml", "--", target]
    command = [Path(sys.executable).with_name("mrsed"), *arguments]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert str(ROOT / "profiles/default") in result.stderr
    job = (result.stdout + result.stderr).split("rule export_detector:")[1].split("output:")[0]
    assert (job.count("model.pt"), job.count("decoder.json")) == (5, 1)


def test_run_passes_every_argument_through(monkeypatch):
    commands, arguments = [], ["--help", "--version", "-h", "--config", "a=b c", "--", "target"]
    monkeypatch.setattr(run.os, "execv", lambda _, command: commands.append(command))
    CliRunner().invoke(app, ["run", *arguments])
    assert commands == [[sys.executable, "-m", "snakemake", f"--snakefile={ROOT}/Snakefile", *arguments]]


def test_profiles_are_found_in_the_working_directory_and_then_in_the_wheel(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(launch, "_PACKAGE", tmp_path / "mrsed")
    packaged = tmp_path / "mrsed/packaged/profiles/slurm"
    packaged.mkdir(parents=True)
    assert launch.snakemake_command(["--workflow-profile", "profiles/slurm"])[-1] == str(packaged)
    assert launch.snakemake_command(["--workflow-profile=slurm"])[-1] == f"--workflow-profile={packaged}"
    assert launch.snakemake_command(["--workflow-profile", "none"])[-1] == "none"
    with pytest.raises(InputError, match=r"slrum: no such .* profiles/slurm"):
        launch.snakemake_command(["--workflow-profile", "profiles/slrum"])
    Path("profiles/slurm").mkdir(parents=True)
    assert launch.snakemake_command(["--workflow-profile", "profiles/slurm"])[-1] == "profiles/slurm"
