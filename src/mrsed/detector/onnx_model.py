"""A detector as ONNX, from a waveform of any length to the fused frame scores."""

import io
import json
import warnings
from importlib.metadata import version
from pathlib import Path
from typing import Any

import onnx
import torch
from onnx import helper, inliner, parser
from torch import Tensor, nn

from mrsed.core.files import atomic
from mrsed.detector import onnx_steps
from mrsed.detector.detector import Detector
from mrsed.detector.onnx_steps import DOMAIN, OPSET
from mrsed.features.levels import LEVELS_PER_DB
from mrsed.features.mel import MelSpectrogram, decibels
from mrsed.model.network import CRNN


class _Spectrum(torch.autograd.Function):
    """(1, samples, 1) to (1, frames, bins, 2). The STFT that PyTorch exports has an axis too few."""

    @staticmethod
    def forward(_: object, signal: Tensor, window: Tensor, hop: int) -> Tensor:
        return torch.view_as_real(torch.fft.rfft(signal[..., 0].unfold(1, len(window), hop) * window))

    @staticmethod
    def symbolic(graph: Any, signal: Any, window: Any, hop: int) -> Any:
        return graph.op("STFT", signal, graph.op("Constant", value_t=torch.tensor(hop)), window)


class _Clip(nn.Module):
    """One window's samples to its scores, with `MelSpectrogram` in operators that ONNX has."""

    def __init__(self, network: CRNN) -> None:
        super().__init__()
        self.network, self.mel = network, MelSpectrogram(network.front_end)
        spare = self.mel.front_end.fft - self.mel.front_end.window
        self.window = nn.functional.pad(self.mel.window, (spare // 2, spare - spare // 2))

    def forward(self, samples: Tensor) -> Tensor:
        fft, hop = self.mel.front_end.fft, self.mel.front_end.hop
        padded = nn.functional.pad(samples[None], (fft // 2, fft - fft // 2), mode="reflect")
        spectrum = _Spectrum.apply(padded[..., None], self.window, hop)
        magnitudes = spectrum.square().sum(dim=3).sqrt() @ self.mel.filters
        return self.network.score((decibels(magnitudes) * LEVELS_PER_DB).round() / LEVELS_PER_DB)[0]


def _traced(network: CRNN, name: str) -> onnx.FunctionProto:
    clip, silence = _Clip(network).eval(), torch.zeros(network.front_end.clip_samples)
    file = io.BytesIO()
    # The tracing exporter is deprecated, but is twenty times quicker than its successor.
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        torch.onnx.export(clip, (silence,), file, dynamo=False, opset_version=OPSET)  # type: ignore[arg-type]
    model = onnx.load_from_string(file.getvalue())
    graph = model.graph
    weights = [helper.make_node("Constant", [], [each.name], value=each) for each in graph.initializer]
    ends = [graph.input[0].name], [graph.output[0].name]
    return helper.make_function(DOMAIN, name, *ends, [*weights, *graph.node], model.opset_import)


def write_onnx(detector: Detector, path: Path) -> None:
    """From a detector on the CPU."""
    model = parser.parse_model(onnx_steps.fusion(len(detector.networks), len(detector.classes)))
    model.functions.extend(map(parser.parse_function, onnx_steps.SHARED))
    finest_step = min(network.front_end.samples_per_score for network in detector.networks)
    for number, network in enumerate(detector.networks):
        member = onnx_steps.member(number, network.front_end, finest_step)
        model.functions.extend([_traced(network, f"Clip{number}"), parser.parse_function(member)])

    # With no functions left, the file needs only the standard operators.
    model = helper.make_model(
        inliner.inline_local_functions(model).graph,
        ir_version=model.ir_version,
        opset_imports=[helper.make_opsetid("", OPSET)],
        producer_name="mrsed",
        producer_version=version("mrsed"),
    )
    metadata = {
        "classes": detector.classes,
        "sample_rate": detector.sample_rate,
        "frame_seconds": detector.frame_seconds,
        "decoder": detector.decoder.model_dump(mode="json"),
        "provenance": detector.provenance,
    }
    helper.set_model_props(model, {key: json.dumps(value) for key, value in metadata.items()})
    onnx.checker.check_model(model, full_check=True)
    with atomic(path) as partial:
        partial.write_bytes(model.SerializeToString())
