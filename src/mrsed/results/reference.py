"""The labels that a system is scored against."""

from pathlib import Path

from mrsed.core.events import Labels, read_labels
from mrsed.core.manifest import read_clips


def read_reference(labels: Path, clips: Path) -> Labels:
    """Without the clips whose audio is missing, whose events would count as missed."""
    table = read_labels(labels)
    return table[table["filename"].isin(read_clips(clips)["filename"])].reset_index(drop=True)
