"""Runs both cluster profiles on a private one-node SLURM, and compares their results with a local run's.

    python tests/slurm.py FOLDER

It needs root, and Debian's slurm-wlm, munge and iproute2. Everything runs in a network namespace of its
own, which has only loopback. The node's two "GPUs" are ordinary character devices: jobs compute on the CPU.
"""

import os
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil
from desed_sites import StandIn
from kills import wait_for
from workflows import MODEL, PROJECT, TABLE, Folder, small_config

SLURM_CONF = """
ClusterName=private
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket={top}/munge.socket
StateSaveLocation={top}/state
SlurmdSpoolDir={top}/spool
SlurmctldPidFile={top}/slurmctld.pid
SlurmdPidFile={top}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
MinJobAge=3600
GresTypes=gpu
NodeName=localhost NodeAddr=127.0.0.1 CPUs=8 RealMemory=64000 Gres=gpu:2
PartitionName=plain Nodes=localhost Default=YES
PartitionName=with-gpus Nodes=localhost
"""
RECIPE = {"epochs": 5, "steps_per_epoch": 30}
DOWNLOAD = "results/corpora/desed/weak/fetched/0"
_FIELDS = ("JobID", "Comment", "State", "Partition", "tres-per-job", "tres-per-node", "MinMemory")


