import subprocess
import sys

import pytest
from networks import default_config
from snakemake.utils import update_config

from mrsed.errors import InputError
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
