"""Synthesises one split of a corpus from a soundbank."""

from pathlib import Path

from mrsed.core.events import label_table, write_labels
from mrsed.core.manifest import clip_table, write_clips
from mrsed.core.progress import progress
from mrsed.corpora.settings import Split
from mrsed.corpora.synthesis.scene_labels import SceneLabel
from mrsed.corpora.synthesis.settings import SplitSettings
from mrsed.corpora.synthesis.soundbank import read_index
from mrsed.workflow.steps.run import run


def _label_rows(
    split: Split, filename: str, events: list[SceneLabel]
) -> list[tuple[str, float | None, float | None, str]]:
    if split == "unlabelled" or not events:
        return [(filename, None, None, "")]
    if split == "weak":
        return [(filename, None, None, tag) for tag in sorted({name for *_, name in events})]
    return [(filename, *event) for event in events]


def main(
    settings: SplitSettings, index: list[Path], scenes: Path, clips: Path, labels: Path, workers: int = 1
) -> None:
    """A split with no clips has no index."""
    scenes.mkdir(parents=True, exist_ok=True)
    clip_rows, label_rows = [], []
    if settings.clips:
        from mrsed.corpora.synthesis.clips import make_clips  # Scaper takes a second to import

        duration = int(settings.clip_seconds * settings.sample_rate) / settings.sample_rate
        made = make_clips(settings, read_index(*index), scenes, workers)
        for _, (audio, events) in zip(progress(range(settings.clips), "clips"), made, strict=True):
            clip_rows.append((audio.name, audio, duration))
            label_rows += _label_rows(settings.split, audio.name, events)
    write_labels(labels, label_table(label_rows))
    write_clips(clips, clip_table(clip_rows))


if __name__ == "__main__":
    run(main)
