import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scoring_oracles import CLASSES, FILES, events_in, plain_sed_eval, random_events

from mrsed.core.events import IndexedEvents
from mrsed.errors import InputError
from mrsed.metrics.matching import match_events


def counts_of(reference, estimate):
    indexed = (IndexedEvents.from_table(table, FILES, CLASSES) for table in (reference, estimate))
    return match_events(*indexed, len(FILES), len(CLASSES))


def series(onsets, seconds):
    zeros = np.zeros(len(onsets), np.int64)
    return IndexedEvents(zeros, zeros, onsets, onsets + seconds)


@settings(max_examples=80)
@given(st.data(), st.sampled_from([0.0, 0.7, 35_999.3]))
def test_counts_are_sed_evals_for_each_recording(data, start):
    reference, estimate = (data.draw(random_events(30, start)) for _ in range(2))
    counts = counts_of(reference, estimate)
    for row, name in enumerate(FILES):
        expected = plain_sed_eval("event", *(t[t["filename"] == name] for t in (reference, estimate)))
        for ours, key in ((counts.reference, "Nref"), (counts.estimated, "Nsys"), (counts.matched, "Ntp")):
            assert ours[row].tolist() == [expected[label][key] for label in CLASSES]


def test_the_collars_edge_rounds_as_in_sed_eval():
    outcomes = set()
    for tenths in range(60):
        reference = events_in("a.wav", (tenths / 10, (tenths + 15) / 10, "Cat"))
        for onset, offset in ((tenths + 2, tenths + 15), (tenths, tenths + 18)):
            estimate = events_in("a.wav", (onset / 10, offset / 10, "Cat"))
            expected = plain_sed_eval("event", reference, estimate)["Cat"]["Ntp"]
            assert counts_of(reference, estimate).matched.sum() == expected
            outcomes.add(expected)
    assert outcomes == {0, 1}


def test_matching_is_optimal_where_greedy_is_not():
    reference = events_in("a.wav", (1.0, 2.0, "Cat"), (1.01, 2.3, "Cat"))
    estimate = events_in("a.wav", (1.0, 2.15, "Cat"), (1.05, 1.9, "Cat"))
    assert counts_of(reference, estimate).matched.sum() == 2


def test_macro_f1_is_over_the_classes_of_the_reference():
    both = events_in("a.wav", (1, 2, "Cat"), (3, 4, "Dog"))
    missed = counts_of(both, both[:1])
    assert (missed.f1().tolist(), missed.macro_f1()) == ([1, 0], 0.5)
    assert counts_of(both[:1], both).macro_f1() == 1
    assert counts_of(both[:0], both[:0]).macro_f1() == 0


def test_a_chain_of_100_000_events_in_one_recording():
    onsets = np.arange(100_000) * 0.15
    assert match_events(series(onsets, 0.05), series(onsets + 0.16, 0.05), 1, 1).matched.item() == 100_000


def test_a_heap_of_identical_events_is_refused():
    heap = series(np.zeros(100_000), 1.0)
    with pytest.raises(InputError, match="on top of one another"):
        match_events(heap, heap, 1, 1)
