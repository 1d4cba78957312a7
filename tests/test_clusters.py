"""Profiles, resources and GPUs, with no scheduler. tests/slurm.py tries a real one."""

import asyncio
import os
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import yaml
from snakemake_executor_plugin_slurm.job_status_query import (
    query_job_status,
    query_job_status_sacct,
    query_job_status_squeue,
)
from workflows import MODEL, PROJECT, TABLE, Folder, by_rule, jobs_in, pairs, small_config

from mrsed.core.manifest import clip_table, write_clips
from mrsed.workflow import resources
from mrsed.workflow.plan import load_plan
from mrsed.workflow.scheduler import retry_preempted_jobs
from mrsed.workflow.startup import plan_of_run

DESED_HOURS = {"weak": 4.4, "unlabelled": 40, "strong": 7.2}


@pytest.fixture(scope="module")
def plan():
    return load_plan(yaml.safe_load((PROJECT / "config.yaml").read_text()))


def profile(name):
    return yaml.safe_load((PROJECT / "profiles" / name / "config.yaml").read_text())


def test_the_profiles_differ_only_in_how_they_submit():
    default, slurm, cluster = map(profile, ("default", "slurm", "cluster"))
    submitting = re.compile(r"executor|cluster-generic-.*|(default|set)-resources")
    slurm, cluster = (
        {key: value for key, value in each.items() if not submitting.fullmatch(key)}
        for each in (slurm, cluster)
    )
    assert slurm == cluster
    assert {key for key in default if default[key] != slurm.get(key, default[key])} == {
        "cores",
        "resources",
        "__definitions__",
    }
    assert {"rerun-triggers", "rerun-incomplete"} <= default.keys() & slurm.keys()


def test_pretrained_desed_fetches_its_encoder_once_and_embeds_each_split_on_a_gpu(tmp_path):
    profile = ["--workflow-profile", PROJECT / "profiles/cluster"]
    jobs = Folder(tmp_path, small_config()).planned("results/pretrained-desed/table4.tsv", *profile)
    assert [job["rule"] for job in jobs].count("fetch_encoder") == 1
    embedding = [job for job in jobs if job["rule"] == "embeddings"]
    splits = sorted(pairs(job["wildcards"])["split"] for job in embedding)
    assert splits == ["strong", "unlabelled", "validation", "weak"]
    assert {pairs(job["resources"])["gpu"] for job in embedding} == {"1"}


def test_what_each_job_of_the_whole_paper_asks_for(tmp_path):
    output = Folder(tmp_path, small_config()).run(
        "--workflow-profile", PROJECT / "profiles/cluster", "--dry-run"
    )
    asked = {job["rule"]: pairs(job["resources"]) for job in jobs_in(output)}
    on_a_gpu = {rule for rule in asked if asked[rule].get("gpu") == "1"}
    assert on_a_gpu == {"train", "predict", "time_detectors"}
    assert set(profile("slurm")["set-resources"]) == on_a_gpu | {"check_gpu", "embeddings"}
    unsized = {rule for rule in asked if not {"mem_mb", "runtime", "gpu"} <= asked[rule].keys()}
    on_the_submit_host = re.compile(r"all|default_\w+|desed_(about|classes|fetch|ingredient|labels)")
    assert unsized == set(filter(on_the_submit_host.fullmatch, asked))
    grouped = set(re.findall(r"^ +rule (\w+):", output, re.M))
    assert grouped == set(profile("cluster")["groups"])
    assert not grouped & on_a_gpu


def test_needs_follow_the_data_and_rise_on_retry(plan, tmp_path):
    paper = plan.training("paper", "BS", run=1, replica=1)
    needs = resources.training(paper, DESED_HOURS)
    doubled = resources.training(paper, {split: 2 * hours for split, hours in DESED_HOURS.items()})
    assert doubled.runtime == pytest.approx(2 * needs.runtime, rel=0.05)
    assert doubled.mem_mb - needs.mem_mb == pytest.approx(18_576 * 628 * 128 * 2e-6)  # one more cache
    assert 8000 / 4 < resources.training(paper, dict.fromkeys(DESED_HOURS, 0)).gpu_mb < 8000
    first, second, last = map(needs.on_attempt, (1, 2, 9))
    assert second == pytest.approx(
        {"mem_mb": 2 * first["mem_mb"], "runtime": 2 * first["runtime"], "gpu": 1, "gpu_mb": first["gpu_mb"]},
        rel=0.01,
    )
    assert last["runtime"] == 24 * 60

    clips = tmp_path / "clips.tsv"
    assert resources.listed_hours(clips) == 0
    write_clips(clips, clip_table([("a\tb", "a.wav", 3600), ("c", "c.wav", 1800)]))
    assert resources.listed_hours(clips) == 1.5


