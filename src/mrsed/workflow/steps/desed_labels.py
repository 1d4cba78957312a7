"""Write the labels of every clip that a split of DESED should have. No audio is needed."""

from pathlib import Path

from mrsed.core.events import Labels, label_table, write_labels
from mrsed.corpora.desed.download import fetch_labels
from mrsed.corpora.desed.layout import CLASS_NAMES, Layout, visible
from mrsed.corpora.desed.settings import DesedCorpus
from mrsed.corpora.settings import Split
from mrsed.corpora.synthesis.scene_labels import desed_labels
from mrsed.errors import InputError
from mrsed.labels.reader import read_user_labels
from mrsed.workflow.steps.run import run


def _synthetic_labels(folder: Path) -> Labels:
    rows: list[tuple[str, float | None, float | None, str]] = []
    for jams in visible(folder, "*.jams"):
        name = f"{jams.stem}.wav"
        rows += [(name, *event) for event in desed_labels(jams)] or [(name, None, None, "")]
    return label_table(rows)


def main(settings: DesedCorpus, split: Split, labels: Path, drawn: Path | None = None) -> None:
    layout = Layout(settings)
    if split == "strong" and not layout.copied_labels(split):
        source = drawn or layout.ingredient_folders("jams")[0]
        table = _synthetic_labels(source)
    else:
        source = fetch_labels(layout, split)
        table = read_user_labels(source)
    if unknown := set(table["event_label"]) - {*CLASS_NAMES, ""}:
        raise InputError(
            f"{source}: {min(unknown)!r} is not one of DESED's classes, {', '.join(CLASS_NAMES)}"
        )
    write_labels(labels, table)


if __name__ == "__main__":
    run(main)
