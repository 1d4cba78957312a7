"""Provide DESED's table of which classes occur together, from which new scenes are drawn."""

from pathlib import Path

from mrsed.core.files import read_json, write_json
from mrsed.corpora.desed.download import fetch_metadata
from mrsed.corpora.desed.layout import Layout
from mrsed.corpora.desed.settings import DesedCorpus
from mrsed.workflow.steps.run import run

NAME = "event_occurences/event_occurences_train.json"


def main(settings: DesedCorpus, sha256: str, occurrences: Path) -> None:
    write_json(occurrences, read_json(fetch_metadata(Layout(settings), NAME, sha256)))


if __name__ == "__main__":
    run(main)