def ask(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


@contextmanager
def _daemon(top, *command):
    with (top / f"{command[0]}.log").open("w") as log, subprocess.Popen(command, stderr=log) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def private_slurm(top):
    (top / "bin").mkdir(parents=True)
    (top / "slurm.conf").write_text(SLURM_CONF.format(top=top))
    (top / "gres.conf").write_text(
        "".join(f"Name=gpu File=/dev/{name} Flags=no_gpu_env\n" for name in ("null", "zero"))
    )
    # The plugin strips SLURM_CONF inside jobs.
    wrapper = f'#!/bin/sh\nSLURM_CONF={top}/slurm.conf exec {shutil.which("srun")} "$@"\n'
    (top / "bin/srun").write_text(wrapper)
    (top / "bin/srun").chmod(0o755)
    os.environ.update(SLURM_CONF=f"{top}/slurm.conf", PATH=f"{top}/bin:{os.environ['PATH']}")
    ask("mungekey", "--create", f"--keyfile={top}/munge.key-file")
    files = [f"--{name}={top}/munge.{name}" for name in ("socket", "key-file", "pid-file", "seed-file")]
    with ExitStack() as daemons:
        munge = daemons.enter_context(_daemon(top, "munged", "--foreground", "--force", *files))
        wait_for((top / "munge.socket").exists, munge)
        daemons.enter_context(_daemon(top, "slurmctld", "-D"))
        node = daemons.enter_context(_daemon(top, "slurmd", "-D"))
        while "idle" not in ask("sinfo") and node.poll() is None:
            time.sleep(1)
        try:
            yield
        finally:
            ask("scancel", "--user=root")
            time.sleep(2)


def queue():
    lines = ask("squeue", "--states=all", "--noheader", "--sort=i", "-O", ",".join(f"{f}:|" for f in _FIELDS))
    return [dict(zip(_FIELDS, line.split("|"), strict=False)) for line in lines.splitlines()]


def freeze_training(folder, run, epochs):
    """Stop the training's process once it has saved that many epochs. Returns its job's id."""

    def saved():
        histories = (folder / MODEL).glob("checkpoints/[!.]*.tsv")
        return any(len(history.read_text().splitlines()) > epochs for history in histories)

    wait_for(saved, run)
    assert run.poll() is None, (folder / "terminal.log").read_text()
    # SLURM detaches its jobs from this script, but they work in its folder.
    processes = psutil.process_iter(["cmdline", "cwd"], ad_value="")
    ours = (each for each in processes if each.info["cwd"] == str(folder.path))
    (training,) = (each for each in ours if "mrsed.workflow.steps.models:train" in each.info["cmdline"])
    training.suspend()
    return training.environ()["SLURM_JOB_ID"]


def disturbed_run(folder, config, *arguments):
    """The training is cancelled, then runs out of time, and meanwhile somebody edits the config."""
    earlier = len(queue())
    with (folder / "terminal.log").open("w") as terminal:
        run = folder.start(*arguments, stdout=terminal)
        job = freeze_training(folder, run, epochs=1)
        folder.configure(small_config(recipe={"epochs": 1}))
        ask("scancel", job)
        job = freeze_training(folder, run, epochs=3)
        ask("scontrol", "update", f"JobId={job}", "TimeLimit=1")
        assert run.wait() == 0, (folder / "terminal.log").read_text()
    folder.configure(config)
    assert "Nothing to be done" in folder.run(TABLE, "--dry-run")
    assert "Epoch 3 of" not in (log := (folder / MODEL / "train.log").read_text())
    assert "Resuming after epoch" in log
    assert "Epoch 1 of 5" in (folder / "terminal.log").read_text(), "a failed job shows its log"

    jobs = queue()[earlier:]
    print(*("  ".join(job.values()) for job in jobs), sep="\n")
    on_a_gpu = [job for job in jobs if "gpu:1" in job["tres-per-job"] + job["tres-per-node"]]
    assert [job["State"] for job in on_a_gpu] == ["CANCELLED", "TIMEOUT", "COMPLETED", "COMPLETED"]
    memory = [int(job["MinMemory"].removesuffix("M")) for job in on_a_gpu[:3]]
    assert memory[0] < memory[1] < memory[2]
    logs = folder.path.glob(".snakemake/*log*/**/*[0-9].log")
    starts = [len(re.findall("Training on|Resuming after", log.read_text())) for log in logs]
    assert [count for count in starts if count] == [1, 1, 1], "each attempt starts once"
    return jobs, on_a_gpu


def check_slurm_profile(top, config):
    folder = Folder.with_sounds(top / "slurm", config)
    # The one edit that a user makes.
    profile = shutil.copytree(PROJECT / "profiles/slurm", folder / "profile") / "config.yaml"
    profile.write_text(profile.read_text().replace("\"''\"  # one with", "\"'with-gpus'\"  # one with"))
    here = ["--slurm-status-command=squeue", "--slurm-init-seconds-before-status-checks=2"]
    options = ["--workflow-profile", profile.parent, "--slurm-keep-successful-logs", *here]
    jobs, on_a_gpu = disturbed_run(folder, config, TABLE, DOWNLOAD, *options)
    assert on_a_gpu == [job for job in jobs if job["Partition"] == "with-gpus"]
    assert not any("desed" in job["Comment"] for job in jobs)
    (folder / DOWNLOAD).unlink()
    return folder


def check_cluster_profile(top, config):
    folder = Folder(shutil.copytree(top / "local", top / "cluster"))
    shutil.rmtree(folder / "results/small")
    options = ["--workflow-profile", PROJECT / "profiles/cluster", "--seconds-between-status-checks=2"]
    disturbed_run(folder, config, TABLE, *options)
    return folder


def main(top):
    ask("ip", "link", "set", "lo", "up")
    # glibc resolves no name for SLURM on a host whose only IPv4 address is 127.0.0.1.
    ask("ip", "address", "add", "127.0.0.2/8", "dev", "lo")
    socket.sethostname("localhost")
    top.mkdir()
    config = small_config(recipe=RECIPE)
    with private_slurm(top / "daemons"), StandIn(top, clips=2).serve() as sites:
        config["corpora"] |= sites["corpora"]
        local = Folder.with_sounds(top / "local", config)
        local.run(TABLE)
        for check in (check_slurm_profile, check_cluster_profile):
            assert check(top, config).results() == local.results()
            print(f"{check.__name__}: {len(local.results())} files equal the local run's", flush=True)


if __name__ == "__main__":
    if sys.argv[1] != "--isolated":
        os.execvp(
            "unshare", ["unshare", "--net", "--uts", sys.executable, __file__, "--isolated", sys.argv[1]]
        )
    main(Path(sys.argv[2]).resolve())
