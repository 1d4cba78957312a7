"""Whisper and AST, against transformers' own forward passes. Only whisper-tiny is downloaded."""

import io
import json
import pickle
import shutil
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from mrsed.errors import InputError
from mrsed.model.encoders import hub_files
from mrsed.model.encoders.loading import load_encoder, rebuild_encoder
from mrsed.model.encoders.source import source_files

RATE, TINY = 16000, "openai/whisper-tiny"
pytestmark = pytest.mark.filterwarnings("ignore:At least one mel filter")


def sound(seconds):
    """Noise that swells, at the level that encoders hear."""
    samples = np.random.default_rng(0).normal(size=round(seconds * RATE))
    samples *= np.linspace(0.05, 1, len(samples))
    return (0.05 * (samples - samples.mean()) / samples.std()).astype(np.float32)


@pytest.fixture
def offline(monkeypatch):
    def refuse(*arguments, **_):
        pytest.fail(f"the network was asked for {arguments}")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)


@pytest.fixture(scope="module")
def whisper_folder(tmp_path_factory):
    """Random weights in several files. It hears 2 s at once."""
    folder = tmp_path_factory.mktemp("whisper")
    torch.manual_seed(0)
    sizes = {"layers": 2, "attention_heads": 2, "ffn_dim": 16}
    sizes = {f"{part}_{key}": size for key, size in sizes.items() for part in ("encoder", "decoder")}
    config = transformers.WhisperConfig(d_model=8, max_source_positions=100, init_std=0.3, **sizes)
    transformers.WhisperModel(config).half().save_pretrained(folder, max_shard_size="20KB")
    transformers.WhisperFeatureExtractor().save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def ast_folder(tmp_path_factory):
    """Random weights, with the spectrogram and patches of the model that was trained on AudioSet."""
    folder = tmp_path_factory.mktemp("ast")
    torch.manual_seed(0)
    config = transformers.ASTConfig(
        hidden_size=8, num_hidden_layers=2, num_attention_heads=2, intermediate_size=16
    )
    transformers.ASTForAudioClassification(config).save_pretrained(folder)
    transformers.ASTFeatureExtractor(mean=-3, std=2).save_pretrained(folder)
    return folder


@pytest.fixture(params=["whisper_folder", "ast_folder"])
def folder(request, tmp_path, offline):
    return shutil.copytree(request.getfixturevalue(request.param), tmp_path / "model")


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@torch.no_grad()
def test_whisper_tiny_gives_what_transformers_gives_without_padding():
    encoder, clip = load_encoder(TINY), sound(4)
    model = transformers.WhisperModel.from_pretrained(TINY).encoder
    model.config.max_source_positions = 200
    model.embed_positions = torch.nn.Embedding.from_pretrained(model.embed_positions.weight[:200])
    extractor = transformers.WhisperFeatureExtractor.from_pretrained(TINY)
    features = extractor(clip, sampling_rate=RATE, max_length=len(clip), return_tensors="pt").input_features
    output = model(features, output_hidden_states=True)
    middle = torch.nn.functional.layer_norm(output.hidden_states[2], [384])
    own = torch.cat([middle, output.last_hidden_state], dim=2)[0].numpy()
    # Whisper's frames are centred on multiples of 20 ms, so each 20 ms holds halves of two of them.
    expected = ((own + own[[*range(1, 200), 199]]) / 2).reshape(25, 8, 768).mean(axis=1)
    embeddings = encoder.embed(np.pad(clip, (0, len(clip)))[None], RATE, 50)[0]
    np.testing.assert_allclose(embeddings[:25], expected, atol=1e-4)
    np.testing.assert_allclose(embeddings[25:], np.tile(encoder.silence, (25, 1)), atol=1e-5)
    weights = sum(each.numel() for each in encoder.describe()["weights"].values())
    assert (encoder.width, weights) == (768, 8_208_384)


@torch.no_grad()
def test_ast_gives_the_patches_of_transformers_averaged_over_frequency(ast_folder, offline):
    clip = sound(10)
    extractor = transformers.ASTFeatureExtractor.from_pretrained(ast_folder)
    features = extractor(clip, sampling_rate=RATE, return_tensors="pt").input_values
    patches = transformers.ASTModel.from_pretrained(ast_folder)(features).last_hidden_state[0, 2:]
    own = np.mean([patches[101 * band : 101 * (band + 1)].numpy() for band in range(12)], axis=0)
    # Each sample takes the nearest patch. The first covers 16 frames of 25 ms, which are 10 ms apart.
    nearest = np.rint((np.arange(len(clip)) + 0.5 - (15 * 160 + 400) / 2) / 1600).clip(0, 99).astype(int)
    expected = own[nearest].astype(float).reshape(64, -1, 8).mean(axis=1)
    embeddings = load_encoder(str(ast_folder)).embed(clip[None], RATE, 64)[0]
    np.testing.assert_allclose(embeddings, expected, atol=1e-4)
    assert expected.std(axis=0).max() > 0.1


def test_ast_is_stored_under_its_published_names(ast_folder, offline):
    """Releases of transformers rename its layers, and all of them must read a stored detector."""
    assert (
        "encoder.layer.0.attention.attention.query.weight"
        in load_encoder(str(ast_folder)).describe()["weights"]
    )


def test_a_clip_longer_than_the_model_hears_is_taken_in_pieces(whisper_folder, offline):
    encoder, piece = load_encoder(str(whisper_folder)), sound(2)
    expected = np.tile(encoder.embed(piece[None], RATE, 4), (1, 3, 1))
    np.testing.assert_allclose(encoder.embed(np.tile(piece, 3)[None], RATE, 12), expected, atol=1e-4)


