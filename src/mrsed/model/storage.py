"""Files of tensors: models, checkpoints and detectors. Each names its kind and version, and runs no code."""

import pickle
import zipfile
from pathlib import Path
from typing import Any

import torch

from mrsed.core.files import atomic
from mrsed.errors import InputError
from mrsed.model.network import CRNN
from mrsed.model.settings import NetworkSettings

FORMAT_VERSION = 1


def save(path: Path, kind: str, content: dict[str, Any]) -> None:
    with atomic(path) as partial, partial.open("wb") as file:
        torch.save({"format": f"mrsed {kind}", "format_version": FORMAT_VERSION, **content}, file)


def load(path: Path, kind: str) -> dict[str, Any]:
    refusal = f"{path}: is damaged, or is not an mrsed {kind}"
    try:
        with zipfile.ZipFile(path) as archive:
            # PyTorch does not compress, and does not check the checksums that it writes.
            if (
                any(each.compress_type != zipfile.ZIP_STORED for each in archive.infolist())
                or archive.testzip()
            ):
                raise InputError(refusal)
        content = torch.load(path, map_location="cpu", weights_only=True)
    except (zipfile.BadZipFile, pickle.UnpicklingError, RuntimeError, EOFError, ValueError) as error:
        raise InputError(refusal) from error
    if not isinstance(content, dict) or content.get("format") != f"mrsed {kind}":
        raise InputError(refusal)
    if content["format_version"] > FORMAT_VERSION:
        raise InputError(f"{path}: was written by a later mrsed; upgrade to read it")
    return content


def describe(network: CRNN) -> dict[str, Any]:
    """With every setting spelt out, so that a change of defaults cannot alter a saved network."""
    return {
        "settings": network.settings.model_dump(mode="json"),
        "classes": list(network.classes),
        "weights": {name: tensor.to("cpu", copy=True) for name, tensor in network.state_dict().items()},
    }


def rebuild(description: dict[str, Any]) -> CRNN:
    network = CRNN(NetworkSettings.model_validate(description["settings"]), description["classes"])
    network.load_state_dict(description["weights"])
    return network.eval()
