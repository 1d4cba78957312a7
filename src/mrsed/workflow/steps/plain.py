"""Steps that only put a file in place."""

import shutil
from pathlib import Path
from typing import Any

from mrsed.core.files import atomic, write_json


def write_known(value: Any, output: Path) -> None:
    """Writes what planning has already worked out, as JSON."""
    write_json(output, value)


def copy_files(originals: list[Path], copies: list[Path]) -> None:
    """Copies files, each whole or not at all."""
    for original, copy in zip(originals, copies, strict=True):
        with atomic(copy) as partial:
            shutil.copyfile(original, partial)
