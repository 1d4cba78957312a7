"""Makes an encoder from its source, or from the description that a model file holds.

Each runtime is imported only when it is needed: transformers is optional, and takes seconds to import.
"""

from pathlib import Path
from typing import Any

from mrsed.errors import InputError
from mrsed.model.encoders.encoder import Encoder, refusing
from mrsed.model.encoders.source import is_onnx, require_transformers, source_files


def load_encoder(source: str) -> Encoder:
    """From an .onnx file, or the folder or name of a Hugging Face model."""
    files = source_files(source)
    if is_onnx(source):
        from mrsed.model.encoders.onnx_encoder import OnnxEncoder

        with refusing(source, "cannot be read"):
            return OnnxEncoder(files[0].read_bytes(), source)
    from mrsed.model.encoders.hub_files import read_description

    return rebuild_encoder(read_description(source), source)


def rebuild_encoder(description: dict[str, Any], source: Path | str) -> Encoder:
    """On the CPU, from `Encoder.describe`. It needs no network, and runs no code of the description's."""
    source = str(source)
    with refusing(source, "is damaged: its parts do not make an encoder"):
        kind = description["kind"]
        if kind == "onnx":
            from mrsed.model.encoders.onnx_encoder import OnnxEncoder

            return OnnxEncoder(description["model"].numpy().tobytes(), source)
        if kind != "transformers":
            raise InputError(f"{source}: holds an encoder of the unknown kind {kind}")
        model_type = description["config"]["model_type"]
    require_transformers(source)
    from mrsed.model.encoders.transformer import encoder_class

    return encoder_class(model_type, source)(description, source)
