import multiprocessing
import os
import pickle
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
import torch
from detectors import COARSE, FINE, MIDDLE, UNPOOLED, random_detector, tone_detector
from hypothesis import given, settings
from hypothesis import strategies as st
from recordings import tones

from mrsed import Detector
from mrsed.core.events import COLUMNS, read_labels
from mrsed.core.files import write_json
from mrsed.core.manifest import clip_table, write_clips
from mrsed.core.scores import read_scores
from mrsed.decoding.events_first import EventsFirstRule
from mrsed.decoding.median import MedianRule
from mrsed.decoding.settings import Decoder, Fusion
from mrsed.detector import scoring
from mrsed.detector.scoring import Recording
from mrsed.detector.store import WindowScores
from mrsed.errors import InputError
from mrsed.features.mel import MelSpectrogram
from mrsed.model import storage
from mrsed.model.kernels import recurrence
from mrsed.model.networks.crnn import CrnnArchitecture
from mrsed.workflow.steps.models import export_detector, features, predict
from mrsed.workflow.steps.systems import decode, fuse

EVENTS = [(0.5, 1.0, "high"), (1.2, 7.3, "low"), (4.0, 4.4, "high"), (8.6, 9.0, "low")]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("detector") / "tones.pt"
    tone_detector().save(path)
    return path


def assert_finds(events, expected, shift=0):
    assert list(events["event_label"]) == [name for *_, name in expected]
    times = np.array([each[:2] for each in expected]) + shift
    np.testing.assert_allclose(events[["onset", "offset"]], times, atol=0.04)


