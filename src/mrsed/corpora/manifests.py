"""A corpus whose splits are given: each is a folder of audio and the labels that name its recordings."""

from functools import cache
from pathlib import Path

from mrsed.core.audio import is_audio
from mrsed.core.events import label_table
from mrsed.core.folders import walk
from mrsed.core.settings import Settings
from mrsed.corpora.listed import ListedCorpus, Listing
from mrsed.corpora.settings import SPLITS, Split
from mrsed.corpora.synthesis.settings import PathSetting, locate
from mrsed.errors import InputError, refuse, some
from mrsed.labels.combined import combine, require_hard
from mrsed.labels.names import Recordings
from mrsed.labels.reader import read_label_files


class GivenSplit(Settings):
    audio: PathSetting  # a folder, which several splits may share
    labels: PathSetting | None = None  # a file or a folder; without it, the split is all the audio
    soft: bool = False  # whether each row has a certainty, as in MAESTRO


def _audio(folder: Path) -> dict[str, Path]:
    listing = walk(folder)
    refuse(f"{folder}: cannot be read in full", listing.faults)
    if not (audio := {path.relative_to(folder).as_posix(): path for path in listing.files if is_audio(path)}):
        raise InputError(f"{folder}: holds no audio")
    return audio


def _listing(split: Split, given: GivenSplit, audio: dict[str, Path], classes: set[str]) -> Listing:
    folder, notes = locate(given.audio), list[str]()
    if (split == "unlabelled") == bool(given.labels):
        raise InputError(f"the {split} split {'takes no' if given.labels else 'needs'} labels")
    if not given.labels:
        return Listing(audio, label_table([]))
    files = read_label_files(locate(given.labels), notes)
    files = Recordings(audio, str(folder), Recordings(audio).aliases_in(files, notes)).match_files(files)
    combined = combine(files, classes, soft=given.soft)
    for file in () if given.soft else files:
        require_hard(file)
    labels = combined.labels
    untimed = labels[labels["onset"].isna() & labels["event_label"].str.match(r"[^\[]")]
    if split != "weak" and len(untimed):
        raise InputError(
            f"{given.labels}: gives no times for {some(untimed['filename'])}; tags belong in the weak split"
        )
    named = set(labels["filename"])
    return Listing({name: audio[name] for name in audio if name in named}, labels, (*notes, *combined.notes))


class Manifests(ListedCorpus):
    splits: dict[Split, GivenSplit]

    def listings(self) -> dict[Split, Listing]:
        found: dict[Split, Listing] = {}
        classes: set[str] = set()
        audio_in = cache(_audio)  # splits may share a folder
        for split in filter(self.splits.__contains__, SPLITS):
            given = self.splits[split]
            found[split] = _listing(split, given, audio_in(locate(given.audio)), classes)
            classes |= set(found[split].labels["event_label"]) - {""}
        used = {path.resolve() for listing in found.values() for path in listing.recordings.values()}
        for split, given in self.splits.items():
            if unused := [
                name for name, path in audio_in(locate(given.audio)).items() if path.resolve() not in used
            ]:
                note = f"skipped {len(unused)} in {given.audio} that no labels name: {some(unused)}"
                found[split] = found[split]._replace(notes=(*found[split].notes, note))
        return found
