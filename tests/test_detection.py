import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from networks import RESOLUTIONS, paper_training
from scipy.special import expit, logit

from mrsed import decoding
from mrsed.core.audio import write_audio
from mrsed.core.events import UNSURE, label_table
from mrsed.core.manifest import clip_table
from mrsed.core.scores import Scores, frame_counts, read_scores, write_scores
from mrsed.decoding.decode import decode, decoded_scores
from mrsed.decoding.events_first import EventsFirstRule
from mrsed.decoding.fusion import fuse
from mrsed.decoding.median import MedianRule, median_frames
from mrsed.decoding.settings import Decoder, Fusion, decoder_settings
from mrsed.decoding.tuning import fit_decoder
from mrsed.features.cache import FeatureCache
from mrsed.features.extraction import extract_features
from mrsed.model.device import Device
from mrsed.model.inference import score_recordings
from mrsed.model.network import build_network

DURATIONS = st.lists(
    st.integers(1, 3000).map(lambda milliseconds: milliseconds / 1000), min_size=1, max_size=4
)


def random_scores(durations, frame_seconds, seed=0):
    values = np.random.default_rng(seed).random((frame_counts(durations, frame_seconds).sum(), 2), np.float32)
    return Scores(
        values, frame_seconds, ["a", "b"], [str(each) for each in range(len(durations))], np.array(durations)
    )


def tuning(**settings):
    return decoder_settings(settings)


def track(*values, frame_seconds=1.0):
    duration = len(values) * frame_seconds
    return Scores(np.array(values, np.float32)[:, None], frame_seconds, ["a"], ["clip"], np.array([duration]))


def test_median_windows_are_the_nearest_odd_numbers():
    seconds = [paper_training(each).network.score_seconds for each in RESOLUTIONS]
    assert [median_frames(0.45, each) for each in seconds] == [15, 9, 7, 5, 3]


@given(DURATIONS, st.integers(0, 7), st.sampled_from([0.0, 0.3, 0.5, 0.8]))
def test_decoding_is_a_threshold_and_then_a_median(durations, half_window, threshold):
    scores, width = random_scores(durations, 0.064), 2 * half_window + 1
    expected = []
    for recording, duration in enumerate(durations):
        for label, name in enumerate(scores.classes):
            padded = np.pad(scores.of_recording(recording)[:, label] > threshold, half_window, "symmetric")
            active = np.median(np.lib.stride_tricks.sliding_window_view(padded, width), axis=1)
            for first, last in np.flatnonzero(np.diff(active, prepend=0, append=0)).reshape(-1, 2):
                expected.append(
                    (str(recording), round(first * 0.064, 3), round(min(last * 0.064, duration), 3), name)
                )
    rule = MedianRule(threshold=threshold, median_seconds=width * 0.064)
    events = decode(scores, Decoder(rules={"a": rule, "b": rule}))
    assert sorted(events.drop(columns="confidence").itertuples(index=False, name=None)) == sorted(expected)


def test_a_score_must_exceed_the_threshold_and_confidence_is_the_mean():
    events = decode(track(0.5, 0.6, 0.8, 0.5), Decoder(rules={"a": MedianRule(median_seconds=0)}))
    assert events.values.tolist() == [["clip", 1.0, 3.0, "a", pytest.approx(0.7)]]


@given(DURATIONS)
def test_fusion_interpolates_between_frame_centres_and_averages_logits(durations):
    members = [
        random_scores(durations, seconds, seed) for seed, seconds in enumerate([0.06375, 0.032, 0.128])
    ]
    fused = fuse(members, Fusion())
    assert fused.frame_seconds == 0.032
    for recording in range(len(durations)):
        times = (np.arange(len(fused.of_recording(recording))) + 0.5) * 0.032
        tracks = [(each.frame_seconds, each.of_recording(recording)[:, 1]) for each in members]
        logits = [logit(np.interp(times, (np.arange(len(each)) + 0.5) * step, each)) for step, each in tracks]
        np.testing.assert_allclose(
            fused.of_recording(recording)[:, 1], expit(np.mean(logits, axis=0)), atol=1e-4
        )


@pytest.mark.parametrize(("mean_of", "expected"), [("scores", 0.8), ("logits", 27**0.5 / (1 + 27**0.5))])
def test_members_count_by_their_weights(mean_of, expected):
    fused = fuse([track(0.5), track(0.9)], Fusion(mean_of=mean_of, weights=(1, 3)))
    assert fused.values.item() == pytest.approx(expected)
    with pytest.raises(ValueError, match="2 weights for 1 members"):
        fuse([track(0.5)], Fusion(weights=(1, 3)))


