"""Encoders from ONNX files, and what all encoders share."""

import io
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from encoders import write_filterbank_encoder, write_onnx
from hypothesis import given
from hypothesis import strategies as st

from mrsed.errors import InputError
from mrsed.model.encoders.loading import load_encoder, rebuild_encoder
from mrsed.model.encoders.onnx_encoder import OnnxEncoder
from mrsed.model.encoders.source import source_files

RATE = 16000


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


def echo(shape="batch, 100", output="out"):
    """A graph whose embedding is the window itself."""
    return f"g (float[{shape}] x) => (float[?, ?] {output}) {{ {output} = Flatten(x) }}"


def loaded(folder, text, weights=None, **metadata):
    return load_encoder(str(write_onnx(folder / "a.onnx", text, weights, **metadata)))


@pytest.fixture(scope="module")
def filterbank(tmp_path_factory):
    return load_encoder(str(write_filterbank_encoder(tmp_path_factory.mktemp("encoder") / "bank.onnx")))


@pytest.mark.parametrize("shape", ["batch, 100", "1, 100", "batch, 1, 100", "batch, samples"])
def test_each_frame_hears_the_window_centred_on_it(tmp_path, shape):
    encoder = loaded(tmp_path, echo(shape), sample_rate=1000, window_samples=100)
    assert (encoder.width, encoder.frame_seconds) == (100, 0.05)

    @given(st.integers(1, 9), st.integers(2, 120))
    def check(frames, half_span):
        clip = noise(2 * half_span * frames)
        padded = np.pad(0.05 * (clip - clip.mean()) / clip.std(), 50)
        expected = [padded[centre : centre + 100] for centre in range(half_span, len(clip), 2 * half_span)]
        np.testing.assert_allclose(encoder.embed(clip[None], 1000, frames)[0], expected, atol=1e-6)

    check()


@pytest.mark.parametrize("rate", [8000, 16000, 44100])
def test_a_tone_is_in_its_own_band_and_frame_at_any_rate(filterbank, rate):
    seconds = np.arange(4 * rate) / rate
    hertz = np.geomspace(200, 7200, 16)[9]
    clip = np.sin(2 * np.pi * hertz * seconds) * (abs(seconds - 2.75) < 0.2) + 1e-3 * noise(4 * rate)
    (embeddings,) = filterbank.embed(clip[None].astype(np.float32), rate, 8)
    assert embeddings.dtype == np.float32
    assert np.unravel_index(embeddings.argmax(), (8, 16)) == (5, 9)


@pytest.mark.parametrize(("gain", "offset"), [(1e-30, 0), (1e-4, 0), (1e30, 0), (0.1, 0.5)])
def test_level_and_offset_do_not_matter(filterbank, gain, offset):
    clips = noise(1, RATE)
    changed = filterbank.embed(clips * gain + offset, RATE, 4)
    np.testing.assert_allclose(changed, filterbank.embed(clips, RATE, 4), atol=1e-3)


def test_neither_other_clips_nor_threads_matter(tmp_path):
    text = """g (float[batch, 100] x) => (float[batch, 100] out) {
        loudest_in_batch = ReduceMax(x)
        out = Div(x, loudest_in_batch)
    }"""
    encoder, clips = loaded(tmp_path, text, sample_rate=1000), noise(6, 1000)
    with ThreadPoolExecutor(3) as pool:
        alone = list(pool.map(lambda clip: encoder.embed(clip[None], 1000, 5)[0], clips))
    threads = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        np.testing.assert_array_equal(encoder.embed(clips, 1000, 5), alone)
    finally:
        torch.set_num_threads(threads)
    assert not encoder.silence.any()  # where the model gives 0 / 0


@pytest.mark.parametrize("padding", [0, 0.01])
def test_padding_and_silence_cost_nothing_and_change_nothing(filterbank, monkeypatch, padding):
    short = noise(1, RATE)
    expected = filterbank.embed(short, RATE, 2)
    clips = np.full((2, 10 * RATE), padding, np.float32)
    clips[0, :RATE] = short
    windows, run = [], OnnxEncoder._run
    monkeypatch.setattr(OnnxEncoder, "_run", lambda self, batch: windows.extend(batch) or run(self, batch))
    embeddings = filterbank.embed(clips, RATE, 20)
    assert len(windows) == 2
    np.testing.assert_allclose(embeddings[:1, :2], expected, atol=1e-5)
    np.testing.assert_allclose(embeddings[0, 2:], np.log(1e-6), rtol=1e-5)
    np.testing.assert_allclose(embeddings[1], np.log(1e-6), rtol=1e-5)
    assert filterbank.embed(clips[:0], RATE, 20).shape == (0, 20, 16)


