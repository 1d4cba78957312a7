"""Real runs that are killed, starved or given damaged files. tests/kills.py is the long version."""

import errno
import json
import resource
import shutil
import subprocess
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pytest
import torch
from kills import build_under_fire, kill, wait_for
from workflows import MODEL, PROJECT, TABLE, Folder, small_config, step_command

from mrsed.core.audio import read_audio, write_audio
from mrsed.core.events import read_labels
from mrsed.core.files import read_json, write_text
from mrsed.core.scores import Scores, write_scores
from mrsed.core.tsv import read_tsv
from mrsed.errors import InputError
from mrsed.features.cache import FeatureCache
from mrsed.model import storage
from mrsed.workflow import versions

CACHE = "results/corpora/small/strong/features/BS.h5"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = Folder.with_sounds(tmp_path_factory.mktemp("built"), small_config())
    folder.run(TABLE)
    return folder


@pytest.fixture
def copy(built, tmp_path):
    return Folder(shutil.copytree(built.path, tmp_path / "copy"))


def test_results_change_only_with_their_steps_versions(built):
    """After a deliberate change, raise the step's version and put the new figures in tests/frozen.json."""
    strong = built / "results/corpora/small/strong"
    figures = {
        "soundbank:synthesise": [
            *read_labels(strong / "labels.tsv")["offset"][:4],
            *(read_audio(path, 16_000).std() for path in sorted(strong.glob("scenes/*.wav"))[:2]),
        ],
        "models:features": FeatureCache(built / CACHE).read([0, 1])[:, :, ::40].mean(axis=1).ravel(),
        # Later epochs would magnify the ways in which processors round.
        "models:train": read_tsv(built / MODEL / "history.tsv").loc[0, ["strong_loss", "consistency_loss"]],
    }
    frozen, released = read_json(PROJECT / "tests/frozen.json"), read_json(versions.VERSIONS)
    for step, values in figures.items():
        now = {
            "version": released[f"mrsed.workflow.steps.{step}"]["version"],
            "figures": list(map(float, values)),
        }
        assert now == frozen[step] | {"figures": pytest.approx(frozen[step]["figures"], rel=2e-3)}, step


def test_a_killed_run_carries_on_to_the_same_bytes(built, copy):
    shutil.rmtree(copy / "results/small")
    process = copy.start(TABLE, start_new_session=True)
    wait_for(lambda: any((copy / MODEL).glob("checkpoints/[!.]*.pt")), process)
    kill(process, "everything")
    process.communicate()
    assert not (copy / MODEL / "model.pt").exists()
    # To a second run, a dead one looks like one that is still going.
    assert "Directory cannot be locked" in copy.run(TABLE, succeeds=False)
    copy.run(TABLE, "--unlock")

    assert build_under_fire(copy, [TABLE], {"predict": 1, "score_f1": 1}, built, seed=0)
    assert "Resuming after epoch" in (log := (copy / MODEL / "train.log").read_text())
    assert "Epoch 1 of" not in log
    assert "Epoch 3 of" in log
    assert copy.results() == built.results()
    assert copy.partials() == []


def test_after_a_deleted_cache_only_an_added_run_takes_steps(built, copy):
    (copy / CACHE).unlink()
    copy.configure(small_config(runs=2))
    added = MODEL.replace("run1", "run2")
    copy.run(f"{MODEL}/model.pt", f"{added}/model.pt")
    assert "Epoch" not in (copy / MODEL / "train.log").read_text()
    assert "Epoch 1 of" in (copy / added / "train.log").read_text()
    before, after = (storage.load(each / MODEL / "model.pt", "model")["network"] for each in (built, copy))
    torch.testing.assert_close(after["weights"], before["weights"], rtol=0, atol=0)


def test_a_replaced_model_is_kept_and_going_back_takes_no_steps(built, copy):
    model, original = f"{MODEL}/model.pt", (built / MODEL / "model.pt").read_bytes()
    copy.configure(small_config(recipe={"epochs": 1}))
    assert "Epoch 1 of 1" in copy.run(model)
    replacement = (copy / model).read_bytes()
    copy.configure(small_config())
    assert "Epoch" not in copy.run(model)
    before, after = (storage.load(each / model, "model") for each in (built, copy))
    torch.testing.assert_close(after["network"]["weights"], before["network"]["weights"], rtol=0, atol=0)
    assert after["provenance"] == before["provenance"]
    assert {path.read_bytes() for path in (copy / MODEL).glob("kept/*")} == {original, replacement}


