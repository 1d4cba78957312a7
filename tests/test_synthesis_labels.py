from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from soundbanks import event, write_jams

from mrsed.corpora.synthesis.scene_labels import desed_labels, placed_labels


def scene(folder, spans):
    events = [event(f"foreground/{name}/a.wav", onset, offset - onset) for onset, offset, name in spans]
    return write_jams(folder / "scene.jams", [event("background/room/a.wav", 0, 10), *events])


@pytest.mark.parametrize(
    ("placed", "cleaned"),
    [
        ([(1, 3, "Dog"), (2, 4, "Dog")], [(1, 4, "Dog")]),
        ([(1, 3, "Dog"), (2, 4, "Cat")], [(1, 3, "Dog"), (2, 4, "Cat")]),
        ([(1, 5, "Dog"), (2, 3, "Dog")], [(1, 5, "Dog")]),
        ([(1, 2, "Dog"), (2.149, 3, "Dog")], [(1, 3, "Dog")]),
        ([(1, 2, "Dog"), (2.15, 3, "Dog")], [(1, 2, "Dog"), (2.15, 3, "Dog")]),
        ([(1, 1.05, "Dog"), (1.39, 1.45, "Dog")], [(1, 1.45, "Dog")]),
        ([(1, 1.05, "Dog")], [(1, 1.25, "Dog")]),
        ([(9.8, 9.9, "Dog")], []),
        ([(9.00049, 11, "Dog")], [(9, 10, "Dog")]),
        ([(6, 10, "Frying_nOff")], [(6, 10, "Frying")]),
        ([(0, 10, "Frying_nOn_nOff"), (2, 3, "Frying")], [(0, 10, "Frying")]),
    ],
)
def test_clean_up(tmp_path, placed, cleaned):
    assert desed_labels(scene(tmp_path, placed)) == cleaned


def test_placed_labels_are_not_cleaned(tmp_path):
    spans = [(1, 1.05, "Dog"), (1.1, 2, "Dog")]
    assert placed_labels(scene(tmp_path, spans)) == spans


@given(st.lists(st.tuples(st.integers(0, 9750), st.integers(1, 2000)), max_size=12))
def test_cleaned_events_are_long_apart_and_cover_the_placed_ones(tmp_path_factory, drawn):
    spans = [(onset / 1000, min(onset + length, 10_000) / 1000, "Dog") for onset, length in drawn]
    labels = desed_labels(scene(tmp_path_factory.getbasetemp(), spans))
    assert all(offset - onset > 0.2499 for onset, offset, _ in labels)
    assert all(later[0] - earlier[1] > 0.1499 for earlier, later in pairwise(labels))
    assert all(any(label[0] <= span[0] and span[1] <= label[1] for label in labels) for span in spans)


def test_a_jams_file_of_deseds(test_data):
    assert desed_labels(test_data / "soundscapes/desed-2019.jams") == [
        (0.008, 2.021, "Cat"),
        (4.341, 5.546, "Cat"),
        (4.969, 9.609, "Speech"),
        (9.637, 10.0, "Cat"),
    ]
