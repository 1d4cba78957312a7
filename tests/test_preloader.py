"""A job that the preloader forks must behave as one that runs alone."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from workflows import step_command

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="there is a preloader only on Linux")

RUN = """
import os, sys
from mrsed.workflow.preloader import start_preloader
start_preloader()
print(os.environ["MRSED_PRELOADER"], flush=True)
sys.stdin.read()
"""
STEPS = """
import json, os, sys, tempfile, time

def report(status: int):
    facts = {"pid": os.getpid(), "temporary": tempfile.gettempdir()}
    print(json.dumps(facts))
    sys.exit(status)

def linger():
    print(os.getpid(), flush=True)
    time.sleep(60)
"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / "own_steps.py").write_text(STEPS)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", RUN], cwd=tmp_path, **pipes) as process:
        process.address = process.stdout.readline().strip()
        yield process


@pytest.fixture
def start(run, tmp_path):
    def job(step, threads="1", **values):
        command = step_command(f"own_steps:{step}", **values)
        command[2] = "mrsed.workflow.steps.enter"
        given = {"MRSED_PRELOADER": run.address, "OMP_NUM_THREADS": threads, "TMPDIR": str(tmp_path)}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(command, cwd=tmp_path, env=os.environ | given, **pipes)

    return job


@pytest.mark.parametrize(("threads", "is_forked"), [("1", True), ("2", False)])
def test_a_job_keeps_its_environment_output_and_status(start, tmp_path, threads, is_forked):
    job = start("report", threads, status=3)
    facts = json.loads(job.communicate()[0])
    assert (job.returncode, facts["temporary"]) == (3, str(tmp_path))
    assert (facts["pid"] != job.pid) == is_forked


def test_killing_the_command_ends_the_job(start):
    job = start("linger")
    assert int(job.stdout.readline()) != job.pid
    job.kill()
    assert job.communicate(timeout=30)[0] == ""  # the job holds this pipe for as long as it lives


def test_killing_the_job_fails_the_command(start):
    job = start("linger")
    os.kill(int(job.stdout.readline()), signal.SIGKILL)
    assert "Killed" in job.communicate(timeout=30)[1]
    assert job.returncode


def test_a_killed_run_leaves_no_socket_and_later_jobs_run_alone(run, start):
    [preloader], running = psutil.Process(run.pid).children(), start("linger")
    worker = int(running.stdout.readline())
    run.kill()
    with suppress(psutil.NoSuchProcess):
        while preloader.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.01)
    assert not Path(run.address).parent.exists()

    assert running.poll() is None
    os.kill(worker, signal.SIGTERM)
    assert "Terminated" in running.communicate(timeout=30)[1]

    later = start("report", status=0)
    assert json.loads(later.communicate()[0])["pid"] == later.pid
