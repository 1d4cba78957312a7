import math
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_results import PATTERNS, RESULTS, Made, plan_with

from mrsed.core.audio import write_audio
from mrsed.core.events import label_table, read_labels, unsure, write_labels
from mrsed.core.files import read_json, write_json
from mrsed.core.manifest import clip_table
from mrsed.core.settings import departures
from mrsed.corpora.desed.layout import CLASS_NAMES
from mrsed.errors import InputError
from mrsed.features.extraction import extract_features
from mrsed.metrics.psds import exact_psds
from mrsed.metrics.score_files import read_score_folder
from mrsed.results.catalogue import all_results
from mrsed.results.overlap import overlap_subsets
from mrsed.results.sidecar import read_sidecar
from mrsed.results.tables.latex import latex
from mrsed.results.tables.show import readable
from mrsed.workflow.code import reached_code
from mrsed.workflow.result_jobs import inputs_of, subject_of
from mrsed.workflow.steps.models import sample
from mrsed.workflow.steps.scoring import write_score_tables

DOG, CAT, LATE_DOG = ("a.wav", 1, 2, "Dog"), ("b.wav", 3, 6, "Cat"), ("b.wav", 7, 8, "Dog")


def test_table4_gives_means_and_sample_deviations(tmp_path):
    made = Made(tmp_path, ["Dog", "Cat", "Owl"], runs=2, fused=["BS", "3res"])
    made.split("validation", [DOG, CAT, LATE_DOG])
    made.events("BS", [DOG, LATE_DOG], run=1)
    made.events("BS", [DOG, CAT], run=2)
    for run in (1, 2):
        made.events("3res", [DOG, CAT, LATE_DOG, ("a.wav", 5, 6, "Owl")], run=run)
    assert made.build("table4").read_text().splitlines() == [
        "class\tBS\tBS_std\t3res\t3res_std",
        "Dog\t83.3\t23.6\t100.0\t0.0",
        "Cat\t50.0\t70.7\t100.0\t0.0",
        "Owl\t\t\t\t",
        "macro\t66.7\t23.6\t100.0\t0.0",
    ]
    printed = readable(tmp_path / "table4.tsv")
    assert "Toys (not DESED)" in printed
    assert "66.7 ± 23.6" in printed
    assert "Incomplete" not in printed


def test_missing_clips_are_stated_and_not_scored(tmp_path):
    made = Made(tmp_path, ["Dog"], fused=["BS"])
    made.split("validation", [DOG, LATE_DOG, ("quiet.wav", None, None, "")], missing=["b.wav"])
    made.split("weak", [("x.wav", None, None, "Dog"), ("y.wav", None, None, "Dog")], missing=["y.wav"])
    made.events("BS", [DOG, ("quiet.wav", 0, 1, "Dog")])
    path = made.build("table4")
    assert path.read_text().splitlines()[-1] == "macro\t66.7\t"
    assert "Incomplete data: weak has 1 of 2 clips; validation has 2 of 3 clips." in readable(path)
    sidecar = read_sidecar(path)
    assert list(sidecar.coverage) == ["weak", "unlabelled", "strong", "validation"]
    assert sidecar.evaluators["sed_eval"]["event"]["t_collar"] == 0.2
    assert sidecar.settings["recipe"]["epochs"] == 200


def test_class_names_stay_text_and_stay_apart(tmp_path):
    names = ["=1+1", "macro", "NA", "007"]
    made = Made(tmp_path, names, fused=["BS"])
    events = [("a.wav", 1, 2, name) for name in names]
    made.split("validation", events)
    made.events("BS", events[:2])
    table = made.table("table4")
    assert list(table["BS"].items()) == list(zip([*names, "macro"], [100, 100, 0, 0, 50], strict=True))
    assert "\n'=1+1\t" in (tmp_path / "table4.tsv").read_text()
    assert "\n007 " in readable(tmp_path / "table4.tsv")


