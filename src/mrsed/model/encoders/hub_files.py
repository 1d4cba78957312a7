"""Reads a Hugging Face model's files as data. transformers never opens them, so they cannot name code."""

from pathlib import Path
from typing import Any

from huggingface_hub import snapshot_download
from safetensors import safe_open

from mrsed.core.files import read_json
from mrsed.errors import InputError
from mrsed.model.encoders.encoder import refusing
from mrsed.model.encoders.source import CONFIG, EXTRACTOR, WEIGHTS, source_files, weight_files
from mrsed.model.encoders.transformer import encoder_class


def _folder(source: str, *needed: str) -> Path:
    if source_files(source):
        return Path(source).expanduser()
    with refusing(source, "is no folder here, and cannot be downloaded from Hugging Face"):
        return Path(snapshot_download(source, allow_patterns=list(needed)))


def read_description(source: str) -> dict[str, Any]:
    """The weights are downloaded only once the config is known to be of a model that mrsed can use."""
    folder = _folder(source, CONFIG, EXTRACTOR)
    with refusing(source, f"cannot read its {CONFIG}"):
        config = dict(read_json(folder / CONFIG))
    if "auto_map" in config:
        raise InputError(
            f"{source}: asks to run code of its own (auto_map in {CONFIG}), which mrsed never does"
        )
    weight_name = encoder_class(config.get("model_type"), source).weight_name
    with refusing(source, f"cannot read its {EXTRACTOR}"):
        extractor = dict(read_json(folder / EXTRACTOR))
    extractor.pop("mel_filters", None)  # a long table, which the extractor computes again

    weights = {}
    for path in weight_files(_folder(source, *WEIGHTS), source):
        with refusing(source, f"cannot read its {path.name}"), safe_open(path, "pt") as file:
            for name in filter(None, map(weight_name.fullmatch, file.keys())):
                weights[name[1]] = file.get_tensor(name[0]).clone()  # or it would keep the file mapped
    return {"kind": "transformers", "config": config, "extractor": extractor, "weights": weights}
