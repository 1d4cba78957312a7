"""Files of tensors: models, checkpoints and detectors. Each names its kind and version, and runs no code."""

import pickle
import zipfile
from collections.abc import Collection
from pathlib import Path
from typing import Any

import torch

from mrsed.core.files import atomic
from mrsed.core.kinds import is_foreign
from mrsed.core.settings import naming
from mrsed.errors import InputError
from mrsed.model.network import Network, build_network
from mrsed.model.settings import NetworkSettings

FORMAT_VERSION = 2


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
    except (torch.AcceleratorError, torch.OutOfMemoryError):
        raise  # the machine is at fault, not the file
    except (zipfile.BadZipFile, pickle.UnpicklingError, RuntimeError, EOFError, ValueError) as error:
        raise InputError(refusal) from error
    if not isinstance(content, dict) or content.get("format") != f"mrsed {kind}":
        raise InputError(refusal)
    if not isinstance(content.get("format_version"), int):
        raise InputError(f"{path}: is damaged: it has no format_version")
    if content["format_version"] > FORMAT_VERSION:
        raise InputError(f"{path}: was written by a later mrsed; upgrade to read it")
    return content


def describe(network: Network) -> dict[str, Any]:
    """Spell out every setting, so that a change of defaults cannot alter a saved network."""
    return {
        "settings": network.settings.model_dump(mode="json"),
        "classes": list(network.classes),
        "weights": {name: tensor.to("cpu", copy=True) for name, tensor in network.state_dict().items()},
    }


def _in_format_2(settings: dict[str, Any]) -> dict[str, Any]:
    """Format 1 knew one kind of network and one pooling of time, and so stored neither."""
    if "kind" in settings:
        return settings
    front_end = settings["front_end"] | {"window_step": 4}
    return settings | {"kind": "crnn", "time_pooling": [2, 2], "front_end": front_end}


def rebuild(
    description: dict[str, Any], source: Path | str = "the model", trusted: Collection[str] = ()
) -> Network:
    """Make the network on the CPU. A kind from outside mrsed is imported only if it is `trusted`."""
    try:
        stored = _in_format_2(description["settings"])
        if is_foreign(kind := stored["kind"]) and kind not in trusted:
            raise InputError(
                f"{source}: holds a network of the class {kind!r}, and loading it would run that module's "
                "code. If you trust it, name the class with --network, with `networks` in Python, or with "
                "`network` in a config"
            )
        with naming(str(source)):
            settings = NetworkSettings.model_validate(stored)
        classes, weights = list(description["classes"]), dict(description["weights"])
    except (KeyError, TypeError) as error:
        raise InputError(f"{source}: is damaged: its parts do not make a network") from error
    with torch.random.fork_rng(devices=[]):  # building a network draws weights
        network = build_network(settings, classes)
    shapes = {name: getattr(each, "shape", None) for name, each in weights.items()}
    if shapes != {name: each.shape for name, each in network.state_dict().items()}:
        raise InputError(f"{source}: is damaged, or {kind} has changed: the weights do not fit the network")
    network.load_state_dict(weights)
    if not all(each.isfinite().all() for each in network.state_dict().values()):
        raise InputError(f"{source}: is damaged: some of its weights are not finite")
    return network.eval()
