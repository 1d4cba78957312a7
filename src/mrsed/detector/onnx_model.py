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
from mrsed.detector.detector import Detector
from mrsed.detector.onnx_steps import DOMAIN, OPSET, FusedScores, window_loop
from mrsed.errors import InputError, some
from mrsed.features.levels import LEVELS_PER_DB
from mrsed.features.mel import MelSpectrogram, decibels, float32_by_default, without_offset
from mrsed.model.network import Network


class _Spectrum(torch.autograd.Function):
    """(1, samples, 1) to (1, frames, bins, 2). The STFT that PyTorch exports has an axis too few."""

    @staticmethod
    def forward(_: object, signal: Tensor, window: Tensor, hop: int) -> Tensor:
        return torch.view_as_real(torch.fft.rfft(signal[..., 0].unfold(1, len(window), hop) * window))

    @staticmethod
    def symbolic(graph: Any, signal: Any, window: Any, hop: int) -> Any:
        return graph.op("STFT", signal, graph.op("Constant", value_t=torch.tensor(hop)), window)


class _Score(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, decibels: Tensor) -> Tensor:
        return self.network.score(decibels)


class _Clip(_Score):
    """One window's samples to its scores, with `MelSpectrogram` in operators that ONNX has."""

    def __init__(self, network: Network) -> None:
        super().__init__(network)
        self.mel = MelSpectrogram(network.front_end)
        spare = self.mel.front_end.fft - self.mel.front_end.window
        self.window = nn.functional.pad(self.mel.window, (spare // 2, spare - spare // 2))

    def decibels(self, samples: Tensor) -> Tensor:
        fft, hop = self.mel.front_end.fft, self.mel.front_end.hop
        if self.mel.front_end.remove_offset:
            samples = without_offset(samples, self.mel.front_end.window)
        padded = nn.functional.pad(samples[None], (fft // 2, fft - fft // 2), mode="reflect")
        spectrum = _Spectrum.apply(padded[..., None], self.window, hop)
        magnitudes = spectrum.square().sum(dim=3).sqrt() @ self.mel.filters
        return (decibels(magnitudes) * LEVELS_PER_DB).round() / LEVELS_PER_DB

    def forward(self, samples: Tensor) -> Tensor:
        return self.network.score(self.decibels(samples))[0]


def _exported(module: nn.Module, example: Tensor, **options: Any) -> onnx.ModelProto:
    file = io.BytesIO()
    # The tracing exporter is deprecated, but is twenty times quicker than its successor.
    torch.onnx.export(module, (example,), file, dynamo=False, opset_version=OPSET, **options)  # type: ignore[arg-type]
    return onnx.load_from_string(file.getvalue())


def _clip_function(network: Network, name: str) -> onnx.FunctionProto:
    clip, samples = _Clip(network).eval(), network.front_end.clip_samples
    refusal = f"the network {network.settings.kind} cannot be exported"
    silence, noise = torch.zeros(samples), torch.randn(samples, generator=torch.Generator().manual_seed(0))
    try:
        model = _exported(clip, silence)
        heard, silent = clip.decibels(noise), clip.decibels(silence)
        replayed = torch.jit.trace(_Score(network), silent, check_trace=False)(heard)
    except Exception as error:  # the network may be anybody's code
        raise InputError(f"{refusal}: {str(error).strip().partition(chr(10))[0]}") from error
    # A trace keeps only the branches that it took.
    if not torch.allclose(replayed, network.score(heard), atol=1e-4):
        raise InputError(f"{refusal}: the operations that it runs depend on the values of its input")
    graph = model.graph
    weights = [helper.make_node("Constant", [], [each.name], value=each) for each in graph.initializer]
    ends = [graph.input[0].name], [graph.output[0].name]
    return helper.make_function(DOMAIN, name, *ends, [*weights, *graph.node], model.opset_import)


def write_onnx(detector: Detector, path: Path) -> None:
    """From a detector on the CPU."""
    if detector.encoders:
        names = some(name.partition("+")[0] for name in detector.encoders)  # without the workflow's digest
        raise InputError(
            f"a detector with a pretrained encoder ({names}) cannot be exported; train one without an encoder"
        )
    with torch.no_grad(), float32_by_default(), warnings.catch_warnings(action="ignore"):
        model = _exported(
            FusedScores(detector.networks, detector.fusion),
            torch.zeros(1),
            input_names=["waveform"],
            output_names=["scores"],
            dynamic_axes={"waveform": {0: "samples"}, "scores": {0: "frames"}},
            custom_opsets={DOMAIN: 1},
        )
        for number, network in enumerate(detector.networks):
            loop = parser.parse_function(window_loop(number, network.front_end.clip_samples))
            model.functions.extend([_clip_function(network, f"Clip{number}"), loop])
    model.graph.output[0].type.tensor_type.shape.dim[1].dim_value = len(detector.classes)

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
        "fusion": detector.fusion.model_dump(mode="json"),
        "decoder": detector.decoder.model_dump(mode="json"),
        "provenance": detector.provenance,
    }
    helper.set_model_props(model, {key: json.dumps(value) for key, value in metadata.items()})
    onnx.checker.check_model(model, full_check=True)
    with atomic(path) as partial:
        partial.write_bytes(model.SerializeToString())
