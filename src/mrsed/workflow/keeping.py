"""Copies every model and detector before a run, since Snakemake deletes a file that it makes again."""

import shutil
from datetime import datetime
from pathlib import Path

from mrsed.core.digests import file_hashes
from mrsed.core.files import atomic

KEPT = "kept"  # beside the file
_WORTH_KEEPING = ("results/*/models/*/*/model.pt", "results/*/systems/*/*/detector.pt")


def keep_models(memo: Path) -> None:
    """Name each copy after the file's date and content, so that each content is kept once.

    The file `memo` remembers the hashes, so that a run reads only the models that are new.
    """
    files = {str(path): path for pattern in _WORTH_KEEPING for path in Path().glob(pattern)}
    for name, sha256 in file_hashes(files, memo).items():
        path, content = files[name], sha256[:12]
        if not any(path.parent.glob(f"{KEPT}/{path.stem}-*-{content}.pt")):
            written = datetime.fromtimestamp(path.stat().st_mtime)
            with atomic(path.parent / KEPT / f"{path.stem}-{written:%Y%m%dT%H%M%S}-{content}.pt") as partial:
                shutil.copyfile(path, partial)
