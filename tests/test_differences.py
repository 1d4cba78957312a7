import numpy as np
import pytest
from made_results import Made
from scipy.stats import binom, ttest_1samp

from mrsed.results.sidecar import read_sidecar
from mrsed.results.tables.differences import interval
from mrsed.results.tables.show import readable

DOGS = [(f"{number}.wav", 1, 2, "Dog") for number in range(100)]


def misplaced(events):
    return [(name, 5, 6, label) for name, _, _, label in events]


def test_the_interval_is_paired_and_matches_the_binomial(tmp_path):
    made = Made(tmp_path, ["Dog", "Unheard"], fused=["BS", "3res", "5xBS"], overlap=["BS", "3res"])
    made.split("validation", DOGS)
    for system, right in {"BS": 50, "3res": 70, "5xBS": 50}.items():
        made.events(system, DOGS[:right] + misplaced(DOGS[right:]))
    table = made.table("table4_differences")
    # The difference is the number of resampled clips among the 20 that only 3res gets right.
    assert table.loc["3res - BS"].tolist() == pytest.approx([20, *binom.interval(0.95, 100, 0.2)], abs=1)
    assert table.loc["5xBS - BS"].tolist() == [0, 0, 0]
    assert table.loc["5xBS - 3res", "macro_low"] == -table.loc["3res - BS", "macro_high"]
    assert "0.0 [0.0, 0.0]" in readable(tmp_path / "table4_differences.tsv")
    recall = made.table("table9_differences").loc["3res - BS"]
    assert recall[:3].tolist() == table.loc["3res - BS"].tolist()
    assert recall[["overlapped", "overlapped_low"]].isna().all()


def test_differences_are_those_of_the_means_over_runs(tmp_path):
    made = Made(tmp_path, ["Dog", "Cat"], runs=2, fused=["BS", "3res"])
    truth = [*DOGS[:8], ("0.wav", 3, 5, "Cat"), ("1.wav", 3, 5, "Cat")]
    made.split("validation", truth)
    for system, run, found in [("BS", 1, 2), ("BS", 2, 5), ("3res", 1, 9), ("3res", 2, 10)]:
        made.events(system, truth[:found], run)
        made.scores(system, [(*event, 0.7) for event in truth[:found]], run)
    means = made.table("table4").loc["macro"]
    # With no false positives, PSDS is macro recall.
    psds = (0.75 + 1) / 2 - (1 / 8 + 5 / 16) / 2
    for name, row, expected in [("table4", "macro", means["3res"] - means["BS"]), ("table5", "psds", psds)]:
        difference = made.table(f"{name}_differences").iloc[0]
        assert difference[row] == pytest.approx(expected, rel=0.002)
        assert difference[f"{row}_low"] < difference[row] < difference[f"{row}_high"]


def test_one_clip_gives_no_interval(tmp_path):
    made = Made(tmp_path, ["Dog"])
    made.split("validation", DOGS[:1])
    assert "two clips" in read_sidecar(made.build("table4_differences")).left_out


def test_where_clips_agree_the_interval_is_students_over_paired_runs(tmp_path):
    made = Made(tmp_path, ["Dog"], runs=3, fused=["BS", "3res"])
    truth = [(name, onset, onset + 0.5, "Dog") for name in ("a.wav", "b.wav") for onset in range(10)]
    made.split("validation", truth)
    for system, found in {"BS": (1, 4, 7), "3res": (3, 5, 10)}.items():
        for run, right in enumerate(found, 1):
            late = [(name, onset + 0.3 * (onset >= right), *rest) for name, onset, *rest in truth]
            made.events(system, late, run)
    expected = ttest_1samp([20, 10, 30], 0).confidence_interval()
    assert made.table("table4_differences").iloc[0].tolist() == pytest.approx([20, *expected], abs=0.05)


@pytest.mark.parametrize("runs", [2, 3])
@pytest.mark.parametrize("between_trainings", [0, 0.3, 3])
def test_intervals_cover_the_truth_with_few_runs(runs, between_trainings):
    random, clips, hits = np.random.default_rng(0), 50, 0
    weights = np.vstack([np.ones(clips), random.multinomial(clips, np.full(clips, 1 / clips), 400)])
    for _ in range(300):
        by_clip = random.normal(size=clips) + random.normal(0, between_trainings, (runs, 1))
        _, low, high = interval(by_clip @ weights.T / clips)
        hits += low < 0 < high
    assert 0.92 < hits / 300 < 0.995