def test_tuning_tables_take_the_first_run_and_say_what_was_tuned_where(tmp_path):
    made = Made(tmp_path, ["Dog", "Cat"], runs=3)
    for split in ("validation", "evaluation"):
        made.split(split, [DOG, CAT])
        made.events("5res", [DOG], split=split)
        made.events("5res-thr", [DOG, CAT] if split == "validation" else [], split=split)
    made.scores("5res-thr", [], thresholds={"Dog": 0.31, "Cat": 0.83})
    assert made.table("table6")["threshold"].to_dict() == {"Dog": 0.31, "Cat": 0.83}
    assert made.table("table7").loc["macro"].to_dict() == {"5res": 50, "5res-thr": 100}
    assert made.table("table8").loc["macro"].to_dict() == {"5res": 50, "5res-thr": 0}
    assert "tuned on these same clips" in read_sidecar(tmp_path / "table7.tsv").caption
    assert "applied unchanged" in read_sidecar(tmp_path / "table8.tsv").caption
    assert "validation" in read_sidecar(tmp_path / "table8.tsv").coverage


def test_table5_is_thresholded_and_its_twin_exact(tmp_path):
    made = Made(tmp_path, ["Dog", "Cat"], runs=2, fused=["BS"])
    made.split("validation", [DOG, CAT])
    for run, cat in enumerate([0.1, 0.005], 1):  # the second is under all 50 thresholds
        made.scores("BS", [(*DOG, 0.9), (*CAT, cat)], run)
        made.psds("BS", run)
    # The second run never finds Cat: a mean of 0.5, less a deviation across classes of 0.5.
    assert made.table("table5").to_dict("list") == {
        "BS": [0.75, 0.75, 0.5, 0.5, 0.5],
        "BS_std": [0.354, 0.354, 0.707, 0.707, 0.707],
    }
    exact = made.table("table5_exact")["BS"]
    assert (set(exact), exact.index[-1]) == ({1}, "mpauc")
    assert read_sidecar(tmp_path / "table5.tsv").caption.startswith("Thresholded PSDS")
    assert read_sidecar(tmp_path / "table5_exact.tsv").caption.startswith("Exact PSDS")


def test_written_frame_scores_give_the_workflows_exact_psds(tmp_path):
    made = Made(tmp_path, ["Dog", "Cat"])
    made.split("validation", [DOG, CAT, LATE_DOG])
    blip = ("a.wav", 5, 5.1, "Cat", 0.9)  # which the median removes
    made.scores("BS", [(*DOG, 0.9), (*CAT, 0.3), blip])
    made.psds("BS")
    scores, decoder, labels, exact = (
        made.path(kind, system="BS", run=1, split="validation")
        for kind in ("scores", "decoder", "labels", "exact")
    )
    write_score_tables(scores, decoder, tmp_path / "tables")
    found, _ = read_score_folder(tmp_path / "tables", read_labels(labels), "")
    psds = exact_psds(read_labels(labels), found, dict.fromkeys(found.filenames, 10))["psds"]
    assert psds.value == read_json(exact)["psds"] == 0.75


def test_unsure_spans_are_not_scored_and_soft_labels_are_events(tmp_path):
    made = Made(tmp_path, ["Dog", "Cat"], fused=["BS", "3res"], overlap=["BS"])
    certainties = {
        ("a.wav", 1, 1.5, "Dog"): 0.5,
        ("a.wav", 1.5, 2, "Dog"): 0.9,
        ("a.wav", 2, 3, "Dog"): 0.4,
        CAT: 1,
        ("b.wav", 2.5, 10, unsure("Dog")): None,
        LATE_DOG: 1,
        ("c.wav", 0, 1, "Cat"): 0.1,
    }
    made.split("validation", list(certainties))
    soft = label_table(certainties).assign(certainty=list(certainties.values()))
    write_labels(made.path("labels", split="validation"), soft)
    for system, events in {"BS": [DOG, CAT, ("b.wav", 4, 5, "Dog")], "3res": [DOG, CAT]}.items():
        made.events(system, events)
        made.scores(system, [(*event, 0.9) for event in events])
        made.psds(system)
    assert made.table("table4").loc["macro", "BS"] == made.table("table9")["non_overlapped"].item() == 100
    assert set(made.table("table5")["BS"]) == set(made.table("table5_exact")["BS"]) == {1}
    assert made.table("table4_differences")["macro"].item() == 0
    assert made.table("table10").loc["total"].tolist() == [2, 2, 0]
    assert read_sidecar(tmp_path / "table4.tsv").coverage["validation"].clips == 3


