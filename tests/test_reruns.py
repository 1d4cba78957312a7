"""What each change reruns of the paper's Table 4: five runs, 45 models.

No job runs. Empty files stand for the outputs, and `--touch` makes Snakemake record them as built.
"""

import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager

import pytest
import yaml
from desed_sites import LISTS, StandIn, put, wav
from workflows import PROJECT, Folder, by_rule, jobs_in, pairs

TABLE = "results/paper/table4.tsv"
MODEL = "results/paper/models/BS/run1.1/model.pt"
RESOLUTIONS, SYSTEMS, RUNS, MODELS = 5, 4, 5, 45
SCORING = {"score_f1": SYSTEMS * RUNS, "table": 1}
DECODING = {"decode": SYSTEMS * RUNS, **SCORING}
FUSION = {"fuse": SYSTEMS * RUNS, **DECODING}
TRAINING = {"train": MODELS, "predict": MODELS, **FUSION}


class Checkout(Folder):
    """Has its own copy of the code and the config, to edit."""

    def __init__(self, path):
        super().__init__(path, project=path, environment=os.environ | {"PYTHONPATH": str(path / "src")})

    def edit(self, name, old, new):
        text = (self / name).read_text()
        assert old in text
        (self / name).write_text(text.replace(old, new, 1))

    def release(self, *raised):
        command = [sys.executable, "-m", "mrsed.workflow.versions", *raised]
        subprocess.run(command, env=self.environment, check=True)

    def reruns(self):
        return by_rule(self.planned(TABLE))


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    top = tmp_path_factory.mktemp("reruns")
    for name in ("src", "workflow", "profiles", "envs"):
        shutil.copytree(PROJECT / name, top / "built" / name)
    for name in ("Snakefile", "config.yaml"):
        shutil.copy(PROJECT / name, top / "built")
    checkout = Checkout(top / "built")
    checkout.release()
    checkout.configure(StandIn(top, clips=3).copy(top / "desed"))
    for job in checkout.planned(TABLE):
        for output in job["output"].split(", "):
            put(checkout / output, b"")
    checkout.run(TABLE, "--touch", "--forceall")
    return checkout


@pytest.fixture
def moved(built, tmp_path):
    return Checkout(shutil.copytree(built.path, tmp_path / "moved"))


@pytest.fixture
def desed(built):
    return built.path.parent / "desed"


@contextmanager
def replaced_under_its_old_date(path, content):
    original = path.rename(path.with_name(".original"))
    status = original.stat()
    path.write_bytes(content)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    try:
        yield
    finally:
        original.replace(path)


def with_keys_reversed(value):
    if not isinstance(value, dict):
        return value
    return {key: with_keys_reversed(value[key]) for key in reversed(value)}


def reword_messages_and_add_settings(moved):
    moved.edit("src/mrsed/training/loop.py", "the loss is not finite", "training has diverged")
    moved.edit("src/mrsed/training/loop.py", '"Resuming after epoch %d"', '"Again: %d"')
    moved.edit("src/mrsed/features/cache.py", "the checksum of its index is wrong", "its index has changed")
    for name, owner in {
        "training/recipe.py": "Recipe(Settings)",
        "workflow/plan.py": "Experiment(Settings)",
        "features/settings.py": "MelSettings(Settings)",
        "corpora/settings.py": "CorpusSettings(Settings)",
    }.items():
        moved.edit(f"src/mrsed/{name}", f"class {owner}:\n", f"class {owner}:\n    novelty: int = 3\n")


def test_what_means_nothing_reruns_nothing(moved, desed):
    reword_messages_and_add_settings(moved)
    moved.edit("src/mrsed/training/loop.py", '"""', '# A comment.\n\n\n"""Another docstring. ')
    moved.edit("workflow/rules/models.smk", "rule train:", "# A comment.\nrule train:")
    config = yaml.safe_load((moved / "config.yaml").read_text())
    config["recipes"]["unused"] = {"epochs": 3}
    config["experiments"]["demo"]["runs"] = 7
    (moved / "config.yaml").write_text(yaml.safe_dump(with_keys_reversed(config), sort_keys=False))
    for touched in (
        *moved.path.glob("src/**/*.py"),
        *desed.rglob("*.*"),
        *moved.path.glob("results/corpora/desed/*/*.tsv"),
        moved / "results/paper/models/BS/run1.1/model.pt",
    ):
        touched.touch()
    shutil.rmtree(moved / "results/corpora/desed/unlabelled/features")
    assert moved.reruns() == {}


