from dataclasses import asdict, replace

import numpy as np
import pandas as pd
import pytest
from psds_eval import PSDSEval
from score_cases import CASES, FROZEN, SEEDS, case, ours
from scoring_oracles import events_in

from mrsed.core.events import label_table, unsure
from mrsed.core.files import read_json
from mrsed.errors import InputError
from mrsed.metrics.intersections import Truth
from mrsed.metrics.intervals import Intervals
from mrsed.metrics.psds import PsdsCounts, exact_psds, intersection_f1, psds_scores
from mrsed.metrics.score_files import TimedScores
from mrsed.metrics.settings import PSDS_SETTINGS

DURATIONS = {"b.wav": 600.0, "a.wav": 900.0, "silent.wav": 30.0}
PETS = events_in("a.wav", (1, 2, "Cat"), (3, 4, "Dog"))


class PlainPsdsEval(PSDSEval):
    """With only the two methods replaced that fail on pandas 3 and numpy 2.4."""

    @staticmethod
    def step_curve(x, xp, yp):
        return np.array([yp[xp <= each].max(initial=0) for each in x])

    @staticmethod
    def _auc(x, y, max_x, decreasing_y=False):
        return np.diff(x[x < max_x], append=max_x) @ y[x < max_x]


def values(scores):
    return {name: psds.value for name, psds in scores.items()}


def scattered_events(random, count=8):
    """On a grid of half seconds, so that events often touch, share an onset or lie exactly on a criterion."""
    return label_table(
        (name, onset, offset, label)
        for name in ("a.wav", "b.wav")
        for label in ("Cat", "Dog", "Speech")
        for onset, offset in np.sort(random.choice(60, 2 * count, replace=False)).reshape(-1, 2) / 2
    )


@pytest.mark.parametrize("seed", range(3))
def test_thresholded_scores_are_those_of_psds_eval(seed):
    random = np.random.default_rng(seed)
    reference, estimate = scattered_events(random), scattered_events(random)
    points = [estimate, estimate[::3], scattered_events(random, 2), reference[::3]]
    metadata = pd.DataFrame(DURATIONS.items(), columns=["filename", "duration"])
    scores, evaluators = psds_scores(reference, points, DURATIONS), {}
    for name, setting in PSDS_SETTINGS.items():
        if (plain := evaluators.get(setting.criteria)) is None:
            plain = PlainPsdsEval(**asdict(setting.criteria), ground_truth=reference, metadata=metadata)
            evaluators[setting.criteria] = plain
            for point in points:
                plain.add_operating_point(point)
        ours = scores[name]
        assert 0 < ours.value == pytest.approx(plain.psds(setting.alpha_ct, setting.alpha_st, 100).value)
        area = np.diff(ours.false_positives_per_hour) @ ours.true_positive_ratio[:-1]
        assert area / 100 == pytest.approx(ours.value)
    _, by_class = PSDSEval(ground_truth=reference, metadata=metadata).compute_macro_f_score(estimate)
    assert intersection_f1(reference, estimate, DURATIONS).f1 == pytest.approx(by_class)


@pytest.mark.parametrize("title", CASES)
def test_exact_scores_are_those_of_sed_scores_eval(title):
    for seed in SEEDS:
        expected = read_json(FROZEN)[f"{title} {seed}"]
        assert ours(*case(seed, **CASES[title])) == pytest.approx(expected, abs=1e-9, rel=0)


def test_weights_count_as_repeated_clips():
    random = np.random.default_rng(0)
    reference = pd.concat([scattered_events(random), events_in("silent.wav", (1, 2, "Owl"))])
    points = [scattered_events(random), reference[::2], scattered_events(random, 2)]
    truth = Truth(reference, DURATIONS)
    counts = PsdsCounts.of_points(
        truth, [truth.indexed(each, truth.classes) for each in points], truth.classes, weighted=True
    )
    weights = np.array([[1, 2, 0], [0, 1, 2]])
    for row, own in enumerate(weights):
        copies = {f"{name}{copy}": name for name, n in zip(DURATIONS, own, strict=True) for copy in range(n)}
        repeated = [
            pd.concat(each[each["filename"] == name].assign(filename=copy) for copy, name in copies.items())
            for each in (reference, *points)
        ]
        expected = psds_scores(repeated[0], repeated[1:], {k: DURATIONS[name] for k, name in copies.items()})
        weighted = {name: each[row] for name, each in counts.resampled(weights).items()}
        assert weighted == pytest.approx(values(expected))