def test_a_sidecar_tells_how_the_models_were_trained(tmp_path):
    made = Made(tmp_path, ["Dog"], fused=["3res"])
    made.split("validation", [DOG])
    made.events("3res", [DOG])
    on_a_gpu = {"device": "cuda", "precision": "bfloat16", "threads": 4, "versions": {"torch": "2.0"}}
    write_json(made.path("provenance", model="BS", run=1, replica=1), on_a_gpu | {"seed": 1})
    sidecar = read_sidecar(made.build("table4"))
    assert [(each["device"], each["models"]) for each in sidecar.trainings] == [("cpu", 2), ("cuda", 1)]
    assert sidecar.trainings[1] == on_a_gpu | {"models": 1}
    assert sidecar.versions["torch"] == "1.0 and 2.0"
    assert "torch" not in read_sidecar(made.build("table10")).versions


def test_latex_keeps_names_as_text(tmp_path):
    names = [r"\input{x}", "50% a_b & $c#", "[x]", "--^~"]
    made = Made(tmp_path, names, runs=2, fused=["BS"], title="R&D")
    made.split("validation", events := [("a.wav", 1, 2, name) for name in names[:3]])
    for run in (1, 2):
        made.events("BS", events[:run], run)
    text = latex(made.build("table4"))
    assert text.partition("\\midrule\n")[2].splitlines()[:4] == [
        r"\textbackslash{}input\{x\} & $100.0 \pm 0.0$ \\",
        r"50\% a\_b \& \$c\# & $50.0 \pm 70.7$ \\",
        r"{[}x{]} & $0.0 \pm 0.0$ \\",
        r"-{}-\textasciicircum{}\textasciitilde{} & -- \\",
    ]
    assert r"R\&D (not DESED)" in text
    assert "tabular" not in latex(made.build("table8"))


def test_table9_averages_over_the_classes_of_each_subset(tmp_path):
    made = Made(tmp_path, ["Dog", "Cat"], overlap=["BS", "3res"])
    hidden = ("b.wav", 4, 5, "Dog")
    made.split("validation", [DOG, CAT, LATE_DOG, hidden])
    made.events("BS", [DOG])
    made.events("3res", [DOG, LATE_DOG, hidden])
    assert made.build("table9").read_text().splitlines() == [
        "system\t"
        + "\t".join(
            subset + suffix
            for subset in ("validation", "non_overlapped", "overlapped")
            for suffix in ("", "_std", "_gain")
        ),
        "BS\t16.7\t\t\t50.0\t\t\t0.0\t\t",
        "3res\t50.0\t\t200.0\t100.0\t\t100.0\t100.0\t\t",
    ]


@given(
    st.lists(
        st.tuples(st.sampled_from("ab"), st.integers(0, 9), st.integers(1, 5), st.sampled_from("XYZ")),
        max_size=12,
    )
)
def test_overlap_subsets_agree_with_counting_ticks(drawn):
    labels = label_table(
        (name, start / 10, (start + length) / 10, label) for name, start, length, label in drawn
    )
    alone, covered = [], []
    for place, (name, start, length, label) in enumerate(drawn):
        ticks = set(range(start, start + length))
        others = {tick for n, s, k, c in drawn if n == name and c != label for tick in range(s, s + k)}
        alone += [place] * ticks.isdisjoint(others)
        covered += [place] * (ticks <= others)
    subsets = overlap_subsets(labels)
    assert (list(subsets["non_overlapped"].index), list(subsets["overlapped"].index)) == (alone, covered)


