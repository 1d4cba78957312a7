"""What every corpus ends as, so that no later step knows a corpus by name.

    classes.json        the class names, in order
    about.json          an `About`
    SPLIT/clips.tsv     filename, path, duration: the recordings at hand, of any length
    SPLIT/labels.tsv    `Labels` of every recording that the split should have, at hand or not

Every split has both files, with no rows where a corpus lacks it. For recipes that mix scenes afresh,
isolated/ lists the soundbank's training side in the same way: a sound has a tag, and a background none.

A list of clips may have a column `fold`. A model that holds out fold k trains on no row of that fold, and
in the scored splits only such a model scores those rows. Fold 0 is never held out, and every model scores it.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from mrsed.core.tsv import read_tsv, write_tsv

Clips: TypeAlias = pd.DataFrame


def clip_table(rows: Iterable[tuple[str, str | Path, float]]) -> Clips:
    """Build a list of clips, whose paths are absolute or relative to the working directory."""
    table = pd.DataFrame(list(rows), columns=["filename", "path", "duration"])
    return table.astype({"filename": str, "path": str, "duration": float})


def write_clips(path: Path, clips: Clips) -> None:
    write_tsv(path, clips)


def read_clips(path: Path) -> Clips:
    clips = read_tsv(path, ["filename", "path"])
    return clips.assign(fold=clips.get("fold", 0)).astype({"duration": float, "fold": int})