def only(scores, recordings):
    return replace(
        scores,
        values=np.concatenate([scores.values[:0], *map(scores.of_recording, recordings)]),
        filenames=[scores.filenames[each] for each in recordings],
        durations=scores.durations[recordings],
    )


@given(DURATIONS, st.data())
def test_each_recording_is_fused_from_the_members_that_scored_it(durations, data):
    whole = [random_scores(durations, seconds, seed) for seed, seconds in enumerate([0.05, 0.032, 0.128])]
    scored = [data.draw(st.lists(st.sampled_from(range(len(durations))), unique=True)) for _ in whole]
    fused = fuse(list(map(only, whole, scored)), Fusion(weights=(1, 2, 3)))
    assert sorted(map(int, fused.filenames)) == sorted(set().union(*scored))
    for place, recording in enumerate(map(int, fused.filenames)):
        weights = [weight if recording in each else 1e-6 for weight, each in enumerate(scored, 1)]
        expected = fuse(whole, Fusion(weights=weights)).of_recording(recording)
        np.testing.assert_allclose(fused.of_recording(place), expected, atol=1e-4)


def test_fusing_certain_scores_stays_finite():
    fused = fuse([track(0, 1, 0), track(0, 1, 1)], Fusion())
    np.testing.assert_allclose(fused.values[:, 0], [0, 1, 0.5], atol=0.03)


def loudness_network(resolution):
    """The real CRNN, with weights set by hand so that its score follows each frame's level."""
    network = build_network(paper_training(resolution).network, ["click"]).requires_grad_(False)
    for parameter in network.parameters():
        parameter.zero_()
    network.band_mean.fill_(-40)
    network.band_deviation.fill_(400)
    for block in network.blocks:
        block.convolution.weight[0, 0, 1, 1] = block.norm.weight[0] = 1
        block.gate.weight[0, 0] = 2
    for layer in range(2):
        getattr(network.gru, f"bias_ih_l{layer}")[128:256] = -30  # no memory
        getattr(network.gru, f"weight_ih_l{layer}")[256, 0] = 1
    network.frame_layer.weight[0, 0], network.frame_layer.bias[0] = 100, -4
    return network


def test_an_impulse_comes_out_at_its_time_at_every_resolution_and_after_fusion(tmp_path):
    times = np.arange(0.7, 22.5, 0.737)  # in several windows, and where two overlap
    samples = np.random.default_rng(0).normal(0, 3e-5, 23 * 16_000).astype(np.float32)
    samples[[round(time * 16_000) for time in times]] = 1
    write_audio(tmp_path / "clicks.wav", samples, 16_000)
    members = []
    for network in map(loudness_network, RESOLUTIONS):
        clips = clip_table([("clicks.wav", tmp_path / "clicks.wav", 23.0)])
        extract_features(clips, network.settings.front_end, cache := tmp_path / f"{len(members)}.h5")
        with torch.no_grad():
            members.append(score_recordings(network, FeatureCache(cache), [0], Device()))
    # The fusion has the finest frames, but the errors of its members.
    for scores, frame in [
        *((each, each.frame_seconds) for each in members),
        (fuse(members, Fusion()), 0.064),
    ]:
        events = decode(scores, Decoder(rules={"click": MedianRule(median_seconds=0)}))
        frames_late = ((events["onset"] + events["offset"]) / 2 - times) / frame
        assert frames_late.abs().max() < 1
        assert abs(frames_late.mean()) < 0.25


@pytest.mark.parametrize(
    ("event", "rest", "expected"), [(0.9, 0.1, 0.49), (0.2, 0.1, 0.19), (0.9, 0.8, 0.81)]
)
def test_tuning_takes_the_best_threshold_nearest_a_half(event, rest, expected):
    reference = label_table([("clip", 2.0, 4.0, "a")])
    decoder = fit_decoder(tuning(tune=("threshold",)), track(rest, rest, event, event, rest), reference)
    assert decoder.rules == {"a": MedianRule(threshold=expected)}