def classifier(window, inner, outputs):
    """A graph with the given name for its embedding, which is followed by a large classifier."""
    listed = ", ".join(f'float[batch, ?] "{name}"' for name in outputs)
    return f"""g (float[batch, {window}] inputs) => ({listed}) {{
        peak = ReduceMax<axes = [1]>(inputs)
        "{inner}" = MatMul(peak, spread)
        label = MatMul("{inner}", classes)
        spectrogram = Abs(inputs)
    }}"""


@pytest.mark.parametrize(
    ("window", "inner", "outputs", "width", "rate"),
    [
        pytest.param(160000, "embedding", ["embedding", "spectrogram", "label"], 1536, 32000, id="Perch 2"),
        pytest.param(
            144000, "model/GLOBAL_AVG_POOL/Mean_reduced_0", ["label"], 1024, 48000, id="BirdNET 2.4"
        ),
        pytest.param(160000, "embeddings", ["label", "embeddings"], 1280, 32000, id="BirdNET 3"),
    ],
)
def test_published_models_are_known_and_lose_their_classifiers(tmp_path, window, inner, outputs, width, rate):
    weights = {"spread": noise(1, width), "classes": noise(width, 50)}
    encoder = loaded(tmp_path, classifier(window, inner, outputs), weights)
    assert (encoder.width, encoder.sample_rate) == (width, rate)
    assert encoder.embed(noise(1, 10 * RATE), RATE, 4).all()
    assert len(encoder.describe()["model"]) < 4 * width + 500


def test_metadata_can_name_the_embedding_and_overrules_a_known_rate(tmp_path):
    weights = {"spread": noise(1, 1536), "classes": noise(1536, 2)}
    text = classifier(160000, "hidden", ["label", "spectrogram"])
    encoder = loaded(tmp_path, text, weights, embedding="hidden", sample_rate=RATE)
    assert (encoder.width, encoder.frame_seconds) == (1536, 5)


def test_what_only_a_branch_reads_is_kept(tmp_path):
    text = """g (float[batch, 100] x) => (float[batch, 100] out) {
        negated = Neg(x)
        always = Constant<value = bool {1}>()
        out = If(always) <
            then_branch = yes () => (float[?, ?] a) { a = Add(negated, three) },
            else_branch = no () => (float[?, ?] b) { b = Identity(x) }
        >
    }"""
    assert (loaded(tmp_path, text, {"three": 3}, sample_rate=RATE).silence == 3).all()


@pytest.mark.parametrize(
    ("text", "metadata", "message"),
    [
        (echo(), {}, "does not state its sample_rate"),
        (echo("batch, 160000"), {}, "does not state its sample_rate"),
        (echo(), {"sample_rate": "16 kHz"}, "its sample_rate is 16 kHz, not a whole number"),
        (echo(), {"sample_rate": 0}, "its sample_rate is 0"),
        (echo("batch, samples"), {"sample_rate": RATE}, "does not state its window_samples"),
        (echo("batch, 9000000000"), {}, "its window_samples is 9000000000"),
        (echo("batch, 96, 64"), {}, r"takes x tensor\(float\) \['batch', 96, 64\]"),
        (echo("8, 100"), {}, "takes only batches of 8"),
        (echo(), {"embedding": "missing"}, "no such tensor"),
        ("g (float[n, 99] x) => (float[n, 99] a, float[n, 99] b) {a = Abs(x) b = Neg(x)}", {}, r"\(a, b\)"),
        ("g (float[n, 99] x) => (float[99, n] a) {a = Transpose(x)}", {}, r"gives the shape \(99, 1\)"),
        ("g (float[n, 99] x) => (float[n, 99] a) {a = org.lab.Mel(x)}", {}, "custom operators.*org.lab.Mel"),
        ("g (float[n, 99] x) => (float[n, 99] a) {a = Unheard(x)}", {}, "onnxruntime can run.*Unheard"),
    ],
)
def test_an_unusable_model_is_refused_with_the_cause(tmp_path, capfd, text, metadata, message):
    with pytest.raises(InputError, match=f"a.onnx: .*{message}"):
        loaded(tmp_path, text, **metadata)
    assert capfd.readouterr().err == ""


def test_embeddings_that_are_not_finite_are_refused(tmp_path):
    encoder = loaded(tmp_path, echo().replace("Flatten", "Sqrt"), sample_rate=RATE)
    with pytest.raises(InputError, match=r"a\.onnx: .*not finite"):
        encoder.embed(noise(1, 400), RATE, 2)


