import json

import numpy as np
import onnx
import onnxruntime
import pytest
from detectors import COARSE, FINE, MIDDLE, UNPOOLED, random_detector, tone_detector
from encoders import write_filterbank_encoder
from recordings import tones
from typer.testing import CliRunner

from mrsed import Detector
from mrsed.cli.main import app
from mrsed.decoding.settings import Fusion
from mrsed.detector.onnx_model import write_onnx
from mrsed.errors import InputError
from mrsed.model.encoders.loading import load_encoder
from mrsed.model.network import build_network
from mrsed.model.settings import Embedded


def exported(detector, folder):
    detector.save(folder / "a.pt")
    result = CliRunner().invoke(app, ["export", f"{folder}/a.pt", "-o", f"{folder}/a.onnx"])
    assert result.exit_code == 0, result.output
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(folder / "a.onnx", options)


@pytest.mark.parametrize(
    ("resolutions", "settings"),
    [
        ([MIDDLE], {"classes": ["only"]}),
        ([MIDDLE.model_copy(update={"remove_offset": True})], {}),
        ([COARSE, FINE, MIDDLE, FINE], {}),
        ([FINE, UNPOOLED], {"fusion": Fusion(mean_of="scores", weights=(1, 3))}),
        (
            [FINE, MIDDLE],
            {
                "fusion": Fusion(weights=(2, 1)),
                "normalise_level": True,
                "pooling": "max",
                "clip_seconds": 1.3,
            },
        ),
    ],
)
def test_onnxruntime_gives_our_scores_at_any_length(tmp_path, capfd, resolutions, settings):
    detector = random_detector(resolutions, **settings)
    session = exported(detector, tmp_path)
    sound = tones(8, [(0.1, 0.2, "low"), (1.5, 3, "high")])
    sound[60000:100000] = 0
    for length in (1, 512, 513, 4800, 31999, 32000, 32512, 33333, 55552, 128000):
        (scores,) = session.run(["scores"], {"waveform": sound[:length]})
        expected = detector.frame_scores(sound[:length], 16000).to_numpy()
        np.testing.assert_allclose(scores, expected, atol=2e-4, strict=True)
    assert expected[:100].std(axis=0).max() > 0.01
    assert capfd.readouterr().err == ""


def test_the_file_is_standard_and_describes_itself(tmp_path):
    metadata = exported(tone_detector(), tmp_path).get_modelmeta().custom_metadata_map
    values = {key: json.loads(value) for key, value in metadata.items()}
    assert values["classes"] == ["low", "high"]
    assert (values["sample_rate"], values["frame_seconds"]) == (16000, 0.032)
    assert values["decoder"]["rules"]["low"] == {"method": "median", "threshold": 0.5, "median_seconds": 0.1}
    assert values["fusion"] == {"mean_of": "logits", "weights": []}
    session = onnxruntime.InferenceSession(tmp_path / "a.onnx")
    ends = [(each.name, each.shape) for each in (*session.get_inputs(), *session.get_outputs())]
    assert ends == [("waveform", ["samples"]), ("scores", ["frames", 2])]
    onnx.checker.check_model(tmp_path / "a.onnx", full_check=True)
    assert [each.domain for each in onnx.load(tmp_path / "a.onnx").opset_import] == [""]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda decibels: decibels.cummax(dim=1).values, "cummax"),
        (lambda decibels: decibels - 30 if decibels.max() > 0 else decibels, "depend on the values"),
    ],
)
def test_a_network_that_cannot_be_traced_is_refused_by_name(tmp_path, change, cause):
    detector = random_detector([FINE])
    detector.networks[0].register_forward_pre_hook(lambda _, given: (change(given[0]), *given[1:]))
    with pytest.raises(InputError, match=f"the network crnn cannot be exported: .*{cause}"):
        write_onnx(detector, tmp_path / "a.onnx")
    assert not list(tmp_path.iterdir())


def test_a_detector_with_an_encoder_is_refused_by_name(tmp_path):
    plain, encoder = tone_detector(), load_encoder(str(write_filterbank_encoder(tmp_path / "bank.onnx")))
    embedded = Embedded(encoder="bank.onnx", width=encoder.width)
    network = build_network(
        plain.networks[0].settings.model_copy(update={"embedded": embedded}), plain.classes
    )
    Detector([network], plain.decoder, device="cpu", encoders={"bank.onnx": encoder}).save(tmp_path / "a.pt")
    result = CliRunner().invoke(app, ["export", f"{tmp_path}/a.pt", "-o", f"{tmp_path}/a.onnx"])
    assert result.exit_code == 1
    assert "pretrained encoder (bank.onnx) cannot be exported" in " ".join(result.stderr.split())
    assert not (tmp_path / "a.onnx").exists()


def test_the_detector_is_not_overwritten(tmp_path):
    tone_detector().save(tmp_path / "a.pt")
    result = CliRunner().invoke(app, ["export", f"{tmp_path}/a.pt", "-o", f"{tmp_path}/./a.pt"])
    assert result.exit_code == 1
    assert "is an input" in result.stderr