def test_a_weight_on_false_alarms_gives_up_a_faint_event_but_not_for_a_wrong_edge():
    def threshold(weight, *more):
        settings = tuning(tune=["threshold"], median_seconds=0, false_alarm_weight=weight)
        reference = label_table([("clip", 0, 1, "a"), ("clip", 2, 3, "a"), *more])
        return fit_decoder(settings, track(0.9, 0, 0.6, 0, 0.7, 0), reference).rules["a"].threshold

    assert (threshold(1), threshold(3)) == (0.49, 0.71)
    assert threshold(3, ("clip", 4.5, 6, "a")) == 0.49


def test_tuning_ignores_unannotated_spans_and_takes_its_collar():
    def threshold(scores, *rows, **settings):
        settings = tuning(tune=["threshold"], median_seconds=0, **settings)
        return fit_decoder(settings, scores, label_table(rows)).rules["a"].threshold

    scores, event = track(0.9, 0, 0.7, 0), ("clip", 0, 1, "a")
    assert (threshold(scores, event), threshold(scores, event, ("clip", 2, 4, UNSURE))) == (0.71, 0.49)
    scores, event = track(0.6, *[0.9] * 5, 0, frame_seconds=0.1), ("clip", 0.1, 0.6, "a")
    assert (threshold(scores, event), threshold(scores, event, collar=0.01)) == (0.49, 0.61)


LIFTED = """
from typing import Literal

from mrsed.decoding.settings import Rule


class Lifted(Rule):
    method: Literal["lifted"] = "lifted"
    lift: float = 0

    def frame_scores(self, scores, label):
        return scores.values[:, label] + self.lift

    def choices(self, typical_seconds):
        return {"lift": [{"lift": 0.1}, {"lift": 0.3}]}
"""


def test_a_decoder_is_one_new_file(tmp_path, monkeypatch, request):
    (tmp_path / "lifted.py").write_text(LIFTED)
    monkeypatch.setattr(decoding, "__path__", [*decoding.__path__, str(tmp_path)])
    request.addfinalizer(lambda: sys.modules.pop("mrsed.decoding.lifted"))
    scores, reference = track(0, 0.3, 0.3, 0), label_table([("clip", 1, 3, "a")])
    fitted = fit_decoder(tuning(method="lifted", tune=["lift"]), scores, reference)
    stored = fitted.model_dump(mode="json")
    assert stored["rules"] == {"a": {"method": "lifted", "threshold": 0.5, "lift": 0.3}}
    assert decode(scores, Decoder.model_validate(stored))[["onset", "offset"]].values.tolist() == [[1, 3]]
    for settings, cause in [
        ({"lyft": 1}, "did you mean lift"),
        ({"tune": ["merging"]}, "from threshold, lift"),
    ]:
        with pytest.raises(ValueError, match=cause):
            tuning(method="lifted", **settings)


@given(DURATIONS, st.sampled_from([MedianRule(), EventsFirstRule(edge_seconds=0.2)]))
def test_decoded_scores_exceed_the_threshold_where_there_are_events(durations, rule):
    scores, decoder = random_scores(durations, 0.064), Decoder(rules={"a": rule, "b": rule})
    active = np.zeros(scores.values.shape, bool)
    for name, onset, offset, label, _ in decode(scores, decoder).itertuples(index=False):
        first, last = scores.bounds[int(name)] + frame_counts([onset + 0.064, offset], 0.064)
        active[first - 1 : last, scores.classes.index(label)] = True
    np.testing.assert_array_equal(decoded_scores(scores, decoder).values > 0.5, active)


def test_sharing_overrules_a_class_that_prefers_its_own_threshold_only_slightly():
    # Class a has a false alarm at 0.6, and b a tenth event at 0.4.
    values = np.zeros((20, 2), np.float32)
    values[[0, 2], 0], values[::2, 1] = [0.9, 0.6], [0.9] * 9 + [0.4]
    scores = Scores(values, 1.0, ["a", "b"], ["clip"], np.array([20.0]))
    reference = label_table([("clip", 0, 1, "a"), *(("clip", at, at + 1, "b") for at in range(0, 20, 2))])

    def thresholds(sharing):
        decoder = fit_decoder(tuning(tune=("threshold",), sharing=sharing), scores, reference)
        return [rule.threshold for rule in decoder.rules.values()]

    assert (thresholds(0), thresholds(1)) == ([0.61, 0.39], [0.61, 0.61])


