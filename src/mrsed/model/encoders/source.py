"""What an encoder's source names. Planning asks this, so it imports neither PyTorch nor a runtime."""

import re
from importlib.util import find_spec
from pathlib import Path

from mrsed.errors import InputError

CONFIG, EXTRACTOR = "config.json", "preprocessor_config.json"
WEIGHTS = ("model.safetensors", "model-*.safetensors")
_HUB_NAME = re.compile(r"(\w[\w.-]*)/\w[\w.-]*", re.ASCII)
_MODEL_FILE = re.compile(r".*\.(tflite|safetensors|bin|pt|pth|ckpt|h5|json)", re.IGNORECASE)


def is_onnx(source: str) -> bool:
    return source.lower().endswith(".onnx")


def require_transformers(source: str) -> None:
    if find_spec("transformers") is None:
        raise InputError(f"{source}: this encoder needs transformers; run `pip install transformers`")


def weight_files(folder: Path, source: str) -> list[Path]:
    for pattern in WEIGHTS:
        if found := sorted(folder.glob(pattern)):
            return found
    raise InputError(f"{source}: has no {WEIGHTS[0]}; weights in other formats are not read")


def source_files(source: str) -> list[Path]:
    """The files that the encoder is read from, or none for a name on Hugging Face.

    A source that cannot be an encoder is refused here, so that a mistyped path is never sent to the hub.
    """
    path = Path(source).expanduser()
    if is_onnx(source):
        if not path.is_file():
            raise InputError(f"{source}: there is no such ONNX file")
        return [path]
    if source and path.is_dir():
        for name in (CONFIG, EXTRACTOR):
            if not (path / name).is_file():
                raise InputError(
                    f"{source}: is not the folder of a Hugging Face audio model: it has no {name}"
                )
        files = [path / CONFIG, path / EXTRACTOR, *weight_files(path, source)]
    elif path.is_file() or _MODEL_FILE.fullmatch(source):
        raise InputError(
            f"{source}: an encoder is an .onnx file, or the folder or name of a Hugging Face model"
        )
    elif (hub_name := _HUB_NAME.fullmatch(source)) and not Path(hub_name[1]).is_dir():
        files = []
    else:
        raise InputError(
            f"{source}: there is no such file or folder. A name on Hugging Face looks like "
            "openai/whisper-base, and does not start with the name of a folder here"
        )
    require_transformers(source)
    return files
