"""The compiled kernels against PyTorch's own layers, on shapes that fill no tile, run or cell exactly."""

import copy
import multiprocessing
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from networks import CLASSES, ROOT, SMALL_FRONT_END, small_training, tone_data
from torch import nn

from mrsed.features import fft
from mrsed.features.mel import MelSpectrogram
from mrsed.model.block import Block
from mrsed.model.crnn import CRNN
from mrsed.model.device import Device
from mrsed.model.kernels import algebra
from mrsed.model.kernels.blocks import run_blocks
from mrsed.model.kernels.recurrence import run_gru
from mrsed.model.networks.crnn import CrnnArchitecture
from mrsed.native import compiler
from mrsed.training.mean_teacher import MeanTeacher


@pytest.fixture(autouse=True)
def checked(monkeypatch):
    """tests/test_network.py holds the unchecked kernels to the plain model."""
    monkeypatch.setenv("MRSED_KERNELS", "checked")


@pytest.fixture
def set_threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


@pytest.fixture
def lanes(request, monkeypatch):
    """LLVM splits vectors that are too wide, so every processor can run the code of AVX-512."""
    monkeypatch.setattr(compiler, "WIDEST_LANES", request.param)
    monkeypatch.setattr(fft, "_LANES", request.param)
    compiler._compile.cache_clear()
    yield
    compiler._compile.cache_clear()


def assert_near(ours, theirs):
    for mine, expected in zip(ours, theirs, strict=True):
        assert mine.shape == expected.shape
        assert (mine - expected).double().norm() <= 3e-5 * expected.double().norm() + 1e-9


def random_blocks(shapes, **architecture):
    torch.manual_seed(0)
    blocks = nn.Sequential(*(Block(*shape, CrnnArchitecture(**architecture)) for shape in shapes))
    for parameter in blocks.parameters():
        parameter.data.add_(0.1 * torch.randn(parameter.shape))
    return blocks


def results(blocks, run, x):
    """The output, the gradients and the running statistics, with the same dropout each time."""
    torch.manual_seed(1)
    out = run(blocks, x)
    loss = (out * torch.randn(out.shape, dtype=torch.float32)).sum()
    statistics = [buffer for name, buffer in blocks.named_buffers() if "norm" in name]
    return [out, *torch.autograd.grad(loss, list(blocks.parameters())), *statistics]


def plainly(blocks, x):
    return blocks(x[:, None]).permute(0, 2, 3, 1)


@pytest.mark.parametrize(
    ("lanes", "pooling", "dropout", "shapes"),
    [
        (8, "average", 0.5, [(1, 8, (2, 1)), (8, 24, (2, 3)), (24, 32, (1, 2)), (32, 32, (1, 2))]),
        (8, "max", 0, [(1, 16, (2, 2)), (16, 8, (2, 4)), (8, 8, (1, 1))]),
        (16, "max", 0.125, [(1, 16, (2, 2)), (16, 64, (2, 2)), (64, 8, (1, 3))]),
    ],
    indirect=["lanes"],
)
def test_blocks_are_pytorchs_on_any_number_of_threads(lanes, set_threads, pooling, dropout, shapes):
    blocks = random_blocks(shapes, pooling=pooling, dropout=dropout, batch_norm_momentum=0.3)
    for threads, shape in [(1, (5, 75, 13)), (3, (5, 75, 13)), (2, (1, 9, 16))]:
        set_threads(threads)
        x = torch.randn(shape) + 1
        ours, again = (results(copy.deepcopy(blocks), run_blocks, x) for _ in range(2))
        assert_near(ours, results(copy.deepcopy(blocks).double(), plainly, x.double()))
        assert all(map(torch.equal, ours, again))
    with torch.no_grad():
        blocks(x[:, None])
        assert_near([run_blocks(blocks.eval(), x)], [plainly(blocks, x)])