def test_table10_on_the_real_labels(tmp_path, test_data):
    made = Made(tmp_path, CLASS_NAMES)
    shutil.copy(test_data / "desed/metadata/validation.tsv", made.path("labels", split="validation"))
    assert made.table("table10").to_dict("list") == {
        "validation": [420, 96, 341, 567, 570, 65, 94, 237, 1754, 92, 4236],
        "non_overlapped": [353, 65, 308, 245, 480, 32, 12, 158, 1015, 66, 2734],
        "overlapped": [18, 1, 6, 265, 36, 0, 1, 9, 488, 1, 825],
    }


def test_table11_agrees_with_librosa_across_the_windows_of_a_long_recording(tmp_path):
    import librosa

    time = np.arange(9 * 16_000) / 16_000
    noise = np.random.default_rng(0).normal(0, 0.01, len(time))
    samples = noise + np.where(
        time < 6, 0.1 * np.sin(2 * np.pi * 900 * time), 20 * noise * (time % 0.2 < 0.05)
    )
    write_audio(tmp_path / "a.wav", samples.astype(np.float32), 16_000)
    made = Made(tmp_path, ["Tone", "Bursts", "Hidden"])
    spans = {"Tone": [(0.5, 1), (2, 5)], "Bursts": [(6.1, 8)]}
    events = [("a.wav", *span, name) for name in spans for span in spans[name]]
    clips = made.split(
        "validation", [*events, ("a.wav", 8.2, 8.8, "Hidden"), ("a.wav", 8.1, 8.9, "Tone")], seconds=9
    )

    def deviation(resolution, span, step, axis):
        mel = made.plan.front_end("demo", resolution)
        extract_features(clips, mel, made.path("features", split="validation", resolution=resolution))
        spectrum = librosa.stft(samples, n_fft=mel.fft, hop_length=mel.hop, window=np.hamming(mel.window))
        filters = librosa.filters.mel(sr=16_000, n_fft=mel.fft, n_mels=mel.mel_bands, norm=None)
        levels = 20 * np.log10(filters @ np.abs(spectrum))
        first, stop = (math.ceil(each * 16_000 / mel.hop) for each in span)
        levels = levels[:, first:stop].swapaxes(0, axis)
        return (levels[step:] - levels[:-step]).std()

    expected = {
        name: sum(deviation("T++", span, 4, 1) for span in own)
        / sum(deviation("F++", span, 1, 0) for span in own)
        for name, own in spans.items()
    }
    assert made.table("table11")["ratio"].to_dict() == pytest.approx(
        expected | {"Hidden": math.nan}, abs=0.006, nan_ok=True
    )
    assert "Tone in a.wav" in read_sidecar(made.build("figure4")).caption
    assert "Bursts in a.wav" in read_sidecar(made.build("figure5")).caption


def test_tables_of_settings(tmp_path):
    made = Made(tmp_path, ["Dog"])
    assert made.table("table1")["T+"].to_dict() == {"N": 2048, "L": 1536, "R": 192, "n_mel": 96}
    assert made.table("table2").loc["T+"].tolist() == [96, 2, 1, 2, 2, 1, 2, 1, 2, 1, 2, 1, 2, 1, 3]


def test_durations(tmp_path):
    made = Made(tmp_path, ["Dog", "Cat", "Owl"])
    made.split("strong", [DOG, ("a.wav", 4, 7, "Dog"), CAT, ("c.wav", None, None, "")])
    rows = made.build("durations").read_text().splitlines()[1:]
    assert rows == ["Dog\t2\t2.00\t1.41", "Cat\t1\t3.00\t", "Owl\t0\t\t"]


def test_real_time_factors(tmp_path):
    made = Made(tmp_path, ["Dog"], timed=["BS", "5res"])
    made.split("validation", [DOG])
    passes = [[{"wall": seconds, "cpu": 1}, {"wall": 8, "cpu": 4}] for seconds in (1, 2, 3)]
    timing = {"clips": 10, "audio_seconds": 100, "passes": passes, "machine": "an abacus"}
    write_json(made.path("timing", split="validation"), timing)
    assert made.table("real_time").T.to_dict("list") == {
        "BS": [0.02, 0.01, 0.01, 0],
        "5res": [0.08, 0, 0.04, 0],
    }