def test_a_truncated_checkpoint_is_named(copy):
    (checkpoint,) = (copy / MODEL).glob("checkpoints/*.pt")
    checkpoint.write_bytes(checkpoint.read_bytes()[:-100])
    terminal = copy.run(TABLE, "--forcerun", "train", succeeds=False)
    assert f"{checkpoint.name}: is damaged" in terminal
    assert "Delete it to train this model from the start" in terminal


def test_a_cache_with_one_bit_changed_is_refused(built, tmp_path):
    whole, cache = (built / CACHE).read_bytes(), FeatureCache(built / CACHE)
    variants = [whole[:-100]]
    for part in (cache.durations, cache.recordings, cache.read([3]), b"strong_00002", b'255,"mel', b'hop":'):
        variants.append(damaged := bytearray(whole))
        damaged[whole.index(bytes(part))] ^= 1
    for number, variant in enumerate(variants):
        (path := tmp_path / f"{number}.h5").write_bytes(variant)
        with pytest.raises(InputError, match="the feature cache is damaged"):
            FeatureCache(path).read(range(len(cache)))


_VALUES = np.zeros((100_000, 1), np.float32)
WRITERS = {
    "a.tsv": lambda path: write_text(path, "x" * 400_000),
    "a.wav": lambda path: write_audio(path, _VALUES[:, 0], 16_000, "PCM_24"),
    "a.pt": lambda path: storage.save(path, "model", {"values": "x" * 400_000}),
    "a.h5": lambda path: write_scores(path, Scores(_VALUES, 1, ["Dog"], ["a"], np.array([100_000.0]))),
}


def write_with_little_room(path):
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
    WRITERS[path.name](path)


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
@pytest.mark.parametrize("name", WRITERS)
def test_a_write_with_no_room_names_the_file_and_keeps_the_old_one(tmp_path, name):
    (path := tmp_path / name).write_bytes(b"old")
    # HDF5 crashes the process that exits with a file that it could not close.
    with ProcessPoolExecutor(1, get_context("fork")) as pool, pytest.raises(OSError, match=name) as caught:
        pool.submit(write_with_little_room, path).result()
    assert (caught.value.errno, caught.value.filename) == (errno.EFBIG, str(path))
    assert [(each.name, each.read_bytes()) for each in tmp_path.iterdir()] == [(name, b"old")]


SLOW_STEP = """
from pathlib import Path
from mrsed.core.files import atomic

def main(text: str, output: Path) -> None:
    with atomic(output) as partial:
        partial.write_text(text)
        print("writing", flush=True)
        input()
"""


@pytest.fixture
def slow_step(tmp_path):
    """Starts a job that stays in the middle of its write until it reads a line."""
    (tmp_path / "slow.py").write_text(SLOW_STEP)

    def start(text):
        command = step_command("slow:main", outputs={"output": "out.txt"}, text=text)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.Popen(command, cwd=tmp_path, text=True, **pipes)

    return start


def test_a_job_killed_while_writing_leaves_nothing_for_long(slow_step, tmp_path):
    with slow_step("first") as first:
        first.stdout.readline()
        first.kill()
    assert not (tmp_path / "out.txt").exists()
    assert len(list(tmp_path.glob(".partial-*"))) == 1
    slow_step("second").communicate("\n")
    assert (tmp_path / "out.txt").read_text() == "second"
    assert not list(tmp_path.glob(".partial-*"))


def test_a_job_that_outlived_its_run_cannot_overwrite_its_successor(slow_step, tmp_path):
    orphan = slow_step("old settings")
    orphan.stdout.readline()
    successor = slow_step("new settings")
    assert "Waiting for an earlier run" in successor.stdout.readline()
    orphan.communicate("\n")
    successor.communicate("\n")
    assert (tmp_path / "out.txt").read_text() == "new settings"


def test_a_job_refuses_code_that_changed_after_planning(tmp_path, monkeypatch):
    root = "mrsed.workflow.steps.plain:write_known"
    monkeypatch.setenv(versions._planned(root), json.dumps({root: "another digest"}))
    step = step_command(root, outputs={"output": "out.json"}, value=1)
    done = subprocess.run(step, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert "changed after this run began" in done.stderr
