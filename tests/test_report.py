import csv
import re
from pkgutil import resolve_name

import pandas as pd
import pytest
from made_results import Made

from mrsed.core.tsv import write_tsv
from mrsed.corpora.desed.layout import CLASS_NAMES
from mrsed.results.catalogue import reported
from mrsed.results.report.page import render
from mrsed.results.report.published import PUBLISHED, TECHNICAL_REPORT
from mrsed.results.sidecar import read_sidecar, write_sidecar
from mrsed.results.sources import Sources
from mrsed.results.subject import METRICS
from mrsed.workflow.steps.results import figure

REPORTED = reported()
DOG, CAT = ("a.wav", 1, 2, "Dog"), ("b.wav", 3, 6, "Cat")


def drawn(made, name):
    return resolve_name(REPORTED[name].function)(Sources(*made.job(name)))


def lines(axes):
    return {line.get_label(): line for line in axes.lines}


def write_histories(made, **columns):
    for name, paths in made.job("training")[1].items():
        for path in paths if name.startswith("history") else ():
            write_tsv(path, pd.DataFrame({"epoch": [1, 2], **columns}))


def page(made, *built):
    """With all other results left out."""
    paths = {name: made.folder / f"{name}{result.suffix}" for name, result in REPORTED.items()}
    for name, path in paths.items():
        if name in built:
            made.build(name)
        else:
            write_sidecar(
                path, Sources(made.job(name)[0], made.job("table1")[1]).sidecar(left_out="not asked for")
            )
    return render("made", paths)


def test_published_values_are_the_papers(test_data):
    with (test_data / "paper/published.tsv").open() as file:
        expected = {
            (f"table{row['table']}", row["row"], row["column"]): (row["value"], row["std"])
            for row in csv.DictReader(file, delimiter="\t")
        }
    ours = {(name, *place): value for name, cells in PUBLISHED.items() for place, value in cells.items()}
    assert {key: value for key, value in ours.items() if key[0].startswith("table")} == expected

    report = (test_data / "paper/technical-report.txt").read_text()
    durations = re.findall(r"</b>\t(\d+)\t(\d\.\d\d)\t(\d\.\d\d)$", report, re.MULTILINE)
    assert durations == [
        (ours["durations", name, "events"].value, *ours["durations", name, "seconds"]) for name in CLASS_NAMES
    ]
    lines = re.sub("</?b>", "", report.partition("\tBase\t5")[2].partition("Table 4:")[0]).splitlines()[1:12]
    columns = ("baseline", "5xBS", "3res", "5res", "5res-thr")
    assert [line.split("\t")[1:] for line in lines] == [
        [TECHNICAL_REPORT.get((row, column), "-")[0] for column in columns] for row in (*CLASS_NAMES, "macro")
    ]


@pytest.mark.parametrize("is_desed", [True, False])
def test_published_values_are_shown_for_desed_and_marked_outside_the_runs(tmp_path, is_desed):
    made = Made(tmp_path, ["Dog", "Cat"], runs=2, is_desed=is_desed, fused=["BS"])
    made.split("validation", [DOG, CAT])
    made.events("BS", [CAT], run=1)
    made.events("BS", [DOG, CAT], run=2)
    html = page(made, "table4")
    assert (">(16.5 ± 1.0)<" in html) == is_desed  # Dog's runs score 0 and 100
    assert ("<mark>(41.0 ± 2.1) *</mark>" in html) == is_desed
    assert ("<td>40.9</td><td>43.4</td><td>34.8</td>" in html) == ("<td>0.610</td>" in html) == is_desed
    assert ("<h1>Toys (not DESED)</h1>" in html) != is_desed


def test_names_stay_text_and_the_page_loads_nothing(tmp_path):
    name = r"<script>$\nonsense$"
    made = Made(tmp_path, [name], title="<script>")
    made.split("validation", [("a.wav", 1, 2, name), ("b.wav", 1, 2, name)], missing=["b.wav"])
    html = page(made, "table10", "figure1")
    assert "<script" not in html
    assert r"&lt;script&gt;$\nonsense$" in html
    assert {link[:5] for link in re.findall(r'(?:src|href)="([^#].*?)"', html)} == {"data:"}


