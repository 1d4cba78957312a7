"""How `mrsed train` adapts its settings to the data."""

import numpy as np
import pytest
import yaml
from folders import corpus_of, make, make_calls, survey
from soundbanks import noise, save, tone

from mrsed.autotrain.choices import FOLDS, NAME, Options, choose_config
from mrsed.autotrain.findings import examine
from mrsed.autotrain.held_out import score_tags
from mrsed.core.events import label_table
from mrsed.corpora.folder.recording import Kind, Recording
from mrsed.errors import InputError
from mrsed.workflow.launch import workflow_folder
from mrsed.workflow.plan import load_plan

CATALOGUE = yaml.safe_load((workflow_folder() / "config.yaml").read_bytes())


def config_for(root, **options):
    findings = examine(survey(root, folds=FOLDS))
    return choose_config(findings, corpus_of(root, folds=FOLDS), load_plan(CATALOGUE), Options(**options))


def network_of(plan):
    return plan.training(NAME, NAME, run=1, replica=1).network


def plan_for(root, **options):
    config = config_for(root, **options)
    return load_plan(CATALOGUE | {key: CATALOGUE.get(key, {}) | config[key] for key in config})


@pytest.mark.parametrize(
    ("hertz", "recorded_at", "sample_rate"),
    [(3_000, 44_100, 16_000), (11_000, 44_100, 32_000), (40_000, 96_000, 96_000)],
)
def test_faint_short_calls_set_the_sample_rate_and_the_frames(tmp_path, hertz, recorded_at, sample_rate):
    plan = plan_for(make_calls(tmp_path, 2, 5, calls={"call": (hertz, hertz + 500)}, rate=recorded_at))
    assert plan.front_end(NAME, NAME).sample_rate == sample_rate
    assert network_of(plan).score_seconds <= 0.05 / 3


def test_a_short_class_beside_a_long_one_makes_a_step_no_longer(tmp_path):
    save(tmp_path / "click/a.wav", noise(0.03))
    save(tmp_path / "rain/a.wav", noise(5))
    plan = plan_for(tmp_path)
    assert plan.corpora[NAME].clip_seconds == 10
    assert plan.recipes[NAME].crop_seconds / network_of(plan).score_seconds < 160


def test_one_high_class_raises_the_rate_and_tones_keep_their_pitch(tmp_path):
    save(tmp_path / "rain/a.wav", noise(1))
    assert plan_for(tmp_path).recipes[NAME].mixing.pitch_semitones
    save(tmp_path / "whine/a.wav", tone(17_000, 1, 48_000), 48_000)
    plan = plan_for(tmp_path)
    assert (plan.corpora[NAME].sample_rate, plan.recipes[NAME].mixing.pitch_semitones) == (48_000, 0)


@pytest.mark.parametrize("sample_rate", [4_000, 22_050, 384_000])
def test_any_sample_rate_keeps_the_frames_length(tmp_path, sample_rate):
    usual = network_of(plan_for(make(tmp_path, "dog/a.wav")))
    chosen = network_of(plan_for(tmp_path, sample_rate=sample_rate))
    assert chosen.front_end.sample_rate == sample_rate
    assert chosen.score_seconds == pytest.approx(usual.score_seconds, rel=0.01)


def test_the_batch_holds_what_the_folder_has(tmp_path):
    def made_of():
        recipe = plan_for(tmp_path).recipes[NAME]
        return {split for split, size in recipe.batch if size}, recipe.consistency_weight > 0

    make(tmp_path, "foreground/dog/a.wav")
    assert made_of() == ({"mixed"}, False)
    make(tmp_path, "b.wav")
    assert made_of() == ({"mixed", "unlabelled"}, True)
    make(tmp_path, tags__csv="file,label\nb,cat\n")
    assert made_of() == ({"mixed", "weak"}, True)


def test_each_fold_is_held_out_by_one_member(tmp_path):
    def held_out(*files):
        plan = plan_for(make(tmp_path, *files))
        return [plan.model(member.model).holds_out for member in plan.members(NAME)]

    assert held_out("dog/a.wav") == [0, 0, 0, 0]
    assert held_out("dog/b.wav") == [1, 2, 0, 0]
    assert held_out("dog/c.wav", "dog/d.wav", "dog/e.wav") == [1, 2, 3, 4]