def test_tuned_smoothing_keeps_short_events():
    scores = track(*[0] * 50, *[1] * 5, *[0] * 50, frame_seconds=0.01)
    decoder = fit_decoder(tuning(tune=("median_seconds",)), scores, label_table([("clip", 0.5, 0.55, "a")]))
    assert decode(scores, decoder)[["onset", "offset"]].values.tolist() == [[0.5, 0.55]]


@pytest.mark.parametrize("durations", [[], [0.3, 2.0]])
def test_scores_survive_their_file(durations, tmp_path):
    scores = random_scores(durations, 0.064)
    write_scores(tmp_path / "scores.h5", scores)
    read = read_scores(tmp_path / "scores.h5")
    np.testing.assert_array_equal(read.values, scores.values)
    decoder = Decoder(rules={"a": MedianRule(), "b": MedianRule()})
    assert decode(fuse([read, read], Fusion()), decoder).shape == decode(scores, decoder).shape


def plain_events_first(values, half, difference, ratio):
    """As (first frame, frame after the last, mean score)."""
    padded = np.pad(values.astype(float), half)
    change = [
        padded[i + half : i + 2 * half].sum() - padded[i : i + half].sum() for i in range(len(values) + 1)
    ]
    change = [-np.inf, *change, np.inf]
    turns = [
        i for i in range(len(values) + 1) if (change[i + 1] > change[i]) != (change[i + 2] > change[i + 1])
    ]
    merged, last_peak = [], None
    for onset, offset in zip(turns[::2], turns[1::2], strict=True):
        peak = values[onset:offset].max()
        dip = values[merged[-1][1] : onset].min() if merged else None
        if merged and all(each - dip < difference or each / dip < ratio for each in (peak, last_peak)):
            merged[-1][1] = offset
        else:
            merged.append([onset, offset])
        last_peak = peak
    return [(onset, offset, values[onset:offset].mean()) for onset, offset in merged]


@given(
    st.lists(st.integers(1, 60), min_size=1, max_size=4),
    st.integers(1, 5),
    st.sampled_from([(0.5, 1), (0, 3)]),
)
def test_events_first_is_the_method_as_described(durations, half, merging):
    scores = random_scores(np.array(durations, float), 1.0)
    rule = EventsFirstRule(
        threshold=0.55, edge_seconds=2 * half, merge_difference=merging[0], merge_ratio=merging[1]
    )
    events = decode(scores, Decoder(rules={"a": rule, "b": rule}))
    expected = [
        (str(recording), onset, offset, name, pytest.approx(mean))
        for recording in range(len(durations))
        for label, name in enumerate(scores.classes)
        for onset, offset, mean in plain_events_first(
            scores.of_recording(recording)[:, label], half, *merging
        )
        if mean > 0.55
    ]
    assert (
        list(events.sort_values(["filename", "event_label"], kind="stable").itertuples(False, None))
        == expected
    )


def test_events_first_keeps_a_weak_event_whole_where_a_threshold_breaks_it():
    scores = track(
        *[0] * 10, *[0.6] * 10, *[0.45] * 10, *[0.6] * 10, *[0] * 10, 0.9, *[0] * 10, frame_seconds=0.1
    )
    events = decode(scores, Decoder(rules={"a": EventsFirstRule()}))
    assert events[["onset", "offset"]].values.tolist() == [[1.0, 4.0], [5.0, 5.1]]
    assert len(decode(scores, Decoder(rules={"a": MedianRule(median_seconds=0)}))) == 3


def test_tuned_events_first_separates_short_close_events_and_survives_its_file():
    scores = track(*[0] * 50, *([0.4] * 5 + [0] * 8) * 3, *[0] * 50, frame_seconds=0.01)
    reference = label_table(("clip", onset, onset + 0.05, "a") for onset in (0.5, 0.63, 0.76))
    decoder = fit_decoder(
        tuning(method="events_first", tune=("threshold", "edge_seconds", "merging")), scores, reference
    )
    reread = Decoder.model_validate_json(decoder.model_dump_json())
    assert decode(scores, reread)["onset"].tolist() == [0.5, 0.63, 0.76]


def test_a_class_with_nothing_to_tune_on_keeps_the_untuned_rule():
    settings = tuning(method="events_first", edge_seconds=0.05, tune=("threshold", "edge_seconds"))
    decoder = fit_decoder(settings, random_scores([2.0], 0.064), label_table([("0", 0.5, 1.5, "a")]))
    assert decoder.rules["b"] == EventsFirstRule(edge_seconds=0.05) != decoder.rules["a"]
