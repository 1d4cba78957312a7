"""Profiles, resources and GPUs, with no scheduler. tests/slurm.py tries a real one."""

import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
import yaml
from workflows import PROJECT, TABLE, Folder, by_rule, jobs_in, pairs, small_config

from mrsed.core.manifest import clip_table, write_clips
from mrsed.model.gpus import JOBS_A_GPU, visible_gpus
from mrsed.workflow import resources
from mrsed.workflow.plan import load_plan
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
    assert {key for key in default if default[key] != slurm.get(key, default[key])} == {"cores", "resources"}
    assert {"rerun-triggers", "rerun-incomplete"} <= default.keys() & slurm.keys()


def test_what_each_job_of_the_whole_paper_asks_for(tmp_path):
    output = Folder(tmp_path, small_config()).run(
        "--workflow-profile", PROJECT / "profiles/cluster", "--dry-run"
    )
    asked = {job["rule"]: pairs(job["resources"]) for job in jobs_in(output)}
    on_a_gpu = {rule for rule in asked if asked[rule].get("gpu") == "1"}
    assert on_a_gpu == {"train", "predict", "time_detectors"} == set(profile("slurm")["set-resources"])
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
    first, second, last = map(needs.on_attempt, (1, 2, 9))
    assert second == pytest.approx(
        {"mem_mb": 2 * first["mem_mb"], "runtime": 2 * first["runtime"], "gpu": 1}, rel=0.01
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


def test_a_config_that_is_not_yaml_is_named_with_its_line(tmp_path, capsys):
    (defaults := tmp_path / "config.yaml").write_text("recipes:\n\tpaper: {}\n")
    with pytest.raises(SystemExit):
        plan_of_run(defaults, {}, "test")
    assert re.match(r"Error: .*config.yaml: .*line 2", capsys.readouterr().err, re.S)


@pytest.fixture
def two_gpus(tmp_path, monkeypatch):
    """A stand-in for the driver's tool."""
    (tool := tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho GPU-a\necho GPU-b\n")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return tool


def test_four_jobs_spread_over_two_gpus_and_a_killed_one_frees_its_place(two_gpus):
    def job():
        program = (
            "import os,mrsed.model.gpus as g;g.claim_gpu();print(os.getenv('CUDA_VISIBLE_DEVICES'));input()"
        )
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        return subprocess.Popen([sys.executable, "-u", "-c", program], text=True, **pipes)

    devices = {each: each.stdout.readline().strip() for each in [job() for _ in range(4)]}
    assert Counter(devices.values()) == {"GPU-a": 2, "GPU-b": 2}
    killed = next(each for each, device in devices.items() if device == "GPU-b")
    killed.kill()
    killed.wait()
    assert job().communicate("\n")[0] == "GPU-b\n"
    for each in devices:
        each.communicate("\n")


@pytest.mark.parametrize(("chosen", "visible"), [("1", ["1"]), ("3,1", ["3", "1"]), ("", []), ("-1", [])])
def test_the_users_choice_of_gpus_holds(two_gpus, monkeypatch, chosen, visible):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", chosen)
    assert visible_gpus() == visible


def test_a_broken_driver_means_no_gpus(two_gpus):
    two_gpus.write_text("#!/bin/sh\necho could not communicate with the driver\nexit 9\n")
    assert visible_gpus() == []


def test_a_workstation_runs_no_more_jobs_than_its_gpus_hold(two_gpus, tmp_path):
    output = Folder(tmp_path, small_config()).run("results/corpora/small/about.json")
    assert re.search(rf"Provided resources: .*gpu\D+{2 * JOBS_A_GPU}\b", output)


@pytest.mark.parametrize("chosen", [None, "2,3"])
def test_a_command_runs_inside_a_private_mps_that_ends_with_it(two_gpus, tmp_path, monkeypatch, chosen):
    if chosen:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", chosen)
    two_gpus.write_text(two_gpus.read_text() + 'echo "$3" >&2\n')
    (control := tmp_path / "nvidia-cuda-mps-control").write_text('#!/bin/sh\necho "control ${1:-$(cat)}"\n')
    control.chmod(0o755)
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
