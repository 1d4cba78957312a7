"""The labels of a scene: its events as placed, or as DESED cleans them up."""

import re
from pathlib import Path
from typing import TypeAlias

from mrsed.core.events import OTHER
from mrsed.corpora.synthesis.scene import Scene, read_scene

SceneLabel: TypeAlias = tuple[float, float, str]  # onset, offset, class

SHORTEST_EVENT_MS = 250
SHORTEST_GAP_MS = 150


def class_of(folder: str) -> str:
    """`_nOn` and `_nOff` mark folders of recordings that lack the sound's start or end."""
    return re.sub(r"(?<=.)(_nOn|_nOff)+$", "", folder)


def _milliseconds(scene: Scene) -> list[tuple[int, int, str]]:
    return sorted(
        (
            round(1000 * max(event.event_time, 0)),
            round(1000 * min(event.end_time, scene.duration)),
            class_of(event.label),
        )
        for event in scene.events
        if event.role == "foreground" and event.label != OTHER
    )


def placed_labels(jams: Path) -> list[SceneLabel]:
    return [(onset / 1000, offset / 1000, name) for onset, offset, name in _milliseconds(read_scene(jams))]


def desed_labels(jams: Path) -> list[SceneLabel]:
    """Events last at least 250 ms, and those of one class are merged when under 150 ms apart.

    DESED also merges onsets under 400 ms apart, which follows from those two rules.
    """
    scene = read_scene(jams)
    spans: dict[str, list[list[int]]] = {}
    for onset, offset, name in _milliseconds(scene):
        earlier = spans.setdefault(name, [])
        if earlier and onset - earlier[-1][1] < SHORTEST_GAP_MS:
            earlier[-1][1] = max(earlier[-1][1], offset)
        elif onset + SHORTEST_EVENT_MS <= round(1000 * scene.duration):
            earlier.append([onset, max(offset, onset + SHORTEST_EVENT_MS)])
    return sorted((onset / 1000, offset / 1000, name) for name in spans for onset, offset in spans[name])
