"""The GPU's way of training. Each test runs on a stand-in, and on a real GPU where there is one."""

import subprocess
import sys
from contextlib import contextmanager, nullcontext
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from graphs import PretendGpu, Recording, pretend_cuda_graphs, tensors_in
from networks import CLASSES, ROOT, small_training, tone_data
from torch.testing import assert_close

from mrsed.model import storage
from mrsed.model.device import Device
from mrsed.training.adam import Adam
from mrsed.training.loop import train
from mrsed.training.mean_teacher import MeanTeacher

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
RECIPES = {
    "paper": {"ramp_epochs": 2, "filter_augment_db": 3, "steps_per_epoch": 3},
    "practical": {
        "batch": {"weak": 1, "unlabelled": 1, "strong": 1, "mixed": 2},
        "optimiser": "muon",
        "edge_weight": 5,
        "low_pass_hertz": 3300,
        "around_events": 0.5,
        "steps_per_epoch": 3,
    },
    "supervised": {
        "architecture": {"normalise_level": True, "bandwidth": 0.9, "pooling": "max"},
        "batch": {"weak": 0, "unlabelled": 0, "strong": 4},
        "consistency_weight": 0,
        "crop_seconds": 1.2,
        "schedule": "cosine",
        "steps_per_epoch": 3,
    },
}


class Eager(Device):
    replays_steps = False

    def has_room_for(self, size):
        return False


@pytest.fixture(params=["stand-in", pytest.param("cuda", marks=needs_gpu)])
def gpu(request, monkeypatch):
    if request.param == "cuda":
        monkeypatch.setattr(torch.backends.cudnn, "deterministic", True)
        return Device("cuda")
    pretend_cuda_graphs(monkeypatch)
    return PretendGpu()


@pytest.fixture(params=RECIPES)
def training(request):
    return small_training(**RECIPES[request.param])


def final_state(folder, training, device):
    folder.mkdir(exist_ok=True)
    outcome = train(training, tone_data(folder, training), folder / "checkpoint.pt", device)
    history = [{name: row[name] for name in row if name != "seconds"} for row in outcome.history]
    return storage.load(folder / "checkpoint.pt", "checkpoint")["learner"], history


def test_replayed_steps_on_held_features_are_eager_steps_on_streamed_ones(
    tmp_path, training, gpu, monkeypatch
):
    eager = final_state(tmp_path / "eager", training, Eager(gpu.name))
    learn, calls = MeanTeacher._learn, []
    monkeypatch.setattr(MeanTeacher, "_learn", lambda *given: calls.append(1) or learn(*given))
    assert_close(final_state(tmp_path / "replayed", training, gpu), eager, atol=0, rtol=0)
    assert len(calls) == 4, "three warm-ups and the capture serve nine steps"


def test_a_replayed_training_resumes_exactly(tmp_path, gpu):
    whole, first_epoch = small_training(**RECIPES["paper"]), small_training(**RECIPES["paper"], epochs=1)
    final_state(tmp_path, first_epoch, gpu)
    assert_close(
        final_state(tmp_path, whole, gpu), final_state(tmp_path / "whole", whole, gpu), atol=0, rtol=0
    )


def test_a_checkpoint_of_format_1_carries_on_under_replay(tmp_path, gpu):
    saved = storage.load(ROOT / "tests/format1/checkpoint.pt", "checkpoint")
    network = storage.rebuild(saved["outcome"]["kept_network"]).settings
    training = small_training().model_copy(update={"network": network})
    batch = next(tone_data(tmp_path, training).epoch(np.random.default_rng(0)))
    learner = MeanTeacher(training, CLASSES, gpu)
    learner.restore(saved["learner"])
    learner.step(batch, 50)
    before, after = (each["optimiser"]["state"][0] for each in (saved["learner"], learner.state()))
    assert after["step"] == learner.steps_done == 76
    gradient = (after["exp_avg"].cpu() - 0.9 * before["exp_avg"]) / 0.1
    assert_close(
        after["exp_avg_sq"].cpu(), 0.999 * before["exp_avg_sq"] + 0.001 * gradient**2, atol=1e-9, rtol=1e-3
    )


def test_held_features_give_the_same_batches_without_the_files(tmp_path, training, gpu):
    data = tone_data(tmp_path, training, strong=70)
    streamed = list(data.epoch(np.random.default_rng(0)))
    assert data.hold_on(gpu)
    for path in tmp_path.glob("*.h5"):
        path.write_bytes(bytes(path.stat().st_size))
    assert_close(list(data.epoch(np.random.default_rng(0))), streamed, check_device=False)


