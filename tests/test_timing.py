import numpy as np
import pytest

from mrsed.core.events import IndexedEvents, label_table
from mrsed.metrics.intervals import Intervals
from mrsed.metrics.timing import edge_errors, edit_distance, frame_error
from mrsed.metrics.unannotated import annotated_only

FILES, CLASSES = ["a", "b"], ["x", "y", "z"]


def indexed(rows):
    return IndexedEvents.from_table(label_table(rows), FILES, CLASSES)


def random_rows(random, classes=CLASSES):
    """Within 1 s, on a grid of frames."""
    spans = np.sort(random.integers(0, 501, (random.integers(0, 8), 2))) / 500
    return [(random.choice(FILES), onset, offset, random.choice(classes)) for onset, offset in spans]


def roll(events):
    active = np.zeros((len(FILES), len(CLASSES), 500), bool)
    for recording, label, onset, offset in zip(*vars(events).values(), strict=True):
        active[recording, label, round(onset * 500) : round(offset * 500)] = True
    return active


def test_frame_error_equals_a_comparison_of_piano_rolls():
    random = np.random.default_rng(0)
    whole = Intervals(np.arange(2), np.zeros(2), np.ones(2))
    for _ in range(40):
        truth, found = indexed(random_rows(random)), indexed(random_rows(random))
        assert frame_error(truth, found, 3, whole) == pytest.approx(
            (roll(truth) != roll(found)).any(1).mean()
        )


def test_cutting_out_unannotated_spans_equals_masking_a_piano_roll():
    random = np.random.default_rng(1)
    for _ in range(20):
        found, of_one, of_all = random_rows(random), random_rows(random), random_rows(random, ["x"])[:2]
        spans = [(*row[:3], f"[unsure] {row[3]}") for row in of_one] + [
            (*row[:3], "[unsure]") for row in of_all
        ]
        _, cut = annotated_only(label_table(spans), label_table(found), cut=True)
        expected = roll(indexed(found)) & ~roll(indexed(of_one)) & ~roll(indexed(of_all))[:, :1]
        assert (roll(IndexedEvents.from_table(cut, FILES, CLASSES)) == expected).all()


def test_edit_distance_goes_by_time_within_each_recording():
    def song(recording, syllables):
        return [(recording, n, n + 0.5, label) for n, label in enumerate(syllables)][::-1]

    truth = indexed(song("a", "xyzxy") + song("b", "zz"))
    assert edit_distance(truth, indexed(song("a", "xzxxz")), 2) == 3 + 2


def test_edges_are_measured_past_misses_and_false_alarms():
    truth = [("a", n, n + 0.5, "x") for n in range(1, 6)]
    found = [("a", n - 0.004, n + 0.5 + late, "x") for n, late in ((1, 0.3), (2, -0.3), (3, 0.01))]
    errors = edge_errors(indexed(truth), indexed([*found, ("a", 9, 10, "x"), ("b", 4, 4.5, "x")]), 3, 0.002)
    assert tuple(vars(errors).values()) == (3, -0.004, 0.004, 0.01, 0.3)