def test_unsure_recordings_count_as_absent():
    reference, scores, durations = case(0, clips=20)
    unknown = scores.filenames[12:]
    marked = pd.concat([reference, label_table((name, None, None, unsure()) for name in unknown)])
    kept = scores.frames.group < 12
    frames = Intervals(*(each[kept] for each in scores.frames))
    fewer = replace(scores, frames=frames, values=scores.values[kept], filenames=scores.filenames[:12])
    expected = ours(reference[~reference["filename"].isin(unknown)], fewer, durations)
    assert ours(marked, scores, durations) == pytest.approx(expected)
    assert ours(reference, scores, durations) != pytest.approx(expected)


def test_false_positives_are_counted_by_the_annotated_hour_of_their_class():
    reference = pd.concat([PETS, events_in("a.wav", (72, 3600, unsure("Dog")))])
    false = events_in("a.wav", (10, 11, "Dog"), (100, 101, "Dog"), (10, 11, "Cat"))
    psds = psds_scores(reference, [pd.concat([PETS, false])], {"a.wav": 3600})["psds"]
    assert (psds.false_positives_per_hour, psds.true_positive_ratio) == ([0, 1, 50, 100], [0, 0.5, 1, 1])


def test_a_class_never_predicted_scores_zero_and_stays_in_the_mean():
    scores = intersection_f1(PETS, PETS[:1], DURATIONS)
    assert (scores.f1, scores.macro_f1) == ({"Cat": 1, "Dog": 0}, 0.5)
    assert psds_scores(PETS, [PETS[:1]], DURATIONS)["psds"].value == 0.5


@pytest.mark.parametrize(
    ("reference", "estimate", "expected"),
    [(PETS[:1], PETS, 1), (PETS, PETS, 1), (PETS, PETS[:0], 0), (PETS[:1], PETS[1:], 0), (PETS[:0], PETS, 0)],
    ids=["one class", "perfect", "no detections", "other classes only", "no reference"],
)
def test_edge_cases(reference, estimate, expected):
    assert intersection_f1(reference, estimate, DURATIONS).macro_f1 == expected
    scores = psds_scores(reference, [estimate, estimate, estimate[:0]], DURATIONS)
    assert values(scores) == dict.fromkeys(PSDS_SETTINGS, expected)


def test_overlapping_events_are_merged_and_touching_ones_are_not():
    reference = events_in("a.wav", (1, 3, "Dog"), (2, 4, "Dog"), (4, 6, "Dog"))
    estimate = events_in("a.wav", (1, 3, "Dog"), (1.5, 4, "Dog"))
    assert intersection_f1(reference, estimate, DURATIONS).macro_f1 == pytest.approx(2 / 3)


def test_a_recording_with_no_duration_is_named():
    with pytest.raises(InputError, match=r"a\.wav: has events but no duration"):
        psds_scores(PETS, [PETS], {"b.wav": 10})


def test_a_score_that_rises_for_hours_over_30_000_events():
    """Its detections all nest, so pairing each with the events inside it would take billions of pairs."""
    reference = events_in("a.wav", *((onset, onset + 0.4, "Cat") for onset in range(30_000)))
    edges = np.arange(120_001) / 4
    scores = TimedScores.between([edges], edges[1:, None], ["Cat"], ["a.wav"])
    psds = values(exact_psds(reference, scores, {"a.wav": 30_000}))
    assert (psds["psds2"], psds["psds1"]) == (1, 0)  # the whole recording is 40% events