def test_a_failed_capture_is_noted_and_changes_no_result(tmp_path, gpu, monkeypatch, caplog):
    @contextmanager
    def failing(*_, **__):
        yield
        raise RuntimeError("CUDA error: operation failed due to a previous error during capture\nmore")

    training = small_training(**RECIPES["paper"], epochs=1)
    eager = final_state(tmp_path / "eager", training, Eager(gpu.name))
    monkeypatch.setattr(torch.cuda, "graph", failing)
    assert_close(final_state(tmp_path / "failed", training, gpu), eager, atol=0, rtol=0)
    assert caplog.text.count("cannot be captured") == 1


def test_held_features_leave_most_of_the_free_memory(monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (3000, 10**12))
    assert Device("cuda").has_room_for(1000)
    assert not Device("cuda").has_room_for(1001)
    assert not Device().has_room_for(1)


def test_a_batch_of_another_shape_is_refused(tmp_path, gpu):
    training = small_training()
    batch = next(tone_data(tmp_path, training).epoch(np.random.default_rng(0)))
    learner = MeanTeacher(training, CLASSES, gpu)
    learner.step(batch, 0)
    with pytest.raises(AssertionError, match="same shape"):
        learner.step(batch._replace(tags=batch.tags[:1]), 0)


def test_a_step_touches_no_tensor_on_the_host(tmp_path, training, monkeypatch):
    """The meta device has no values to read, and takes the layers' path for GPUs."""
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())
    monkeypatch.setattr(torch, "_fused_adam_", fused_adam := Mock())  # which has no form for this device
    device = Device("meta")
    learner = MeanTeacher(training, CLASSES, device)
    batch = next(tone_data(tmp_path, training).epoch(np.random.default_rng(0)))
    inputs = [device.tensor(each) for each in (np.ones(3, np.float32), *batch) if each is not None]
    with Recording() as recording:
        learner._learn(*inputs)
    touched = tensors_in([recording.calls, fused_adam.call_args.args])
    assert {each.device.type for each in touched if each.numel()} == {"meta"}
    assert fused_adam.call_args.kwargs["lr"].is_meta


@needs_gpu
@pytest.mark.parametrize("held", [False, True])
def test_the_host_never_waits_for_a_step(tmp_path, training, held):
    device, data = Device("cuda", bfloat16=True), tone_data(tmp_path, training)
    assert not held or data.hold_on(device)
    learner, batches = MeanTeacher(training, CLASSES, device), data.epoch(np.random.default_rng(0))
    learner.step(next(batches), 0)
    torch.cuda.set_sync_debug_mode("error")
    try:
        losses = [learner.step(batch, 1) for batch in batches]
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert not torch.equal(*losses)


def test_adam_is_pytorchs_and_takes_over_its_state():
    torch.manual_seed(0)
    theirs = [torch.randn(3, 2, requires_grad=True), torch.randn(4, requires_grad=True)]
    optimiser = torch.optim.Adam(theirs, lr=0.1)

    def plain_step():
        optimiser.zero_grad()
        theirs[0].sin().sum().backward()
        optimiser.step()

    plain_step()
    ours = [each.detach().clone().requires_grad_() for each in theirs]
    adam = Adam(ours)
    adam.load_state_dict(optimiser.state_dict())
    for _ in range(3):
        plain_step()
        ours[0].sin().sum().backward()
        adam.step(torch.tensor(0.1))
    assert_close(ours, theirs)


def test_the_gpu_benchmark_trains_its_seeds_and_its_baseline(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    from gpu import train_gpu

    counts = {"weak": 4, "unlabelled": 6, "strong": 10}
    result = train_gpu(tmp_path, small_training(), counts, seeds=1, epochs=2)
    assert list(result) == ["seconds", "baseline_seconds"]
    assert storage.load(tmp_path / "0.pt", "checkpoint")["learner"]["steps_done"] == 4


def test_training_does_not_import_pytorchs_compiler(tmp_path):
    program = """
import pathlib, sys, networks
from mrsed.model.device import Device
from mrsed.training.loop import train
training, folder = networks.small_training(epochs=1), pathlib.Path(sys.argv[1])
train(training, networks.tone_data(folder, training), folder / "checkpoint.pt", Device())
assert "torch._dynamo" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program, tmp_path], cwd=ROOT / "tests", check=True)