@pytest.mark.parametrize("frozen", ["0", "1", "1.norm"])
def test_a_block_or_norm_in_eval_gets_pytorchs_gradients(frozen):
    blocks = random_blocks([(1, 8, (2, 2)), (8, 8, (2, 2))], dropout=0)
    blocks.get_submodule(frozen).eval()
    x = torch.randn(2, 9, 14)
    expected = results(copy.deepcopy(blocks).double(), plainly, x.double())
    assert_near(results(blocks, run_blocks, x), expected)
    with pytest.raises(ValueError, match="no gradient"):
        run_blocks(blocks, x.requires_grad_())


@pytest.mark.parametrize(("lanes", "units"), [(8, 24), (16, 64)], indirect=["lanes"])
def test_the_gru_is_pytorchs(lanes, set_threads, units):
    torch.manual_seed(0)
    gru = nn.GRU(8, units, 2, batch_first=True, bidirectional=True)
    for threads, clips, frames in [(1, 1, 2), (1, 9, 31), (3, 6, 7)]:
        set_threads(threads)
        x, gradient = torch.randn(clips, frames, 8, requires_grad=True), torch.randn(clips, frames, 2 * units)
        ours, theirs = (
            [out, *torch.autograd.grad(out, [x, *gru.parameters()], gradient)]
            for out in (run_gru(gru, x), gru(x)[0])
        )
        assert_near(ours, theirs)


@pytest.mark.parametrize("lanes", [8, 16], indirect=True)
def test_the_spectrogram_is_pytorchs(lanes, set_threads, monkeypatch):
    set_threads(2)
    samples = np.random.default_rng(0).normal(size=1630).astype("f")
    ours = MelSpectrogram(SMALL_FRONT_END).magnitudes(samples)
    monkeypatch.setenv("MRSED_KERNELS", "off")
    assert_near([ours], [MelSpectrogram(SMALL_FRONT_END).magnitudes(samples)])


@compiler.kernel
def sigmoids(thread, x, out, vectors):
    for vector in thread.share(vectors):
        out[8 * vector] = algebra.sigmoid(x[8 * vector, 8])