def test_level_other_clips_and_threads_do_not_matter(folder):
    encoder, clips = load_encoder(str(folder)), np.tile(sound(1), (4, 1))
    clips[1, 3:], clips[2], clips[3, :5000] = 0, 0, 0
    together = encoder.embed(clips, 22050, 5)
    with ThreadPoolExecutor(4) as pool:
        alone = list(pool.map(lambda clip: encoder.embed(clip[None], 22050, 5)[0], clips))
    np.testing.assert_allclose(together, alone, atol=1e-5)
    np.testing.assert_array_equal(together, encoder.embed(clips, 22050, 5))
    np.testing.assert_array_equal(together, encoder.embed(clips / 1024, 22050, 5))
    assert (together[2] == encoder.silence).all()


def test_a_description_holds_the_whole_encoder(folder, capfd):
    capfd.readouterr()
    draws = torch.get_rng_state()
    encoder, file, clips = load_encoder(str(folder)), io.BytesIO(), sound(1)[None]
    shutil.rmtree(folder)
    expected = encoder.embed(clips, RATE, 3)
    torch.save(encoder.describe(), file)
    description = torch.load(io.BytesIO(file.getvalue()), weights_only=True)
    for copy in (rebuild_encoder(description, "a.pt"), pickle.loads(pickle.dumps(encoder))):
        np.testing.assert_array_equal(copy.to("cpu").embed(clips, RATE, 3), expected)
    assert not any("decoder" in name or "classifier" in name for name in description["weights"])
    assert torch.equal(draws, torch.get_rng_state())
    assert capfd.readouterr() == ("", "")


def test_a_damaged_description_is_refused(folder):
    whole = load_encoder(str(folder)).describe()
    (name, first), *rest = whole["weights"].items()
    for part, damaged in [
        ("weights", dict(rest)),
        ("weights", dict(rest) | {"other": first}),
        ("weights", dict(rest) | {name: first.flatten()[None, None, None]}),
        ("weights", dict(rest) | {name: first * torch.nan}),
        ("weights", None),
        ("config", {}),
        ("config", whole["config"] | {"model_type": "os.path"}),
        ("config", whole["config"] | {"encoder_layers": 10**9, "num_hidden_layers": 10**9}),
        ("config", whole["config"] | {"d_model": 10**6, "hidden_size": 10**6}),
        ("extractor", whole["extractor"] | {"feature_size": 64, "num_mel_bins": 64}),
        ("extractor", whole["extractor"] | {"sampling_rate": 10**9}),
        ("extractor", whole["extractor"] | {"hop_length": 1, "max_length": 10**9}),
    ]:
        with pytest.raises(InputError, match=r"^a\.pt: "):
            rebuild_encoder(whole | {part: damaged}, "a.pt")


def test_a_folder_cannot_have_code_run(folder):
    (folder / "mine.py").write_text(f"open({str(folder / 'ran')!r}, 'w')")
    expected = load_encoder(str(folder)).embed(sound(1)[None], RATE, 2)
    keys = ("attn_implementation", "_attn_implementation", "_attn_implementation_internal")
    edit(folder / "config.json", **dict.fromkeys(keys, "no such attention"))
    edit(folder / "preprocessor_config.json", auto_map={"AutoFeatureExtractor": "mine.Mine"}, dither=1)
    np.testing.assert_array_equal(load_encoder(str(folder)).embed(sound(1)[None], RATE, 2), expected)
    edit(folder / "config.json", auto_map={"AutoModel": "mine.Mine"})
    with pytest.raises(InputError, match="model: asks to run code of its own"):
        load_encoder(str(folder))
    assert not (folder / "ran").exists()


def test_a_faulty_folder_is_refused_with_the_cause(ast_folder, tmp_path, offline):
    folder = shutil.copytree(ast_folder, tmp_path / "model")

    def refusal():
        with pytest.raises(InputError) as error:
            load_encoder(str(folder))
        return str(error.value).removeprefix(f"{folder}: ")

    weights = load_file(ast_folder / "model.safetensors")
    save_file(dict(list(weights.items())[1:]), folder / "model.safetensors")
    assert "do not make a model: it needs" in refusal()
    (folder / "model.safetensors").write_text("version 1 of a pointer to a large file")
    assert refusal().startswith("cannot read its model.safetensors")
    edit(folder / "config.json", model_type="bert")
    assert refusal().startswith("its model_type is bert, and mrsed knows whisper and audio-spec")
    (folder / "config.json").write_text("{")
    assert refusal().startswith("cannot read its config.json")
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    assert refusal().startswith("has no model.safetensors")


def test_a_name_that_cannot_be_downloaded_is_refused(monkeypatch, offline):
    def download(*_, **__):
        raise OSError("404 Not Found\nRequest 1")

    monkeypatch.setattr(hub_files, "snapshot_download", download)
    with pytest.raises(InputError, match=r"^lab/model: .*cannot be downloaded.*: 404 Not Found$"):
        load_encoder("lab/model")


def test_without_transformers_the_message_says_what_to_install(whisper_folder, monkeypatch, offline):
    description = load_encoder(str(whisper_folder)).describe()
    monkeypatch.setitem(sys.modules, "transformers", None)
    for attempt in (lambda: source_files(TINY), lambda: rebuild_encoder(description, "a.pt")):
        with pytest.raises(InputError, match="pip install transformers"):
            attempt()