def test_an_encoder_adds_a_member_for_each_fold_that_trains_on_stored_scenes(tmp_path):
    make(tmp_path, "dog/a.wav", "dog/b.wav", "other/tap/c.wav", "other/door/d.wav", "other/bell/e.wav")
    assert plan_for(tmp_path).corpora[NAME].clips.strong == 0
    plan = plan_for(tmp_path, encoder="a.onnx")
    models = [member.model for member in plan.members(NAME)]
    recipes = [plan.training(NAME, model, run=1, replica=1).recipe for model in models]
    assert [(bool(each.encoder), each.batch.strong, each.batch.mixed) for each in recipes] == [
        *[(False, 0, 4)] * FOLDS,
        *[(True, 4, 0)] * FOLDS,
    ]
    assert [plan.model(model).holds_out for model in models] == 2 * [1, 2, 0, 0]
    assert plan.decoders[NAME].false_alarm_weight > plan_for(tmp_path).decoders[NAME].false_alarm_weight
    corpus = plan.corpora[NAME]
    assert min(corpus.clips.strong, corpus.clips.strangers, corpus.clips.bare, corpus.scenes.others) > 0


def test_a_test_folder_informs_no_setting(tmp_path):
    before = config_for(make(tmp_path, "train/dog/a.wav", "train/dog/b.wav", "train/cat/c.wav"))
    for name in ("dog/x", "dog/y", "dog/z", "bat/x"):
        save(tmp_path / f"test/{name}.wav", tone(20_000, 0.02, 48_000), 48_000)
    after = config_for(tmp_path)
    assert after["corpora"][NAME]["clips"].pop("evaluation") > before["corpora"][NAME]["clips"].pop(
        "evaluation"
    )
    assert after == before


def test_calls_in_hiss_are_measured_without_it(tmp_path):
    save(tmp_path / "owl/a.wav", noise(2) / 10 + np.pad(tone(2000, 0.05), (16_000, 15_200)))
    assert examine(survey(tmp_path)).typical_seconds == {"owl": pytest.approx(0.05, abs=0.01)}


def test_tags_alone_tune_nothing_and_are_not_padded(tmp_path):
    rows = "file,label\na,dog\nb,dog\nc,cat\nd,cat\n"
    plan = plan_for(make(tmp_path, *(f"{name}.wav" for name in "abcd"), seconds=2, tags__csv=rows))
    assert (plan.decoders[NAME].tune, plan.corpora[NAME].clip_seconds) == ((), 2)


def test_hundreds_of_classes_each_get_scenes(tmp_path):
    plan = plan_for(
        make(tmp_path, *(f"class {n}/{take}.wav" for n in range(200) for take in "ab"), seconds=0.1)
    )
    assert plan.corpora[NAME].clips.validation >= 10 * 200


def test_bad_audio_is_all_named_at_once(tmp_path):
    make(tmp_path, "foreground/dog/a.wav", "foreground/dog/cut.wav")
    (tmp_path / "empty.wav").touch()
    (cut := tmp_path / "foreground/dog/cut.wav").write_bytes(cut.read_bytes()[:999])
    with pytest.raises(InputError, match=r"(?s)empty.wav.*cut.wav: is truncated"):
        plan_for(tmp_path)


def test_times_in_milliseconds_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"a.wav: lasts 0.50 s, but has 'dog' labelled at 100 s"):
        plan_for(make(tmp_path, "a.wav", a__txt="100\t300\tdog\n"))


def test_tags_are_scored_by_clip():
    reference = [Recording(name, Kind.TAGGED, frozenset(["dog"] * (name != "c"))) for name in "abc"]
    found = label_table([("a", 0, 1, "dog"), ("a", 2, 3, "dog"), ("c", 0, 1, "dog"), ("c", 0, 1, "cat")])
    assert {name: score.f1 for name, score in score_tags(reference, found).items()} == {"dog": 0.5}


@pytest.mark.parametrize(
    ("labels", "frame", "collar"),
    [
        ("onset,offset,label\n0.1,1.9,dog\n", 0.064, 0.2),
        ("onset,offset\n0.1,0.15\n", 0.008, 0.01),
        ("onset,offset,label\n0.1,0.103,bat\n", 0.001, 0.002),
        ("onset,label\n0.1,kick\n0.6,kick\n", 0.016, 0.05),
        ("onset,label\n0.1,roll\n0.145,roll\n0.19,roll\n", 0.008, 0.01),
    ],
)
def test_the_labels_set_the_frames_and_the_collar(tmp_path, labels, frame, collar):
    plan = plan_for(make(tmp_path, "a.wav", seconds=2, a__csv=labels))
    assert (network_of(plan).score_seconds, plan.decoders[NAME].collar) == (frame, collar)
    assert network_of(plan_for(tmp_path, frame_seconds=0.02)).score_seconds == 0.02


def test_steps_follow_the_amount_of_audio_and_the_classes(tmp_path):
    def steps(*files, seconds):
        return plan_for(make(tmp_path, *files, seconds=seconds)).recipes[NAME].stated_steps

    few = steps("foreground/dog/a.wav", seconds=1)
    assert few < steps(*(f"foreground/{n}/a.wav" for n in range(50)), seconds=0.1) / 2
    assert few < steps("foreground/dog/a.wav", seconds=400) / 4
