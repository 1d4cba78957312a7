"""From labels to targets and back to events, and what a detector's confidence and printed scores mean."""

import numpy as np
import pytest
from networks import CLASSES, small_training, tone_data

from mrsed.autotrain.held_out import ClassScore, interval, score_events
from mrsed.core.events import label_table
from mrsed.core.scores import Scores
from mrsed.decoding.decode import decode
from mrsed.decoding.events_first import EventsFirstRule
from mrsed.decoding.settings import Decoder, decoder_settings
from mrsed.decoding.tuning import fit_decoder
from mrsed.training.data import TrainingData
from mrsed.training.targets import frame_targets, parted

FRAME = 0.1
EXACT = {"method": "events_first", "exact_edges": True, "edge_seconds": 2 * FRAME}


def scores_of(*tracks):
    seconds = np.array([len(track) * FRAME for track in tracks])
    values = np.concatenate(tracks).astype(np.float32).reshape(-1, 1)
    return Scores(values, FRAME, ["a"], [str(number) for number in range(len(tracks))], seconds)


def taught(edges, frames):
    """What a perfect network would score for events with those edges, in frames."""
    spans = np.column_stack([edges, np.zeros(len(edges)), np.ones(len(edges))])
    return frame_targets(parted(spans), frames, 1, "parted")


def edges_found(*tracks):
    events = decode(scores_of(*tracks), Decoder(rules={"a": EventsFirstRule(**EXACT)}))
    return events[["onset", "offset"]].to_numpy() / FRAME


def test_edges_come_back_between_frames_and_touching_events_apart():
    random = np.random.default_rng(0)
    gaps = np.where(random.random(200) < 0.5, 0, random.uniform(3, 9, 200))
    edges = np.column_stack([gaps, random.uniform(5, 20, 200)]).cumsum().reshape(-1, 2)
    errors = edges_found(taught(edges, int(edges.max()) + 5)) - edges
    assert abs(errors).max() < 0.25
    assert abs(errors.mean(axis=0)).max() < 0.03


def test_events_of_two_recordings_are_not_joined():
    found = edges_found(taught([[2, 9]], 10), taught([[1, 10]], 10))
    np.testing.assert_allclose(found, [[2, 9], [1, 10]], atol=0.1)


def test_events_from_noise_stay_in_their_recording_and_never_overlap():
    random = np.random.default_rng(0)
    scores = scores_of(*(random.random(frames) ** 2 for frames in random.integers(1, 60, 300)))
    for threshold, edge_seconds in [(0.01, 0.2), (0.3, 0.2), (0.1, 0.6)]:
        rule = EventsFirstRule(**EXACT | {"threshold": threshold, "edge_seconds": edge_seconds})
        events = decode(scores, Decoder(rules={"a": rule}))
        assert not (events["onset"] < events.groupby("filename")["offset"].shift(fill_value=0)).any()
        assert (events["offset"] <= scores.durations[events["filename"].astype(int)] + 1e-9).all()


def test_soft_labels_and_other_classes_are_not_parted():
    spans = np.array([[0, 5, 0, 0.8], [5, 10, 0, 0.8], [0, 5, 1, 1], [5, 10, 2, 1], [10, 12, 2, np.nan]])
    np.testing.assert_array_equal(*(frame_targets(each, 12, 3, "share") for each in (spans, parted(spans))))


def test_instants_are_taught_found_and_judged_by_their_onsets():
    onsets = np.array([2.3, 7.5, 12.1, 30.8])
    scores = scores_of(taught(np.column_stack([onsets, onsets]), 40))
    labels = label_table(("0", each, each, "a") for each in onsets * FRAME)
    tuning = decoder_settings(EXACT | {"tune": ["threshold"], "collar": FRAME / 2})
    events = decode(scores, fit_decoder(tuning, scores, labels))
    assert score_events(labels, events, ["a"], tuning).scores["a"].f1 == 1


def test_confidence_is_the_chance_of_being_right_on_new_audio():
    def recording(seed):
        random = np.random.default_rng(seed)
        odds = random.uniform(1, 7, 1500)  # of the scores, which are far too sure
        is_right = random.random(len(odds)) < 1 / (1 + np.exp(2 - odds / 2))
        track = np.outer(1 / (1 + np.exp(-odds)), [0, 0, 1, 1, 1, 1, 0, 0]).ravel()
        rows = [("0", 0.8 * n + 0.2, 0.8 * n + 0.6, "a") for n in np.flatnonzero(is_right)]
        return scores_of(track), label_table(rows), is_right

    tuning = decoder_settings(EXACT | {"tune": ["merging"], "calibrate": True})
    decoder, (scores, labels, is_right) = fit_decoder(tuning, *recording(0)[:2]), recording(1)
    raw, events = decode(scores, Decoder(rules=decoder.rules)), decode(scores, decoder)
    raw_error, error = (((each["confidence"] - is_right) ** 2).mean() for each in (raw, events))
    assert error < 0.6 * raw_error
    assert (np.diff(events["confidence"].to_numpy()[raw["confidence"].argsort()]) >= 0).all()
    bands = score_events(labels, events, ["a"], tuning).reliability
    assert len(bands) > 2
    assert max(abs(band.confidence - band.right) for band in bands) < 0.07


def test_the_interval_doubts_a_few_events_and_errors_that_come_together():
    def of(matched, each):
        return interval([ClassScore("events", np.array([[each] * len(matched)] * 2 + [matched]))])

    assert of([1] * 4, 1)[0] < 0.8 < 0.99 < of([100] * 10, 100)[0]
    spread, clustered = of([80] * 10, 100), of([100] * 8 + [0] * 2, 100)
    assert clustered[0] < spread[0] - 0.1 < 0.8 < spread[1] < clustered[1]


@pytest.mark.parametrize(("around_events", "fewest", "most"), [(0, 0, 0.1), (0.5, 0.15, 0.35)])
def test_a_rare_class_is_drawn_as_often_as_a_common_one(tmp_path, around_events, fewest, most):
    batch = {"weak": 0, "unlabelled": 0, "strong": 4}
    training = small_training(
        batch=batch, crop_seconds=0.3, steps_per_epoch=50, training_share=1, around_events=around_events
    )
    rows = [("7.wav", 1.7, 1.9, "hum"), *((f"{number}.wav", 0, 2, "chord") for number in range(20))]
    data = TrainingData(
        training, CLASSES, tone_data(tmp_path, training).caches, label_table([]), label_table(rows)
    )
    labels = np.concatenate([each.frame_labels for each in data.epoch(np.random.default_rng(0))])
    assert fewest <= labels[..., CLASSES.index("hum")].any(axis=1).mean() <= most
