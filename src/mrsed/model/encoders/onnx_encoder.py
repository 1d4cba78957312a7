"""An encoder from an ONNX model that turns a window of audio into one embedding."""

import math
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import numpy.typing as npt
import onnx
import torch
from numpy.lib.stride_tricks import sliding_window_view

from mrsed.errors import InputError
from mrsed.model.encoders.encoder import RMS, Encoder, Floats, refusing
from mrsed.model.encoders.onnx_graph import check_self_contained, embedding_name, prune

# The published files do not state their rates. These are known by their window and the embedding's width.
_KNOWN_RATES = {
    (144_000, 1024): 48_000,  # BirdNET 2.4
    (160_000, 1280): 32_000,  # BirdNET 3.0
    (160_000, 1536): 32_000,  # Perch 2
}
_LIMITS = {"sample_rate": range(1_000, 1_000_001), "window_samples": range(16, 4_000_001)}
_BATCH_SAMPLES = 2**17  # larger batches fall out of the cache, and are slower
_SILENT = 1e-5 * RMS  # resampling leaves a ripple on a constant


def _session(model: bytes) -> Any:
    # Without this, onnxruntime stores an identifier and reports its use over the network.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # the threads share out whole clips instead
    options.log_severity_level = 4  # its errors are raised as well
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"], enable_fallback=False)


class OnnxEncoder(Encoder):
    """Each frame is the embedding of a window centred on it. It runs on the CPU."""

    def __init__(self, content: bytes, source: str) -> None:
        self.source = source
        with refusing(source, "is damaged, or is not an ONNX model that onnxruntime can run"):
            model = onnx.load_from_string(content)
            if not model.graph.node:
                raise ValueError("it has no operations")
            check_self_contained(model, source)
            metadata = {each.key: each.value for each in model.metadata_props}
            prune(model.graph, embedding_name(model.graph, metadata.get("embedding"), source))
            self._model = model.SerializeToString()
            self._session = _session(self._model)
        self._read_input(metadata)
        with refusing(source, f"cannot embed a window of {self.window} samples"):
            silence = self._run(np.zeros((1, self.window), np.float32))[0]
        # A model that divides by the window's level has no embedding of silence.
        self.silence = np.where(np.isfinite(silence), silence, 0).astype(np.float32)
        known_rate = _KNOWN_RATES.get((self.window, self.width))
        self.sample_rate = self._number("sample_rate", metadata.get("sample_rate", known_rate))
        self.frame_seconds = self.window / self.sample_rate / 2

    def _number(self, key: str, value: str | int | None) -> int:
        if value is None:
            raise InputError(
                f"{self.source}: does not state its {key}; add it to the file's metadata, "
                "as docs/encoders.md shows"
            )
        limits = _LIMITS[key]
        if not str(value).isdecimal() or len(str(value)) > 9 or int(value) not in limits:
            raise InputError(
                f"{self.source}: its {key} is {value}, not a whole number from {limits[0]} to {limits[-1]}"
            )
        return int(value)

    def _read_input(self, metadata: dict[str, str]) -> None:
        inputs = self._session.get_inputs()
        sizes = [size if isinstance(size, int) else None for each in inputs for size in each.shape]
        if (
            [each.type for each in inputs] != ["tensor(float)"]
            or len(sizes) < 2
            or sizes[1:-1] not in ([], [1])
        ):
            taken = ", ".join(f"{each.name} {each.type} {each.shape}" for each in inputs) or "nothing"
            raise InputError(f"{self.source}: takes {taken}, but an encoder takes float32 (batch, samples)")
        if sizes[0] not in (None, 1):
            raise InputError(
                f"{self.source}: takes only batches of {sizes[0]}; export it for any size, or for 1"
            )
        self.window = self._number("window_samples", sizes[-1] or metadata.get("window_samples"))
        self._batch = sizes[0] or max(1, _BATCH_SAMPLES // self.window)
        self._input, self._shape = inputs[0].name, [-1, *inputs[0].shape[1:-1], self.window]

    def _run(self, windows: Floats) -> Floats:
        (embeddings,) = self._session.run(None, {self._input: windows.reshape(self._shape)})
        if embeddings.ndim != 2 or len(embeddings) != len(windows) or not embeddings.size:
            raise InputError(
                f"{self.source}: gives the shape {embeddings.shape} for a batch of {len(windows)}, "
                "but an encoder gives (batch, width)"
            )
        return embeddings

    def _embed_sound(self, sound: Floats, edges: npt.NDArray[np.float64]) -> Floats:
        centres = np.rint((edges[:-1] + edges[1:]) / 2).astype(int)
        padded = np.pad(sound, (self.window // 2, max(0, centres[-1] - len(sound)) + self.window))
        windows = sliding_window_view(padded, self.window)
        heard = [frame for frame, centre in enumerate(centres) if np.ptp(windows[centre]) > _SILENT]
        embeddings = np.tile(self.silence, (len(centres), 1))
        for batch in np.array_split(heard, math.ceil(len(heard) / self._batch)) if heard else ():
            with refusing(self.source, f"cannot embed a batch of {len(batch)} windows"):
                embeddings[batch] = self._run(windows[centres[batch]])
        return embeddings

    def _for_each(self, job: Callable[[int], None], clips: Iterable[int]) -> None:
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            list(pool.map(job, clips))

    def describe(self) -> dict[str, Any]:
        return {"kind": "onnx", "model": torch.frombuffer(bytearray(self._model), dtype=torch.uint8)}

    def __reduce__(self) -> tuple[Any, ...]:
        """A session cannot be pickled, and detectors are sent to other processes."""
        return OnnxEncoder, (self._model, self.source)
