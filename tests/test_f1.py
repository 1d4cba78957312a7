import numpy as np
import pytest
from hypothesis import given
from scoring_oracles import CLASSES, events_in, plain_sed_eval, random_events, sed_eval

from mrsed.core.events import IndexedEvents, label_table
from mrsed.errors import InputError
from mrsed.metrics.f1 import event_scores, segment_scores
from mrsed.metrics.matching import match_events

both_kinds = pytest.mark.parametrize("score", [event_scores, segment_scores])


@pytest.mark.parametrize(("kind", "score"), [("event", event_scores), ("segment", segment_scores)])
@given(reference=random_events(30), estimate=random_events(30))
def test_feeding_in_pieces_changes_no_count(kind, score, reference, estimate):
    assert score(reference, estimate, CLASSES).counts == plain_sed_eval(kind, reference, estimate)


@pytest.mark.parametrize(("kind", "score"), [("event", event_scores), ("segment", segment_scores)])
@pytest.mark.parametrize("seconds", [6, 300], ids=["crowded", "sparse"])
def test_many_events_in_a_recording(kind, score, seconds):
    random = np.random.default_rng(0)
    onsets = random.uniform(1, seconds, 120) + random.normal(0, 0.15, (2, 120))
    reference, estimate = (
        events_in("a.wav", *((onset, onset + random.uniform(0, 1.5), "Cat") for onset in side))
        for side in onsets
    )
    expected = plain_sed_eval(kind, reference, estimate)
    assert expected["Cat"]["Ntp"] > 0
    assert score(reference, estimate, CLASSES).counts == expected


@pytest.mark.parametrize(("collar", "fraction"), [(0.01, 0.0), (0.5, 0.5)])
def test_another_collar_gives_sed_evals_counts(collar, fraction):
    random = np.random.default_rng(0)
    spans = random.uniform(2, 30, (60, 1)) + np.array([0, 2]) + random.normal(0, collar / 2, (2, 60, 2))
    tables = [events_in("a.wav", *((*sorted(span), "Cat") for span in side)) for side in spans]
    theirs = sed_eval.sound_event.EventBasedMetrics(["Cat"], t_collar=collar, percentage_of_length=fraction)
    theirs.evaluate(*(table.to_dict("records") for table in tables))
    indexed = (IndexedEvents.from_table(table, ["a.wav"], ["Cat"]) for table in tables)
    assert 0 < theirs.overall["Ntp"] < 60
    assert event_scores(*tables, ["Cat"], collar, fraction).counts["Cat"]["Ntp"] == theirs.overall["Ntp"]
    assert match_events(*indexed, 1, 1, collar, fraction).matched.item() == theirs.overall["Ntp"]


def test_ten_hours_in_one_recording():
    onsets = np.arange(0, 36_000, 9.0)
    reference = events_in("a.wav", *((onset, onset + 2, "Cat") for onset in onsets))
    assert event_scores(reference, reference[::2], CLASSES).recall["Cat"] == 0.5
    assert segment_scores(reference, reference[::2], CLASSES).counts["Cat"] == {
        "Nref": 8000,
        "Nsys": 4000,
        "Ntp": 4000,
    }


@both_kinds
def test_a_class_never_predicted_scores_zero_and_stays_in_the_mean(score):
    reference = events_in("a.wav", (1, 2, "Cat"), (3, 4, "Dog"))
    scores = score(reference, reference[:1], CLASSES)
    assert (scores.f1, scores.macro_f1) == ({"Cat": 1, "Dog": 0}, 0.5)
    assert scores.micro_f1 == pytest.approx(2 / 3)


@both_kinds
def test_a_class_that_the_reference_lacks_counts_in_the_micro_score_only(score):
    estimate = events_in("a.wav", (1, 2, "Cat"), (3, 4, "Dog"))
    scores = score(estimate[:1], estimate, CLASSES)
    assert (scores.macro_f1, scores.micro_f1) == (1, pytest.approx(2 / 3))


@both_kinds
@pytest.mark.parametrize("references", [0, 1])
def test_no_detections(score, references):
    scores = score(events_in("a.wav", (1, 2, "Cat"))[:references], label_table([]), CLASSES)
    assert (scores.macro_f1, scores.micro_f1, scores.recall) == (0, 0, {"Cat": 0, "Dog": 0})


@pytest.mark.parametrize(("late", "f1"), [(0.9, 1), (1.1, 0)])
def test_the_offsets_collar_is_a_fifth_of_a_long_event(late, f1):
    reference, estimate = events_in("a.wav", (1, 6, "Cat")), events_in("a.wav", (1, 6 + late, "Cat"))
    assert event_scores(reference, estimate, CLASSES).macro_f1 == f1


@both_kinds
def test_a_detection_in_a_recording_with_no_events_is_false(score):
    reference = label_table([("a.wav", 1, 2, "Cat"), ("b.wav", None, None, "")])
    estimate = label_table([("a.wav", 1, 2, "Cat"), ("b.wav", 1, 2, "Cat")])
    assert score(reference, estimate, CLASSES).counts["Cat"] == {"Nref": 1, "Nsys": 2, "Ntp": 1}


@both_kinds
def test_a_class_named_none(score):
    events = events_in("a.wav", (1, 2, "none"))
    assert score(events, events, ["none"]).f1 == {"none": 1}


def test_times_that_cannot_be_seconds_are_refused():
    events = label_table((f"{number}.wav", 0, 900_000, "Cat") for number in range(30))
    with pytest.raises(InputError, match="in seconds"):
        segment_scores(events, events, CLASSES)
