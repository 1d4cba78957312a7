"""The base of every corpus that only has to say where its recordings are and what their labels say."""

from abc import abstractmethod
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from mrsed.core.events import Labels, label_table, split_unsure
from mrsed.corpora.settings import SPLITS, CorpusSettings, Split
from mrsed.errors import InputError, refuse, some


class Listing(NamedTuple):
    recordings: dict[str, Path]  # by the names that the labels use
    labels: Labels
    notes: tuple[str, ...] = ()  # what was passed over


class ListedCorpus(CorpusSettings):
    """Subclass it in mrsed/corpora/KIND.py, or anywhere for `kind: package.module:Class`."""

    kind: str
    title: str

    @abstractmethod
    def listings(self) -> dict[Split, Listing]:
        """Lists each split that the corpus has. Planning calls this, so it should decode no audio."""


def _classes_of(labels: Labels) -> set[str]:
    return set(split_unsure(labels)[0]["event_label"]) - {""}


def checked_listings(corpus: ListedCorpus) -> tuple[dict[Split, Listing], list[str]]:
    """Returns a listing for every split, with at least one row for each recording, and the classes."""
    given, listings = corpus.listings(), {}
    splits_of: dict[Path, Split] = {}
    for split in SPLITS:
        recordings, labels, notes = given.get(split) or Listing({}, label_table([]))
        refuse(
            f"{corpus.title}: the {split} labels name recordings that the split lacks",
            sorted(set(labels["filename"]) - recordings.keys())[:10],
        )
        for path in recordings.values():
            if (other := splits_of.setdefault(path.resolve(), split)) != split:
                raise InputError(f"{path}: is in both the {other} and the {split} split")
        if silent := sorted(recordings.keys() - set(labels["filename"])):
            labels = pd.concat([labels, label_table((name, None, None, "") for name in silent)])
        listings[split] = Listing(recordings, labels, notes)
    classes = _classes_of(listings["strong"].labels) | _classes_of(listings["weak"].labels)
    for split, listing in listings.items():
        if unknown := sorted(_classes_of(listing.labels) - classes):
            raise InputError(
                f"{corpus.title}: the {split} split has classes that training lacks: {some(unknown)}"
            )
    return listings, sorted(classes)