def test_a_cluster_job_gets_the_very_plan_of_its_run_whatever_the_config_now_says(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MRSED_PLAN_test", "")
    defaults = PROJECT / "config.yaml"
    sent = plan_of_run(defaults, small_config(), "test")
    monkeypatch.setattr(sys, "argv", ["snakemake", "--target-jobs", "train:run=1"])
    received = plan_of_run(defaults, small_config(runs=2), "test")
    assert received.model_dump_json() == sent.model_dump_json()


@pytest.mark.parametrize(
    ("arguments", "is_kept"),
    [
        (["--forcerun", "train"], True),
        (["--delete-all-output"], True),
        (["--apptainer-args", "-n --nv"], True),
        (["-Fnpc1"], False),
        (["--dry"], False),
    ],
)
def test_any_run_but_a_dry_one_first_copies_the_models(tmp_path, monkeypatch, arguments, is_kept):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MRSED_PLAN_test", "")
    monkeypatch.setattr(sys, "argv", ["snakemake", *arguments])
    (tmp_path / MODEL).mkdir(parents=True)
    (tmp_path / MODEL / "model.pt").write_text("weights")
    plan_of_run(PROJECT / "config.yaml", {}, "test")
    assert [path.read_text() for path in tmp_path.glob(f"{MODEL}/kept/*")] == ["weights"] * is_kept


def test_a_config_that_is_not_yaml_is_named_with_its_line(tmp_path, capsys):
    (defaults := tmp_path / "config.yaml").write_text("recipes:\n\tpaper: {}\n")
    with pytest.raises(SystemExit):
        plan_of_run(defaults, {}, "test")
    assert re.match(r"Error: .*config.yaml: .*line 2", capsys.readouterr().err, re.S)


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


@pytest.mark.parametrize(("gpus", "asked"), [(0, []), (1, ["--gres=gpu:1"])])
def test_only_a_job_that_needs_a_gpu_asks_slurm_for_one(gpus, asked):
    needs = SimpleNamespace(mem_mb=1, runtime=1, gpu=gpus)
    command = profile("cluster")["cluster-generic-submit-cmd"].format(threads=1, resources=needs)
    words = subprocess.check_output(f"echo {command}", shell=True, text=True).split()
    assert [word for word in words if "gres" in word] == asked


def test_the_slurm_plugin_sees_a_job_that_preemption_ended_as_cancelled(tmp_path, monkeypatch):
    """Job 2 stays preempted, 3 was requeued, 4 is forgotten, and the controller does not answer for 5."""
    script(tmp_path / "sacct", "echo '1|RUNNING'; for job in 2 3 4 5; do echo \"$job|PREEMPTED\"; done")
    script(
        tmp_path / "squeue",
        """case "$*" in *jobs=2) echo PREEMPTED;; *jobs=3) echo PENDING;; *jobs=5) echo timed out; exit 1;;
        *jobs=4) echo 'error: Invalid job id specified' >&2; exit 1;; *) echo '2|PREEMPTED';; esac""",
    )
    monkeypatch.setenv("PATH", str(tmp_path))  # which leaves no real command within reach

    def states(command):
        return list(asyncio.run(query_job_status(command("run"), Mock()))[0].values())

    for _ in range(2):  # a wrapper must not wrap itself
        retry_preempted_jobs(tmp_path / "it's here")
    assert states(query_job_status_sacct) == ["RUNNING", "CANCELLED", "PREEMPTED", "CANCELLED", "PREEMPTED"]
    assert states(query_job_status_squeue) == ["CANCELLED"]


@pytest.mark.parametrize("chosen", [None, "2,3"])
def test_a_command_runs_inside_a_private_mps_that_ends_with_it(tmp_path, monkeypatch, chosen):
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if chosen:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", chosen)
    script(tmp_path / "nvidia-smi", 'echo GPU-a; echo GPU-b; echo "$3" >&2')
    script(tmp_path / "nvidia-cuda-mps-control", 'echo "control ${1:-$(cat)}"')
    command = "echo $CUDA_VISIBLE_DEVICES; echo $CUDA_MPS_PIPE_DIRECTORY; exit 3"
    ran = subprocess.run(
        [PROJECT / "profiles/with-mps.sh", "sh", "-c", command], capture_output=True, text=True
    )
    started, gpus, folder, ended = ran.stdout.splitlines()
    assert (started, gpus, ended, ran.returncode) == ("control -d", "GPU-a,GPU-b", "control quit", 3)
    assert ran.stderr.strip() == (f"--id={chosen}" if chosen else "")
    assert Path(folder).parent == tmp_path
    assert not Path(folder).exists()


def test_snakemake_finds_no_lint(tmp_path):
    """But that no rule names a conda environment: jobs run in the Python that runs Snakemake."""
    output = Folder(tmp_path, small_config()).run("--lint", succeeds=False)
    assert set(re.findall(r"^ +\* (.*):$", output, re.M)) == {
        "Specify a conda environment or container for each rule."
    }


PARENT = f"""
rule mine:
    input: "results/small/table2.tsv"
    output: "copy.tsv"
    shell: "cp {{input}} {{output}}"

module mrsed:
    snakefile: "{PROJECT / "Snakefile"}"
    config: config["mrsed"]

use rule * from mrsed as mrsed_*
"""


def test_the_workflow_as_a_module(tmp_path):
    folder = Folder.with_sounds(tmp_path, {"mrsed": small_config(), "mine": 1}, project=None)
    (folder / "Snakefile").write_text(PARENT)
    assert by_rule(folder.planned("results/table4.tsv", TABLE))["mrsed_train"] == 46
    folder.run()
    assert "BS" in (folder / "copy.tsv").read_text()


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (
            small_config(corpus={"soundbank": "$MRSED_UNSET"}),
            "the environment variable MRSED_UNSET is not set",
        ),
        (small_config(), "sounds: no such file or folder"),
        (small_config(recipe={"epoks": 1}), "unknown key epoks; did you mean epochs?"),
    ],
)
def test_a_mistake_is_one_message_before_any_job(tmp_path, config, message):
    output = Folder(tmp_path, config).run(TABLE, "--quiet", succeeds=False)
    (line,) = (line for line in output.splitlines() if line.startswith("Error") or "Traceback" in line)
    assert line.endswith(message)
    assert not (tmp_path / "results").exists()
