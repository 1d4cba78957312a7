import subprocess
import sys

import pytest
from networks import default_config
from snakemake.utils import update_config

from mrsed.errors import InputError
from mrsed.workflow.config_files import check_named_configs
from mrsed.workflow.plan import load_plan


def plan_with(changes):
    config = default_config()
    update_config(config, changes)
    return load_plan(config)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"desed_rot": "x"}, "unknown key desed_rot"),
        ({"experimnts": {}}, "unknown key experimnts; did you mean experiments"),
        ({"recipes": {"demo": {"epocs": 3}}}, "recipes.demo: unknown key epocs; did you mean epochs"),
        ({"recipes": {"demo": {"epochs": 0}}}, "recipes.demo.epochs: .* greater than 0"),
        ({"recipes": {"demo": {"consistency_weight": 0}}}, "set batch.unlabelled to 0"),
        ({"corpora": {"demo": {"clips": {"stong": 1}}}}, "unknown key stong; did you mean strong"),
        (
            {"resolutions": {"BS": {"window": 4096}}},
            r"resolutions.BS: the window \(4096\) is longer than the FFT",
        ),
        ({"resolutions": {"BS": {"hop": 3000}}}, "resolutions.BS: the hop"),
        ({"resolutions": {"BS": {"mel_bands": 100}}}, "resolutions.BS: mel_pooling multiplies to 128"),
        ({"resolutions": {"BS": {"mel_pooling": [8, 16]}}}, "resolutions.BS.* 2 entries.* 7 blocks"),
        ({"resolutions": {"BS": {"fft": 256, "window": 256}}}, "resolutions.BS.*128 mel bands are too many"),
        ({"systems": {"3res": {"members": ["T+++"]}}}, "systems.3res.members: there is no T"),
        ({"experiments": {"demo": {"recipe": "demmo"}}}, "there is no demmo; did you mean demo"),
        ({"experiments": {"demo": {"ablation": {"x": "BS"}}}}, "demo.ablation.x: .*should match pattern"),
        ({"experiments": {"demo": {"ablation": {"x": "demo/4res"}}}}, "ablation.x: there is no 4res"),
        ({"experiments": {"demo": {"ablation": {"x": "paper/BS"}}}}, "paper is on another corpus"),
        ({"models": {"m": {"resolution": "BS", "file": "m.pt"}}}, "models.m: give either a resolution"),
        ({"models": {"m": {"resolution": "BS", "recipe": "quik"}}}, "models.m.recipe: .*did you mean quick"),
        ({"systems": {"3res": {"fusion": {"weights": [1, 2]}}}}, "2 weights for 3 members"),
        ({"corpora": {"x": {"kind": "folders"}}}, "choose from desed, folder, soundbank, manifests"),
        ({"experiments": {"../x": {"corpus": "demo"}}}, "should match pattern"),
        ({"experiments": {"corpora": {"corpus": "demo"}}}, "results/corpora has another use"),
    ],
)
def test_a_faulty_config_is_named(changes, message):
    with pytest.raises(InputError, match=message):
        plan_with(changes)


def test_numbers_that_yaml_leaves_as_text_are_read():
    assert plan_with({"recipes": {"demo": {"learning_rate": "1e-3"}}}).recipes["demo"].learning_rate == 0.001


def test_table_4_takes_45_models_with_a_seed_each():
    plan = plan_with({})
    models = {
        (member.model, run, member.replica)
        for system in ("BS", "3res", "5res", "5xBS")
        for member in plan.members(system)
        for run in range(1, 6)
    }
    assert len({plan.training("paper", *model).seed for model in models}) == len(models) == 45


@pytest.mark.parametrize("module", ["lineage", "steps.systems", "steps.scoring", "steps.results"])
def test_planning_and_the_steps_after_predict_import_no_torch(module):
    program = f"import sys, mrsed.workflow.{module}, mrsed.decoding.tuning; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


def swept(sweep):
    experiments = {"mine": {"corpus": "demo", "recipe": "demo", "sweep": sweep}}
    plan = plan_with({"experiments": experiments, "models": {"own": {"resolution": "BS", "recipe": "quick"}}})
    return plan, plan.experiments["mine"].ablation_rows()


def test_a_sweep_has_a_row_for_each_combination_and_trains_once_for_each_recipe():
    plan, rows = swept({"recipe.architecture.gru_units": [8, 16], "decoder.threshold": [0.3, 0.6]})
    found = {
        row: (
            plan.training(experiment, "BS", 1, 1).recipe.model_dump()["architecture"]["gru_units"],
            plan.decoders[plan.system(system).decoder].threshold,
        )
        for row, (experiment, system) in rows.items()
    }
    assert found == {f"gru_units {u}, threshold {t}": (u, t) for u in (8, 16) for t in (0.3, 0.6)}
    assert len({place.experiment for place in rows.values()}) == 2
    assert len({plan.training(place.experiment, "BS", 1, 1).seed for place in rows.values()}) == 1


def test_another_value_in_a_sweep_renames_nothing():
    _, fewer = swept({"system": ["3res"], "resolution.window_overlap": [0.1, 0.5]})
    plan, more = swept({"system": ["3res"], "resolution.window_overlap": [0, 0.1, 0.5]})
    assert fewer.items() < more.items()
    members = plan.system(more["window_overlap 0.5"].system).members
    assert [(plan.resolutions[name].hop, plan.resolutions[name].window_overlap) for name in members] == [
        (128, 0.5),
        (255, 0.5),
        (512, 0.5),
    ]


def test_a_sweep_may_change_the_decoders_method():
    plan, rows = swept({"decoder.method": ["median", "events_first"]})
    assert [plan.decoders[plan.system(each.system).decoder].method for each in rows.values()] == [
        "median",
        "events_first",
    ]


@pytest.mark.parametrize(
    ("sweep", "message"),
    [
        ({"learning_rate": [1, 2]}, "learning_rate cannot be swept; use .*recipe.KEY"),
        ({"recipe.epocs": [1, 2]}, "did you mean epochs"),
        ({"system": ["own"], "recipe.epochs": [1, 2]}, "cannot vary the recipe of own"),
        ({"system": ["own"], "resolution.hop": [100]}, "cannot vary the resolution of own"),
        ({"recipe.epochs": [1, 1]}, "lists a value twice"),
        ({"seed": list(range(40)), "recipe.epochs": list(range(1, 41))}, "1,600 combinations"),
    ],
)
def test_a_faulty_sweep_is_named(sweep, message):
    with pytest.raises(InputError, match=message):
        swept(sweep)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "a.yaml",
            b"recipes:\n  a: {}\nsystems: {}\nrecipes:\n  b: {}\n",
            "line 4 repeats the key recipes of line 1",
        ),
        ("a.json", b'{\n\t"recipes": {"a": {},\n"a": {}}}', "line 3 repeats the key a of line 2"),
        ("a.yaml", "# caf\xe9\nrecipes: {}".encode("latin-1"), "is not UTF-8 text"),
        ("a.yaml", "recipes: {}".encode("utf-16"), "is not UTF-8 text"),
    ],
)
def test_a_config_file_that_would_be_misread_is_named(tmp_path, monkeypatch, name, content, message):
    (path := tmp_path / name).write_bytes(content)
    monkeypatch.setattr(
        sys, "argv", ["snakemake", "-np", "target", "--configfile", str(path), "--cores", "1"]
    )
    with pytest.raises(SystemExit, match=f"Error: .*{name}: {message}"):
        check_named_configs()