@pytest.mark.parametrize("in_nodes", [False, True])
def test_external_data_is_refused_by_name(tmp_path, monkeypatch, in_nodes):
    monkeypatch.chdir(tmp_path)
    model = onnx.load(write_filterbank_encoder("a.onnx"))
    if in_nodes:
        for each in model.graph.initializer:
            model.graph.node.insert(0, onnx.helper.make_node("Constant", [], [each.name], value=each))
        del model.graph.initializer[:]
    onnx.save(model, "a.onnx", save_as_external_data=True, location="weights.bin", convert_attribute=True)
    with pytest.raises(InputError, match=r"a\.onnx: keeps weights as external data, in weights\.bin"):
        load_encoder("a.onnx")


def test_a_description_holds_the_whole_encoder(tmp_path):
    path = write_filterbank_encoder(tmp_path / "a.onnx")
    encoder, file, clips = load_encoder(str(path)), io.BytesIO(), noise(2, RATE)
    path.unlink()
    torch.save(encoder.describe(), file)
    description = torch.load(io.BytesIO(file.getvalue()), weights_only=True)
    for copy in (rebuild_encoder(description, "a.pt"), pickle.loads(pickle.dumps(encoder))):
        np.testing.assert_array_equal(copy.embed(clips, RATE, 3), encoder.embed(clips, RATE, 3))


def test_a_damaged_description_is_refused(filterbank):
    whole = filterbank.describe()
    cut = [whole | {"model": whole["model"][:length]} for length in (0, 1, 500, 9000, -1)]
    for description in [None, {}, {"kind": "onnx"}, whole | {"model": "text"}, whole | {"kind": "os"}, *cut]:
        with pytest.raises(InputError, match=r"^a\.pt: "):
            rebuild_encoder(description, "a.pt")


def test_a_source_is_known_by_its_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "models/mine").mkdir(parents=True)
    needed = ["config.json", "preprocessor_config.json", "model.safetensors"]
    for name in [*needed, "README.md", "a.ONNX"]:
        (tmp_path / "models/mine" / name).touch()
    assert [path.name for path in source_files("models/mine")] == needed
    assert [path.name for path in source_files("models/mine/a.ONNX")] == ["a.ONNX"]
    assert source_files("MIT/ast-finetuned-audioset-10-10-0.4593") == []
    for source, message in {
        "modles/a.onnx": "no such ONNX file",
        "models/mien": "no such file or folder",
        "./mine": "no such file or folder",
        "whisper": "no such file or folder",
        "": "no such file or folder",
        "models": "has no config.json",
        "birds/a.tflite": "is an .onnx file, or",
        "models/mine/README.md": "is an .onnx file, or",
    }.items():
        with pytest.raises(InputError, match=f"^{source}: .*{message}"):
            source_files(source)


def test_planning_imports_no_runtime_and_loading_writes_nothing(tmp_path):
    path, home = write_filterbank_encoder(tmp_path / "a.onnx"), tmp_path / "home"
    home.mkdir()
    script = f"""
import os, sys
from mrsed.model.encoders.source import source_files
source_files("openai/whisper-tiny")
assert not {{"torch", "numpy", "onnxruntime", "transformers"}} & set(sys.modules)

class Guard:
    def find_spec(self, name, *_):
        assert name != "onnxruntime" or os.environ["ORT_DISABLE_TELEMETRY"] == "1"

sys.meta_path.insert(0, Guard())
del os.environ["ORT_DISABLE_TELEMETRY"]
from mrsed.model.encoders.loading import load_encoder
load_encoder({str(path)!r})
assert "transformers" not in sys.modules
"""
    environment = os.environ | {"HOME": str(home), "XDG_CACHE_HOME": str(home)}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
    assert not list(home.iterdir())


def test_yamnet_gives_what_onnxruntime_gives_for_the_whole_file(test_data):
    path, clip = (
        test_data / "encoders/yamnet.onnx",
        noise(3 * 15600) * np.linspace(0, 1, 3 * 15600, dtype="f"),
    )
    encoder = load_encoder(str(path))
    windows = (0.05 * (clip - clip.mean()) / clip.std()).reshape(3, -1)
    (expected,) = onnxruntime.InferenceSession(path).run(["embedding"], {"waveform": windows})
    assert (encoder.width, encoder.frame_seconds) == (1536, 0.4875)
    np.testing.assert_allclose(encoder.embed(clip[None], RATE, 3)[0], expected, atol=1e-4)