def test_a_decoders_setting_reruns_decoding_and_with_a_whole_copy_those_of_fetching_add_nothing(moved):
    moved.edit("config.yaml", "{kind: desed}", "{kind: desed, min_coverage: 0.5, fetch_videos: true}")
    moved.edit("config.yaml", "seconds: 0.45", "seconds: 0.3")
    assert moved.reruns() == {"fit_decoder": SYSTEMS * RUNS, **DECODING}


def test_fusion_code_reruns_fusion(moved):
    moved.edit("src/mrsed/decoding/fusion.py", "MARGIN = 1e-7", "MARGIN = 1e-6")
    assert moved.reruns() == FUSION


def test_a_hop_reruns_that_resolution(moved):
    moved.edit("config.yaml", "hop: 192", "hop: 160")
    jobs = moved.planned(TABLE)
    after = dict.fromkeys(["train", "predict", "fuse", "decode", "score_f1"], RUNS)
    assert by_rule(jobs) == {"features": 4, **after, "table": 1}
    wildcards = [pairs(job["wildcards"]) for job in jobs]
    assert {each.get("resolution") or each.get("system") for each in wildcards} == {"T+", "5res", None}


def test_a_sixth_run_takes_nine_trainings(moved):
    moved.edit("config.yaml", "runs: 5", "runs: 6")
    jobs = moved.planned(TABLE)
    after = dict.fromkeys(["fuse", "fit_decoder", "decode", "score_f1"], SYSTEMS)
    assert by_rule(jobs) == {"train": 9, "predict": 9, **after, "table": 1}
    assert {pairs(job["wildcards"]).get("run") for job in jobs} == {"6", None}


def test_a_validation_label_reruns_scoring(moved, desed):
    labels = desed / "metadata" / LISTS["validation"]
    header, first, *rows = labels.read_text().splitlines()
    corrected = "\n".join([header, first.rsplit("\t", 1)[0] + "\tVacuum_cleaner", *rows])
    with replaced_under_its_old_date(labels, corrected.encode()):
        assert moved.reruns() == {"desed_about": 1, "desed_labels": 1, **SCORING}


def test_a_replaced_sound_reruns_all_that_used_it_even_after_an_interruption(moved, desed):
    with replaced_under_its_old_date(min(desed.glob("audio/train/weak/*")), wav(10, 44_100, 2, seed=9)):
        assert moved.reruns() == {"desed_clips": 1, "features": RESOLUTIONS, **TRAINING}
        # The run gets as far as the list of clips, whose bytes come out the same.
        moved.run("results/corpora/desed/weak/clips.tsv", "--touch")
        assert moved.reruns() == {"features": RESOLUTIONS, **TRAINING}


def test_a_pin_keeps_edited_training_code_from_retraining(moved):
    pin = re.search(r'"code": "(.*?)"', moved.run(MODEL, "-n", "--printshellcmds", "--force"))[1]
    moved.edit("src/mrsed/training/loop.py", "_STEPS_BETWEEN_CHECKS = 50", "_STEPS_BETWEEN_CHECKS = 10")
    assert moved.planned(TABLE, "--config", f"training_code={pin}") == []


def test_a_release_retrains_only_if_it_raises_the_version_and_a_local_edit_says_why(moved):
    moved.edit("src/mrsed/training/loop.py", "_STEPS_BETWEEN_CHECKS = 50", "_STEPS_BETWEEN_CHECKS = 10")
    output = moved.run(TABLE, "--dry-run")
    jobs = jobs_in(output)
    assert by_rule(jobs) == TRAINING
    for job in (job for job in jobs if job["rule"] == "train"):
        assert re.search(r"code of train is version \d+.*code of train is edited to", job["reason"])

    moved.release()
    assert moved.reruns() == {}
    moved.release("train")
    assert moved.reruns() == TRAINING


def test_a_change_is_not_forgotten_when_its_job_fails(moved):
    moved.edit("config.yaml", "threshold: 0.5", "threshold: 0.4")
    assert "Error in rule fit_decoder" in moved.run(TABLE, succeeds=False)  # its input is empty
    assert moved.reruns() == {"fit_decoder": SYSTEMS * RUNS, **DECODING}


def test_a_result_that_snakemake_has_no_record_of_is_not_trusted(moved):
    moved.run("--cleanup-metadata", "results/paper/systems/BS/run1/validation.events.tsv")
    assert moved.reruns() == {"decode": 1, "score_f1": 1, "table": 1}
