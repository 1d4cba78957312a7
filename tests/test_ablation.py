"""Fresh scenes and the ablation table, through the workflow."""

import pytest
from folders import make
from soundbanks import save, tone
from workflows import Folder, by_rule, small_config

from mrsed.core.events import read_labels
from mrsed.core.files import read_json
from mrsed.core.manifest import read_clips
from mrsed.core.tsv import read_tsv
from mrsed.corpora.synthesis.soundbank import read_index

TABLE = "results/small/ablation.tsv"
ROWS = {"stored scenes": "small", "fresh scenes": "fresh"}


def config_with(**mixing):
    corpus = {"clips": {"strong": 16, "validation": 8, "evaluation": 0, "strangers": 6, "bare": 4}}
    config = small_config(corpus=corpus, runs=2, ablation={row: f"{name}/BS" for row, name in ROWS.items()})
    batch = {"weak": 0, "unlabelled": 0, "strong": 0, "mixed": 2}
    config["recipes"]["fresh"] = config["recipes"]["small"] | {"batch": batch, "mixing": mixing}
    config["experiments"]["fresh"] = {"corpus": "small", "recipe": "fresh"}
    return config


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = Folder.with_sounds(tmp_path_factory.mktemp("ablation"), config_with())
    for number, kind in enumerate(["door", "fan", "tap"]):  # each is near enough to a class to be reported
        save(folder / f"sounds/Other/{kind}/a.wav", tone(520 + number, 0.4))
    folder.run(TABLE)
    return folder


def test_each_row_is_the_mean_of_its_own_experiments_runs(built):
    table = read_tsv(built / TABLE, ["system"]).set_index("system")
    assert list(table.index) == list(ROWS)
    for row, name in ROWS.items():
        runs = [built / f"results/{name}/systems/BS/run{run}" for run in (1, 2)]
        f1 = [read_json(run / "validation.f1.json")["macro_f1"] for run in runs]
        psds = [read_json(run / "validation.psds.json")["psds1"]["value"] for run in runs]
        assert list(table.loc[row, ["f1", "psds1"]]) == pytest.approx(
            [50 * sum(f1), 50 * sum(psds)], abs=0.051
        )
    assert table["f1"].nunique() == 2


def test_stranger_and_bare_scenes_have_their_own_columns_and_no_part_in_f1(built):
    table = read_tsv(built / TABLE, ["system"]).set_index("system")
    for row, name in ROWS.items():
        strangers = alarms = 0
        for run in built.path.glob(f"results/{name}/systems/BS/run*"):
            found = read_labels(run / "validation.events.tsv")["filename"]
            strangers += found[found.str.startswith("stranger")].nunique()
            alarms += found.str.startswith("bare").sum()
            counts = read_json(run / "validation.f1.json")["counts"].values()
            assert sum(each["Nsys"] for each in counts) == found.str.startswith("validation").sum()
        assert list(table.loc[row, ["strangers", "false_alarms_an_hour"]]) == pytest.approx(
            [100 * strangers / 12, 3600 * alarms / 16], abs=0.051
        )
    assert table["strangers"].any()


def test_no_held_out_sound_is_mixed(built):
    sounds = read_index(*(built / f"results/corpora/small/{name}.tsv" for name in ("sounds", "other")))
    mixed = set(read_clips(built / "results/corpora/small/isolated/clips.tsv")["filename"])
    assert mixed == {sound.path for sound in sounds if not sound.held_out} != {each.path for each in sounds}


def test_other_mixing_retrains_only_the_models_that_mix(built):
    built.configure(config_with(stretch=0))
    jobs = built.planned(TABLE)
    assert (by_rule(jobs)["train"], by_rule(jobs)["table"]) == (2, 1)
    assert all("results/fresh/" in job["log"] for job in jobs if job["rule"] != "table")


def test_a_folder_with_nothing_to_mix_says_so(tmp_path):
    make(tmp_path / "data", "day.wav", day__txt="0.1\t0.2\towl\n")
    folder = Folder(tmp_path, {"corpora": {"own": {"kind": "folder", "path": "data"}}})
    assert "data: has no isolated sounds" in folder.run(
        "results/corpora/own/isolated/clips.tsv", succeeds=False
    )
