import pytest
from made_results import Made
from scipy.stats import binom

from mrsed.results.sidecar import read_sidecar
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