def test_detect_equals_the_workflows_steps(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source, lengths = (
        random_detector([COARSE, FINE, MIDDLE, UNPOOLED]),
        {"a.wav": 0.3, "b.wav": 2, "c.wav": 8.77},
    )
    for name, seconds in lengths.items():
        soundfile.write(name, tones(9, EVENTS, 22050)[: round(seconds * 22050)], 22050)
    write_clips(
        tmp_path / "clips", clip_table((name, name, soundfile.info(name).duration) for name in lengths)
    )
    models, scores = ([tmp_path / f"{kind}{n}" for n in range(4)] for kind in ("model", "scores"))
    for network, model, own_scores in zip(source.networks, models, scores, strict=True):
        storage.save(model, "model", {"network": storage.describe(network), "provenance": {"seed": 7}})
        features(network.settings.front_end, tmp_path / "clips", tmp_path / "cache")
        predict(model, 0, [], tmp_path / "clips", tmp_path / "cache", None, own_scores)
    fusion = Fusion(weights=(1, 2, 3, 4))
    fuse(fusion, scores, tmp_path / "clips", tmp_path / "fused")
    fused = read_scores(tmp_path / "fused")
    thresholds = dict(zip(fused.classes, fused.values.mean(axis=0).tolist(), strict=True))
    rules = {name: {"threshold": each, "median_seconds": 0.1} for name, each in thresholds.items()}
    write_json(tmp_path / "decoder", {"rules": rules})
    write_json(tmp_path / "about", {"title": "Tones"})
    decode(tmp_path / "fused", tmp_path / "decoder", tmp_path / "events")
    export_detector(
        "a/b/run1", fusion, [], models, [], tmp_path / "decoder", tmp_path / "about", tmp_path / "detector"
    )

    detector, expected = Detector.load("detector"), read_labels(tmp_path / "events")
    assert len(expected) > 10
    found = pd.concat([detector.detect(name) for name in lengths], ignore_index=True)
    pd.testing.assert_frame_equal(found[COLUMNS], expected[COLUMNS])
    np.testing.assert_allclose(detector.frame_scores("c.wav"), fused.of_recording(2), atol=1e-5)
    assert detector.provenance == {"system": "a/b/run1", "corpus": "Tones", "members": [{"seed": 7}] * 4}

    write_clips(tmp_path / "more", clip_table((name, name, 1) for name in [*lengths, "held out.wav"]))
    with pytest.raises(InputError, match=r"no member of the system scored held out\.wav"):
        fuse(fusion, scores, tmp_path / "more", tmp_path / "fused")


@settings(max_examples=15)
@given(shift=st.floats(0, 5), rate=st.sampled_from([8000, 16000, 44100]))
def test_events_cross_windows_unbroken_wherever_they_lie_and_at_any_rate(saved, shift, rate):
    moved = [(onset + shift, offset + shift, name) for onset, offset, name in EVENTS]
    assert_finds(Detector.load(saved).detect(tones(9 + shift, moved, rate), rate), EVENTS, shift)


def test_a_short_clips_events_end_with_it(saved):
    events = Detector.load(saved).detect(tones(0.3, [(0, 0.3, "low")]), 16000)
    assert events[COLUMNS[1:]].to_numpy().tolist() == [[0, 0.3, "low"]]


@pytest.mark.parametrize("resolutions", [[FINE], [FINE, COARSE]])
def test_digital_silence_gives_no_events_whatever_the_network_says(resolutions):
    detector = random_detector(resolutions)
    for network in detector.networks:
        network.frame_layer.bias.data.fill_(50)
    assert len(detector.detect(tones(5, []), 16000)) == 3
    events = detector.detect(np.zeros(80000), 16000)
    assert events.empty
    assert list(events) == [*COLUMNS, "confidence"]


@pytest.mark.parametrize("rule", [MedianRule(median_seconds=0.1), EventsFirstRule()])
def test_groups_blocks_threads_and_spilling_change_no_event(monkeypatch, rule):
    detector, sound = random_detector([FINE, COARSE]), tones(9, EVENTS)
    detector.decoder = Decoder(rules=dict.fromkeys(detector.classes, rule))
    clips = {str(length): sound[:length] for length in (1, 144000, 5000, 32000, 77777, 40000)}
    alone = [detector.detect(samples, 16000).assign(filename=name) for name, samples in clips.items()]
    for name, value in {"_GROUP_WINDOWS": 6, "_SPOOL_BYTES": 1, "_VALUES_AT_ONCE": 1}.items():
        monkeypatch.setattr(scoring, name, value)
    monkeypatch.setattr(scoring, "batch_windows", lambda *_: 6)
    threads = torch.get_num_threads()
    torch.set_num_threads(3)
    groups = detector.score(Recording(name, np.array_split(samples, 7)) for name, samples in clips.items())
    together = [detector.events(group.scores()) for group in groups]
    threads_after = torch.get_num_threads()
    torch.set_num_threads(threads)
    assert (len(together), threads_after) == (2, 3)
    assert all(len(events) for events in together)
    pd.testing.assert_frame_equal(pd.concat(together, ignore_index=True), pd.concat(alone, ignore_index=True))


def test_the_kernels_score_recordings_and_change_no_score(monkeypatch):
    detector = random_detector([FINE, COARSE], filters=(8, 8), gru_units=8)
    samples, calls, run_gru = np.random.default_rng(0).normal(0, 0.1, 160_000), [], recurrence.run_gru
    monkeypatch.setattr(recurrence, "run_gru", lambda *given: calls.append(1) or run_gru(*given))
    with monkeypatch.context() as switched:
        switched.setenv("MRSED_KERNELS", "off")
        plain = detector.frame_scores(samples, 16000)
    assert not calls
    np.testing.assert_allclose(detector.frame_scores(samples, 16000), plain, atol=1e-3)
    assert calls


def test_members_at_one_resolution_share_its_spectrogram(monkeypatch):
    hops, compute = [], MelSpectrogram.__call__
    monkeypatch.setattr(
        MelSpectrogram,
        "__call__",
        lambda mel, samples: hops.append(mel.front_end.hop) or compute(mel, samples),
    )
    random_detector([FINE, COARSE, FINE]).detect(tones(1, []), 16000)
    assert sorted(hops) == [FINE.hop, COARSE.hop]


def test_memory_does_not_grow_with_length_times_classes(monkeypatch):
    for name, value in {"_SPOOL_BYTES": 1, "_VALUES_AT_ONCE": 1 << 16}.items():
        monkeypatch.setattr(scoring, name, value)
    monkeypatch.setattr(scoring, "batch_windows", lambda *_: 4)
    detector, block = (
        random_detector([FINE], [f"class {n}" for n in range(300)]),
        np.zeros(160000, np.float32),
    )
    detector.detect(block[:100], 16000)  # imports the kernels
    tracemalloc.start()
    for group in detector.score([Recording("long", (block.copy() for _ in range(120)))]):
        score_bytes = sum(part.values.nbytes for part in group.scores())
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert score_bytes == 1200 / 0.032 * 300 * 4
    assert peak < score_bytes / 2


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs Linux's full device")
def test_a_full_temporary_folder_is_named():
    with Path("/dev/full").open("wb", buffering=0) as file, pytest.raises(OSError, match=r"space.*TMPDIR"):
        WindowScores(file).append(np.zeros((1, 1, 1), np.float32))


def test_a_threshold_holds_for_all_classes_or_one_and_leaves_the_detector_as_it_was(saved):
    detector, sound = Detector.load(saved, "cpu"), tones(9, EVENTS)
    assert detector.detect(sound, 16000, threshold=1).empty
    assert_finds(detector.detect(sound, 16000, threshold={"low": 1}), EVENTS[::2])
    assert_finds(detector.detect(sound, 16000), EVENTS)
    assert detector.with_threshold({"low": 0.3}).provenance["thresholds_set_later"] == ["low"]
    assert detector.provenance == {"system": "test"}
    for threshold, cause in [
        ({"Low": 0.5}, "no class Low"),
        (50, "less than or equal to 1"),
        (np.nan, "finite"),
    ]:
        with pytest.raises(InputError, match=cause):
            detector.with_threshold(threshold)


def detect_and_reload(detector, path, sound):
    torch.ones(1 << 20).sum()  # on OpenMP's threads, as a large network's weights are copied
    return detector.detect(sound, 16000), Detector.load(path).detect(sound, 16000)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_detector_works_before_and_after_a_fork_and_when_pickled(saved):
    detector, sound, threads = Detector.load(saved, "cpu"), tones(9, EVENTS), torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        expected, _ = detect_and_reload(detector, saved, sound)
        with multiprocessing.get_context("fork").Pool(1) as pool:
            found = pool.apply_async(detect_and_reload, (detector, saved, sound)).get(timeout=60)
    finally:
        torch.set_num_threads(threads)
    for events in (*found, pickle.loads(pickle.dumps(detector)).detect(sound, 16000)):
        pd.testing.assert_frame_equal(events, expected)


def test_another_default_dtype_changes_no_score(saved):
    sound = tones(9, EVENTS)
    expected = Detector.load(saved).frame_scores(sound, 16000)
    torch.set_default_dtype(torch.float64)
    try:
        assert Detector.load(saved).frame_scores(sound, 16000).equals(expected)
    finally:
        torch.set_default_dtype(torch.float32)


def test_nan_weights_and_a_decoder_from_elsewhere_are_refused(saved, tmp_path):
    content = torch.load(saved)
    rules = {name: {"method": "mrsed.decoding.median:MedianRule"} for name in content["classes"]}
    torch.save(content | {"decoder": {"rules": rules}}, tmp_path / "foreign.pt")
    content["members"][0]["weights"]["band_mean"][0] = np.nan
    torch.save(content, tmp_path / "nan.pt")
    for name, cause in {"foreign.pt": "would run that module's code", "nan.pt": "not finite"}.items():
        with pytest.raises(InputError, match=f"{name}: .*{cause}"):
            Detector.load(tmp_path / name)


def test_finite_weights_that_give_no_numbers_are_an_error(saved):
    detector = Detector.load(saved)
    detector.networks[0].blocks[0].norm.running_var.fill_(-1)
    with pytest.raises(InputError, match="not numbers"):
        detector.detect(np.ones(16000, np.float32), 16000)


def test_a_fault_of_the_gpu_is_not_blamed_on_the_file(saved, monkeypatch):
    def fail(*_, **__):
        raise torch.OutOfMemoryError("CUDA out of memory")

    monkeypatch.setattr(type(Detector.load(saved).networks[0]), "to", fail)
    with pytest.raises(torch.OutOfMemoryError):
        Detector.load(saved)


def test_loading_leaves_the_callers_random_numbers_alone(saved):
    state = torch.get_rng_state()
    Detector.load(saved)
    assert torch.equal(torch.get_rng_state(), state)


def test_a_saved_detector_outlives_a_change_of_defaults(tmp_path, monkeypatch):
    detector, sound = random_detector([FINE]), tones(9, EVENTS)
    detector.save(tmp_path / "a.pt")
    with monkeypatch.context() as patch:
        patch.setattr(CrnnArchitecture.model_fields["pooling"], "default", "max")
        CrnnArchitecture.model_rebuild(force=True)
        changed, loaded = random_detector([FINE]), Detector.load(tmp_path / "a.pt", detector.device)
    CrnnArchitecture.model_rebuild(force=True)
    assert loaded.frame_scores(sound, 16000).equals(detector.frame_scores(sound, 16000))
    assert not changed.frame_scores(sound, 16000).equals(detector.frame_scores(sound, 16000))


@settings(max_examples=150)
@given(data=st.data())
def test_a_changed_byte_is_refused_or_changes_nothing(saved, data):
    content, damaged = bytearray(saved.read_bytes()), saved.with_name("damaged.pt")
    content[data.draw(st.integers(-len(content), len(content) - 1))] ^= data.draw(st.integers(1, 255))
    damaged.write_bytes(content)
    try:
        loaded = Detector.load(damaged)
    except InputError:
        return
    torch.testing.assert_close(loaded.networks[0].state_dict(), tone_detector().networks[0].state_dict())


def test_a_foreign_file_is_refused_and_runs_no_code(tmp_path, saved):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    content = torch.load(saved)
    torch.save(content | {"provenance": Trap()}, tmp_path / "code.pt")
    torch.save(content | {"members": []}, tmp_path / "hollow.pt")
    torch.save(content | {"decoder": {"rules": {}}}, tmp_path / "ruleless.pt")
    torch.save(torch.nn.Linear(1, 1).state_dict(), tmp_path / "weights.pt")
    (tmp_path / "half.pt").write_bytes(saved.read_bytes()[:5000])
    (tmp_path / "empty.pt").touch()
    for path in list(tmp_path.iterdir()):
        with pytest.raises(InputError, match=f"{path.name}: is damaged"):
            Detector.load(path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("audio", "rate", "cause"),
    [
        (np.zeros(9), None, "needs its sample_rate"),
        (np.zeros(9), 44.1, "44.1 Hz"),
        (np.zeros(0), 16000, "shape"),
        (np.zeros((2, 2, 9)), 16000, "shape"),
        (np.zeros(9, np.int64), 16000, "int64"),
        (np.full(9, np.nan), 16000, "not finite"),
        ("a.wav", 16000, "its own sample rate"),
        ("missing.wav", None, "missing.wav: no such file"),
    ],
)
def test_unusable_audio_is_refused_with_its_cause(saved, audio, rate, cause):
    with pytest.raises(InputError, match=cause):
        Detector.load(saved).detect(audio, rate)