def test_the_sigmoid_is_exact_to_rounding_and_saturates():
    x = torch.cat([torch.linspace(-25, 25, 8000), torch.tensor([50, 1e3, 1e30, torch.inf]).repeat(2)])
    x[-4:] *= -1
    sigmoids(x, out := torch.empty_like(x), len(x) // 8)
    torch.testing.assert_close(out, x.sigmoid(), rtol=3e-6, atol=1e-12)


def test_a_kernel_refuses_a_tensor_that_it_would_misread():
    with pytest.raises(ValueError, match="contiguous"):
        sigmoids(torch.zeros(16)[::2], torch.zeros(8), 1)


@compiler.kernel
def copy_through_scratch(thread, x, out, read, held, written):
    scratch = thread.scratch(8)
    scratch[held] = x[read, 8]
    out[written] = scratch[0, 8]


@pytest.mark.parametrize("places", [(1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, 0, 1), (0, 0, -1)])
def test_the_checked_mode_stops_an_overrun_of_one_number(places):
    memory = torch.zeros(24)
    copy_through_scratch(torch.ones(8), memory[8:16], 0, 0, 0)
    with pytest.raises(IndexError, match="outside an array"):
        copy_through_scratch(torch.ones(8), memory[8:16], *places)
    assert not memory[:8].any()
    assert not memory[16:].any()


def test_the_example_in_the_docs_runs():
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/kernels.md").read_text(), re.DOTALL)
    exec(example, names := {})
    assert (names["x"] == 0.5).all()


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_runs_kernels_after_its_parent_has(set_threads):
    set_threads(2)
    x, out = torch.zeros(64), torch.zeros(64).share_memory_()
    sigmoids(x, torch.empty(64), 8)
    compiler._compile.cache_clear()
    child = multiprocessing.get_context("fork").Process(target=sigmoids, args=(x, out, 8))
    child.start()
    child.join(30)
    child.kill()
    assert (out == 0.5).all()


def test_with_the_kernels_off_a_detector_scores_the_same_without_llvmlite():
    program = """
import os, sys, numpy, mrsed
from mrsed.core.scores import read_scores
scores = mrsed.Detector.load("detector.pt").frame_scores("tones.flac")
numpy.testing.assert_allclose(scores, read_scores("scores.h5").values, atol=1e-3)
assert "llvmlite" not in sys.modules

import llvmlite.binding
# As on Windows, the compiler finds neither fork nor OpenMP.
sys.platform, sys.modules["ctypes"].CDLL, os.register_at_fork = "win32", None, None
from mrsed.native import kernel
"""
    environment = os.environ | {"MRSED_KERNELS": "off"}
    subprocess.run([sys.executable, "-c", program], cwd=ROOT / "tests/format1", env=environment, check=True)


def test_threads_may_compile_and_score_at_once(monkeypatch):
    network, batches = CRNN(small_training().network, CLASSES).eval(), 20 * torch.randn(4, 3, 81, 8)
    compiler._compile.cache_clear()
    with ThreadPoolExecutor(4) as pool:
        scores = list(pool.map(torch.no_grad()(network.score), batches))
    monkeypatch.setenv("MRSED_KERNELS", "off")
    assert_near(scores, map(network.score, batches))


def test_autocast_leaves_the_kernels_in_float32(monkeypatch):
    network, decibels = CRNN(small_training().network, CLASSES).eval(), 20 * torch.randn(3, 81, 8)
    with torch.no_grad(), Device(bfloat16=True).autocast():
        scores = network.score(decibels)
    monkeypatch.setenv("MRSED_KERNELS", "off")
    assert_near([scores], [network.score(decibels)])


@pytest.mark.parametrize(("filters", "compiles"), [((8, 8), True), ((8, 12), False)])
def test_training_takes_the_kernels_if_the_widths_fit(tmp_path, filters, compiles):
    training = small_training(architecture={"filters": filters})
    batch = next(tone_data(tmp_path, training).epoch(np.random.default_rng(0)))
    compiler._compile.cache_clear()
    MeanTeacher(training, CLASSES, Device()).step(batch, 0)
    assert bool(compiler._compile.cache_info().currsize) == compiles


@pytest.fixture
def compilations(tmp_path, monkeypatch):
    """Counts those of a spectrogram in a process that has compiled nothing yet, and checks the result."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    calls, translate = [], compiler._translate
    monkeypatch.setattr(compiler, "_translate", lambda *given: calls.append(1) or translate(*given))

    def count():
        calls.clear()
        compiler._compile.cache_clear()
        mel = MelSpectrogram(SMALL_FRONT_END)
        expected = np.abs(np.fft.rfft(mel.window.numpy())) @ mel.filters.numpy()
        np.testing.assert_allclose(mel.magnitudes(np.ones(500, "f"))[5], expected, atol=1e-4)
        return len(calls)

    return count


@pytest.mark.parametrize(
    "spoil",
    [
        lambda path: path.write_bytes(path.read_bytes()[:-100]),
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(path.read_bytes()[:200] + b"?" + path.read_bytes()[201:]),
        lambda path: path.chmod(0o664),
    ],
    ids=["cut", "empty", "altered", "writable by others"],
)
def test_stored_machine_code_is_used_only_if_it_is_whole_and_private(tmp_path, compilations, spoil):
    assert (compilations(), compilations()) == (1, 0)
    (path,) = (tmp_path / "cache/mrsed/kernels").iterdir()
    spoil(path)
    assert (compilations(), compilations()) == (1, 0)


@pytest.mark.parametrize("name", ["_TOOLS", "_PROCESSOR"])
def test_another_compiler_or_processor_has_its_own_machine_code(monkeypatch, compilations, name):
    compilations()
    monkeypatch.setattr(compiler, name, ("generic", ""))
    assert compilations() == 1


def test_kernels_run_where_nothing_can_be_stored(tmp_path, compilations):
    (tmp_path / "cache").write_text("not a folder")
    assert (compilations(), compilations()) == (1, 1)
