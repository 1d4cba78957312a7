"""Finding, checking and sharing GPUs, with stand-ins for nvidia-smi and for PyTorch's view of CUDA."""

import os
import re
import subprocess
import sys
from contextlib import ExitStack
from unittest.mock import Mock

import pytest
import torch
from workflows import TABLE, Folder, small_config

from mrsed.errors import InputError
from mrsed.model import gpus
from mrsed.model.device import Device, best_device, job_device, named_device
from mrsed.model.gpus import claiming_gpu, gpu_limits, visible_gpus

TWO = ("GPU-aa, 8000, 8000, Default", "GPU-bb, 8000, 8000, Default")


class WouldWait(Exception):
    pass


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Sets what nvidia-smi prints."""

    def install(*lines, status=0):
        (tool := tmp_path / "nvidia-smi").write_text(
            "\n".join(["#!/bin/sh", *(f"echo '{line}'" for line in lines), f"exit {status}"])
        )
        tool.chmod(0o755)

    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr("tempfile.tempdir", None)
    monkeypatch.setattr(gpus, "time", Mock(sleep=Mock(side_effect=WouldWait)))
    monkeypatch.setattr("mrsed.model.device.keep_freed_memory", Mock())
    for name in ("CUDA_VISIBLE_DEVICES", "CUBLAS_WORKSPACE_CONFIG", "SLURM_JOB_GPUS", "SLURM_STEP_GPUS"):
        monkeypatch.setenv(name, "")  # so that it is put back
        monkeypatch.delenv(name)
    install(*TWO)
    return install


@pytest.fixture
def cuda(install, monkeypatch):
    """An A100 that works, until a test changes the answers."""
    answers = Mock()
    answers.is_built.return_value, answers.device_count.return_value = True, 1
    answers.get_device_capability.return_value, answers.get_device_name.return_value = (8, 0), "A100"
    answers.get_arch_list.return_value = ["sm_75", "sm_80", "sm_120", "compute_120"]
    for name in ("init", "device_count", "get_device_capability", "get_device_name", "get_arch_list"):
        monkeypatch.setattr(torch.cuda, name, getattr(answers, name))
    monkeypatch.setattr(torch.backends.cuda, "is_built", answers.is_built)
    monkeypatch.setattr(torch, "ones", answers.ones)
    monkeypatch.setattr(torch, "conv2d", answers.conv2d)
    return answers


def placed(sizes):
    """The GPU of each job that starts at once."""
    names = []
    with ExitStack() as jobs:
        for size in sizes:
            try:
                jobs.enter_context(claiming_gpu(size))
                names.append(os.environ.pop("CUDA_VISIBLE_DEVICES"))
            except WouldWait:
                names.append("waits")
    return names


@pytest.mark.parametrize(
    ("installed", "sizes", "expected"),
    [
        (TWO, [3000] * 5 + [2000], "aa bb aa bb waits aa"),
        (TWO, [9000] * 3, "aa bb waits"),
        (["GPU-aa, 80000, 80000, Default"], [7000] * 12, "aa " * 11 + "waits"),
        (["GPU-aa, 8000, 500, Default", TWO[1]], [3000] * 2, "bb bb"),
        (
            ["GPU-aa, 8000, 7000, Exclusive_Process", "GPU-bb, 8000, 8000, Exclusive_Process"],
            [1] * 3,
            "bb aa waits",
        ),
        (["GPU-aa, [N/A], [N/A], Default"], [1] * 2, "aa waits"),
    ],
)
def test_jobs_spread_over_the_gpus_and_share_them_by_memory(install, installed, sizes, expected):
    install(*installed)
    assert [name.removeprefix("GPU-") for name in placed(sizes)] == expected.split()


def test_a_killed_job_frees_its_share(install):
    install(TWO[0])
    program = "from mrsed.model.gpus import claiming_gpu\nwith claiming_gpu(6000): print(); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-u", "-c", program], **pipes) as job:
        job.stdout.readline()
        assert placed([6000]) == ["waits"]
        job.kill()
    assert placed([6000]) == ["GPU-aa"]


@pytest.mark.parametrize(
    ("chosen", "visible", "limits"),
    [
        ("1,0", ["GPU-bb", "GPU-aa"], {"gpu_mb": 16000}),
        ("GPU-b,7,0", ["GPU-bb"], {"gpu_mb": 8000}),
        ("MIG-1", ["MIG-1"], {"gpu": 1}),
        ("", [], {}),
        ("-1", [], {}),
    ],
)
def test_the_users_choice_of_gpus_holds(install, monkeypatch, chosen, visible, limits):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", chosen)
    assert ([gpu.uuid for gpu in visible_gpus()], gpu_limits()) == (visible, limits)


@pytest.mark.parametrize(
    ("call", "answer", "cure"),
    [
        ("is_built", False, "CPUs only.*CUDA=13.0"),
        (
            "init",
            RuntimeError("The NVIDIA driver on your system is too old (found version 12040)"),
            "580.*CUDA=12.6",
        ),
        ("get_device_capability", (7, 0), "7.0, and this PyTorch needs 7.5.*CUDA=12.6"),
        (
            "conv2d",
            RuntimeError("CUDA error: no kernel image is available for execution"),
            "newer.*CUDA=13.0",
        ),
        (
            "ones",
            RuntimeError("CUDA error: CUDA-capable device(s) is/are busy or unavailable"),
            "exclusive-process",
        ),
    ],
)
def test_a_gpu_that_cannot_be_used_stops_a_job_with_the_cure(cuda, caplog, call, answer, cure):
    getattr(cuda, call).side_effect = answer if isinstance(answer, Exception) else lambda *_: answer
    with pytest.raises(InputError, match=cure), job_device():
        pass
    with pytest.raises(InputError, match=cure):
        named_device("cuda")
    assert best_device() == Device()
    assert "Running on the CPU, as the GPU cannot be used" in caplog.text


@pytest.mark.parametrize("variable", [("CUDA_VISIBLE_DEVICES", ""), ("MRSED_GPU", "0")])
def test_a_job_that_was_given_no_gpu_takes_the_cpu(cuda, monkeypatch, variable):
    monkeypatch.setenv(*variable)
    with job_device() as device:
        assert device == Device()
    cuda.init.assert_not_called()


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a PyTorch that finds no GPU")
def test_a_broken_driver_is_a_fault_only_where_slurm_gave_a_gpu(install, monkeypatch, caplog):
    install("Failed to initialize NVML: Driver/library version mismatch", status=18)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    with job_device() as device:
        assert device == Device()
    assert "version mismatch" in caplog.text
    monkeypatch.setenv("SLURM_JOB_GPUS", "3")
    with pytest.raises(InputError, match="the GPU cannot be used"), job_device():
        pass


@pytest.mark.parametrize(
    ("asked", "capability", "used"),
    [("auto", 8, "bfloat16"), ("auto", 7, "float32"), ("float32", 8, "float32"), ("tf32", 8, "tf32")],
)
def test_the_precision_is_recorded_and_the_gru_takes_tf32_only_when_asked(cuda, asked, capability, used):
    cuda.get_device_capability.return_value = (capability, 5)
    with job_device(asked, cuda_graph=False) as device:
        assert (torch.backends.cudnn.rnn.fp32_precision == "tf32") == (asked == "tf32")
        assert not device.replays_steps
        assert device.conditions().items() >= {"device": "cuda (A100)", "precision": used}.items()


def test_devices_by_name(cuda):
    assert [named_device(name).name for name in ("auto", "cpu", "cuda:0")] == ["cuda", "cpu", "cuda:0"]
    for name, cause in {"gpu": "choose from", "cuda:x": "choose from", "cuda:1": "numbered from 0"}.items():
        with pytest.raises(InputError, match=cause):
            named_device(name)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a PyTorch that finds no GPU")
def test_a_run_stops_before_its_first_job_unless_it_trains_nothing(install, tmp_path):
    folder = Folder.with_sounds(tmp_path, small_config())
    assert "Error: the GPU cannot be used" in folder.run(TABLE, succeeds=False)
    assert not (folder / "results").exists()
    assert re.search(r"Provided resources: .*gpu_mb\D+16000", folder.run("results/corpora/small/about.json"))