def test_coverage_is_that_of_the_audio_at_hand(tmp_path):
    made = Made(tmp_path, ["Dog", "Cat"], fused=["BS"])
    made.split("validation", [DOG, CAT], missing=["b.wav"])
    made.events("BS", [DOG])
    assert "<td>1</td><td>2</td>\n<td>50.0%</td>" in page(made, "table4", "table10")


def test_a_corpus_with_empty_splits_says_what_is_left_out(tmp_path):
    made = Made(tmp_path, ["Dog"])
    write_histories(made, weak_loss=[0.7, 0.5])
    html = page(made, *REPORTED)
    kept = {name for name in REPORTED if not read_sidecar(tmp_path / name).left_out}
    assert kept == {"table1", "table2", "training"}
    assert "<b>Table 8.</b> Left out: the evaluation split has no clips with timed events." in html
    assert (tmp_path / "figure7.png").read_bytes().startswith(b"\x89PNG")


def test_figure1_draws_the_clip_with_most_classes(tmp_path):
    made = Made(tmp_path, ["Dog", "Cat"])
    made.split("validation", [DOG, DOG, DOG, CAT, ("b.wav", 4, 4.5, "Dog")])
    bars = drawn(made, "figure1").figure.axes[0].patches
    assert [(bar.get_x(), bar.get_width(), bar.get_center()[1]) for bar in bars] == [(4, 0.5, 0), (3, 3, 1)]


def test_a_figure_has_no_heading_but_names_its_corpus_in_every_format(tmp_path):
    made = Made(tmp_path, ["Big_dog"])
    made.split("validation", [("a.wav", 1, 2, "Big_dog")])
    for suffix, start in {"png": b"\x89PNG", "pdf": b"%PDF", "svg": b"<?xml"}.items():
        figure(REPORTED["figure1"].function, *made.job("figure1"), path := tmp_path / f"figure1.{suffix}")
        assert path.read_bytes().startswith(start)
        assert b"not DESED" in path.read_bytes()
    words = set(re.findall(r">([^<\d]+)</text>", path.read_text()))
    assert words == {"Big dog", "Time (s)"}


def test_figure3_counts_each_class(tmp_path):
    made = Made(tmp_path, ["Dog", "Cat", "Owl"])
    made.split("strong", [DOG, DOG, CAT])
    axes = drawn(made, "figure3").figure.axes
    heights = {panel.get_title(): sum(bar.get_height() for bar in panel.patches) for panel in axes}
    assert heights == {"Dog": 2, "Cat": 1, "Owl": 0}


@pytest.mark.parametrize("has_evaluation", [True, False])
def test_figure7_follows_the_scores(tmp_path, has_evaluation):
    made = Made(tmp_path, ["Dog"])
    made.split("validation", [DOG])
    made.split("evaluation", [DOG] * has_evaluation)
    made.scores("5res-thr", [(*DOG, 0.2)] * has_evaluation, split="evaluation")
    made.scores("5res-thr", [(*DOG, 0.4)], thresholds={"Dog": 0.39})
    caption, figure = drawn(made, "figure7")
    shown = lines(figure.axes[0])
    assert list(shown["validation"].get_ydata()) == [100] * 20 + [0] * 30
    assert shown["chosen"].get_xdata()[0] == 0.39
    if has_evaluation:
        assert shown["best on evaluation"].get_xdata()[0] == 0.19
    else:
        assert "evaluation" not in shown
        assert "The evaluation split has no events" in caption


def test_psd_roc_has_the_height_of_table5(tmp_path):
    made = Made(tmp_path, ["Dog", "Cat"], fused=["BS"])
    made.split("validation", [DOG, CAT])
    made.scores("BS", [(*DOG, 0.9)])
    made.psds("BS")
    heights = {
        panel.get_title(): set(lines(panel)["BS"].get_ydata()) for panel in drawn(made, "psd_roc").figure.axes
    }
    assert heights == {METRICS[name]: {value} for name, value in made.table("table5")["BS"].items()}


def test_training_curves_show_every_model_and_no_unused_loss(tmp_path):
    made = Made(tmp_path, ["Dog"], runs=5)
    write_histories(made, weak_loss=[0, 0], strong_loss=[0.7, 0.5], held_out_f1=[0, 0])
    loss, f1 = drawn(made, "training").figure.axes
    assert (len(loss.lines), len(f1.lines)) == (45, 45)
    assert list(lines(loss)["F++"].get_ydata()) == [0.7, 0.5]
