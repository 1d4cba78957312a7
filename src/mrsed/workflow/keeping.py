"""Copies every model and detector before a run, since Snakemake deletes a file that it makes again."""

import hashlib
import shutil
from datetime import datetime
from pathlib import Path

from mrsed.core.files import atomic

KEPT = "kept"  # beside the file
_WORTH_KEEPING = ("results/*/models/*/*/model.pt", "results/*/systems/*/*/detector.pt")


def keep_models() -> None:
    """A copy is named after the file's date and content, so each content is kept once."""
    for path in (path for pattern in _WORTH_KEEPING for path in Path().glob(pattern)):
        with path.open("rb") as file:
            content = hashlib.file_digest(file, "sha256").hexdigest()[:12]
        if not any(path.parent.glob(f"{KEPT}/{path.stem}-*-{content}.pt")):
            written = datetime.fromtimestamp(path.stat().st_mtime)
            with atomic(path.parent / KEPT / f"{path.stem}-{written:%Y%m%dT%H%M%S}-{content}.pt") as partial:
                shutil.copyfile(path, partial)