@pytest.mark.parametrize(
    ("durations", "seconds"), [([10] * 500, 120), ([900, 400, 3600], 400), ([900, 5], 5), ([], 0)]
)
def test_the_timed_sample_is_bounded(durations, seconds):
    clips = clip_table((str(place), "", each) for place, each in enumerate(durations))
    assert sample(clips)["duration"].sum() == seconds


def test_each_table_waits_for_no_more_than_it_needs():
    def inputs(name):
        return set(inputs_of(plan_with(), "paper", RESULTS[name], PATTERNS))

    assert inputs("table1") == {"about"}
    assert inputs("table10") == {"about", "classes", "labels_validation"}
    assert not [name for name in inputs("table4") if "evaluation" in name or "psds" in name]


def test_no_result_depends_on_the_code_of_another():
    functions = {result.function for result in RESULTS.values()}
    for root in [*functions, "mrsed.workflow.steps.results"]:
        assert reached_code(root).keys() & functions <= {root}


def test_a_new_table_is_one_file_that_planning_does_not_import(tmp_path):
    (tmp_path / "tables").mkdir()
    source = 'import missing\n@Result("own", "Own", reads=("f1",))\ndef count(sources): ...'
    (tmp_path / "tables/mine.py").write_text(source)
    [found] = all_results.__wrapped__(tmp_path).values()
    assert (found.name + found.suffix, found.function) == ("own.tsv", "mrsed.results.tables.mine:count")
    for text, message in [
        (source, "already makes own$"),
        (source.replace('"Own"', "TITLE"), "only literals"),
    ]:
        (tmp_path / "tables/other.py").write_text(text)
        with pytest.raises(InputError, match=rf"other\.py.*{message}"):
            all_results.__wrapped__(tmp_path)


def test_settings_at_their_defaults_are_recorded_but_not_tracked():
    arguments = plan_with(), "paper", RESULTS["table4"]
    assert "epochs" in subject_of(*arguments).settings["recipe"]
    tracked = subject_of(*arguments, departures).settings
    assert (tracked["recipe"], tracked["systems"]["BS"]) == ({"architecture": {}}, {"members": ["BS"]})
    assert "clip_seconds" not in tracked["corpus"]


def test_a_sweep_is_one_table(tmp_path):
    made = Made(tmp_path, ["Dog"], sweep={"decoder.threshold": [0.3, 0.7]})
    made.split("validation", [DOG])
    for place, events in zip(
        made.plan.experiments["made"].ablation_rows().values(), [[DOG], []], strict=True
    ):
        made.events(place.system, events)
        made.scores(place.system, [(*DOG, 0.5)])
        made.psds(place.system)
    assert made.table("sweep")["f1"].to_dict() == {"threshold 0.3": 100, "threshold 0.7": 0}


def test_a_change_of_config_reaches_only_the_tables_that_rest_on_it():
    def changed(**changes):
        before, after = plan_with(), plan_with(**changes)
        return {
            name
            for name in ("table1", "table3", "table4", "table10", "table11")
            if subject_of(before, "paper", RESULTS[name]) != subject_of(after, "paper", RESULTS[name])
        }

    assert changed(recipes={"paper": {"epochs": 3}}) == {"table3", "table4"}
    assert changed(experiments={"paper": {"compare": {"fused": ["BS", "5res-thr"]}}}) == {"table4"}


@pytest.mark.parametrize(
    ("compare", "message"),
    [
        ({"timed": ["5ress"]}, "did you mean 5res"),
        ({"fused": ["BS", "BS"]}, "twice"),
        ({"tuned": []}, "tuned"),
    ],
)
def test_a_bad_comparison_is_named(compare, message):
    with pytest.raises(InputError, match=message):
        plan_with(experiments={"paper": {"compare": compare}})
