"""Write the labels of every clip that a split of DESED should have. No audio is needed."""

from pathlib import Path

from mrsed.corpora.desed.download import fetch_labels
from mrsed.corpora.desed.layout import CLASS_NAMES, Layout
from mrsed.corpora.desed.settings import DesedCorpus
from mrsed.corpora.settings import Split
from mrsed.corpora.synthesis.scene_labels import desed_labels
from mrsed.errors import InputError
from mrsed.events import Labels, label_table, write_labels
from mrsed.labels.reader import read_user_labels
from mrsed.steps.run import run


def _synthetic_labels(layout: Layout) -> Labels:
    return label_table(
        (f"{jams.stem}.wav", *event)
        for jams in layout.ingredient_files("jams")
        for event in desed_labels(jams) or [(None, None, "")]
    )


def main(settings: DesedCorpus, split: Split, labels: Path) -> None:
    layout = Layout(settings)
    if split == "strong" and not layout.copied_labels(split):
        source, table = layout.ingredient_folders("jams")[0], _synthetic_labels(layout)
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
