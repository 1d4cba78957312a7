"""Past a limit the config is refused; below it, memory does not grow with the audio."""

import resource
import subprocess
import sys

import numpy as np
import pytest
import soundfile
import yaml
from snakemake.utils import update_config
from workflows import PROJECT, step_command

from mrsed.core.manifest import clip_table, write_clips
from mrsed.errors import InputError
from mrsed.features.cache import FeatureCache
from mrsed.workflow.plan import load_plan


def plan_with(changes):
    update_config(config := yaml.safe_load((PROJECT / "config.yaml").read_text()), changes)
    return load_plan(config)


def recipe(**changes):
    return {"recipes": {"paper": changes}}


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        (recipe(batch={"strong": 6000}), "batch x frames"),
        (recipe(architecture={"gru_units": 128_000}), "gru_units"),
        (recipe(architecture={"gru_layers": 2000}), "gru_layers"),
        (recipe(steps_per_epoch=10**9), "steps_per_epoch"),
        ({"resolutions": {"F++": {"hop": 1}}}, "frames x fft"),
        ({"experiments": {"paper": {"runs": 10**6}}}, "runs"),
        ({"corpora": {"demo": {"clips": {"strong": 10**7}}}}, "clips.strong"),
    ],
)
def test_a_size_past_its_limit_is_refused_by_name(changes, named):
    with pytest.raises(InputError, match=named):
        plan_with(changes)


def test_ten_times_the_papers_batch_at_twice_its_width_is_allowed():
    wide = recipe(batch={"weak": 60, "unlabelled": 120, "strong": 60}, architecture={"filters": [32] * 7})
    assert plan_with(wide).training("paper", "BS", run=1, replica=1).recipe.batch.weak == 60


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux caps all of a process's data")
def test_the_features_of_a_recording_larger_than_the_memory_cap(tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    hours, rate, cap = 1, 96_000, 1 << 30  # 1.4 GB once decoded
    with soundfile.SoundFile(audio := tmp_path / "long.wav", "w", rate, 1, "PCM_U8") as file:
        for _ in range(60 * hours):
            file.write(np.zeros(60 * rate, np.int16))
    write_clips(tmp_path / "clips.tsv", clip_table([("long.wav", audio, 3600 * hours)]))

    def capped():
        resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
        resource.setrlimit(resource.RLIMIT_CPU, (120, 120))

    settings = plan_with({}).front_end("desed", "BS").model_dump()
    files = {"clips": "clips.tsv"}, {"cache": "BS.h5"}
    step = step_command("mrsed.workflow.steps.models:features", *files, settings=settings)
    subprocess.run(step, cwd=tmp_path, preexec_fn=capped, check=True)
    audio.unlink()
    assert len(FeatureCache(tmp_path / "BS.h5")) == 483
