import subprocess
import sys
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from psds_eval import PSDSEval
from scoring_oracles import events_in

from mrsed.core.events import label_table
from mrsed.errors import InputError
from mrsed.metrics.psds import intersection_f1, psds_scores
from mrsed.metrics.psds_evaluator import Evaluator
from mrsed.metrics.settings import PSDS_SETTINGS

DURATIONS = {"b.wav": 600.0, "a.wav": 900.0, "silent.wav": 30.0}
PETS = events_in("a.wav", (1, 2, "Cat"), (3, 4, "Dog"))


class PlainPsdsEval(PSDSEval):
    """With only the two methods replaced that no longer run. The published scores check those."""

    step_curve = staticmethod(Evaluator.step_curve)
    _auc = staticmethod(Evaluator._auc)


def scattered_events(random):
    """On a grid of half seconds, so that events of different classes often touch or share an onset."""
    return label_table(
        (name, onset, offset, label)
        for name in ("a.wav", "b.wav")
        for label in ("Cat", "Dog", "Speech")
        for onset, offset in np.sort(random.choice(60, 16, replace=False)).reshape(-1, 2) / 2
    )


@pytest.mark.parametrize("seed", range(3))
def test_scores_are_those_of_plain_psds_eval(seed):
    random = np.random.default_rng(seed)
    reference, estimate = scattered_events(random), scattered_events(random)
    points = [estimate, estimate[::2], estimate[::5], reference[::3]]
    metadata = pd.DataFrame(DURATIONS.items(), columns=["filename", "duration"])
    scores = psds_scores(reference, points, DURATIONS)
    for name, setting in PSDS_SETTINGS.items():
        plain = PlainPsdsEval(**asdict(setting.criteria), ground_truth=reference, metadata=metadata)
        for point in points:
            plain.add_operating_point(point)
        ours = scores[name]
        assert 0 < ours.value == pytest.approx(plain.psds(setting.alpha_ct, setting.alpha_st, 100).value)
        area = np.diff(ours.false_positives_per_hour) @ ours.true_positive_ratio[:-1]
        assert area / 100 == pytest.approx(ours.value)
    macro, by_class = PSDSEval(ground_truth=reference, metadata=metadata).compute_macro_f_score(estimate)
    assert asdict(intersection_f1(reference, estimate, DURATIONS)) == {"f1": by_class, "macro_f1": macro}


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
    assert {name: psds.value for name, psds in scores.items()} == dict.fromkeys(PSDS_SETTINGS, expected)


def test_overlapping_events_are_merged_and_touching_ones_are_not():
    reference = events_in("a.wav", (1, 3, "Dog"), (2, 4, "Dog"), (4, 6, "Dog"))
    estimate = events_in("a.wav", (1, 3, "Dog"), (1.5, 4, "Dog"))
    assert intersection_f1(reference, estimate, DURATIONS).macro_f1 == pytest.approx(2 / 3)


def test_a_recording_with_no_duration_is_named():
    with pytest.raises(InputError, match=r"a\.wav: has events but no duration"):
        psds_scores(PETS, [PETS], {"b.wav": 10})


def test_30_000_events_in_one_recording():
    reference = events_in("a.wav", *((onset, onset + 0.5, "Cat") for onset in range(30_000)))
    assert intersection_f1(reference, reference[::2], {"a.wav": 36_000}).macro_f1 == pytest.approx(2 / 3)


def test_settings_are_recorded_without_importing_the_evaluators():
    program = (
        "import sys; from mrsed.metrics.settings import evaluator_settings as settings; s = settings();"
        "print(s['sed_eval']['version'], s['psds_eval']['psds1']['criteria']['dtc_threshold'],"
        "{'sed_eval', 'psds_eval', 'numpy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "0.2.1 0.7 set()\n"
