"""Small encoders for tests."""

import numpy as np
import onnx
from onnx import numpy_helper, parser


def write_onnx(path, text, weights=None, **metadata):
    """A model from a graph in ONNX's text syntax."""
    model = parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {text}')
    for name, values in (weights or {}).items():
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(values, np.float32), name))
    onnx.helper.set_model_props(model, {key: str(value) for key, value in metadata.items()})
    onnx.save(model, path)
    return path


def write_filterbank_encoder(path, bands=16, window=8000, sample_rate=16000):
    """The log energies of a window in `bands` bands, from 200 Hz upwards in equal ratios."""
    cycles = np.geomspace(200 / sample_rate, 0.45, bands)[:, None] * np.arange(128)
    filters = np.stack([np.cos(2 * np.pi * cycles), np.sin(2 * np.pi * cycles)]) * np.hanning(128) / 32
    text = f"""filterbank (float[batch, {window}] waveform) => (float[batch, {bands}] embedding) {{
        second_axis = Constant<value_ints = [1]>()
        channel = Unsqueeze(waveform, second_axis)
        real = Conv<strides = [64]>(channel, cosines)
        imaginary = Conv<strides = [64]>(channel, sines)
        real_power = Mul(real, real)
        imaginary_power = Mul(imaginary, imaginary)
        power = Sum(real_power, imaginary_power, floor)
        energy = ReduceMean<axes = [2], keepdims = 0>(power)
        embedding = Log(energy)
    }}"""
    weights = {"cosines": filters[0, :, None], "sines": filters[1, :, None], "floor": 1e-6}
    return write_onnx(path, text, weights, sample_rate=sample_rate)
