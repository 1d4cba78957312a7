"""Where each piece of DESED is: in the user's copy if it has it, otherwise in the store.

The store is laid out like a dcase20_task4 copy. Planning calls all of this, so it reads no audio.
"""

import hashlib
import math
import re
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from mrsed.corpora.desed.settings import DesedCorpus
from mrsed.corpora.settings import SPLITS, About, Split
from mrsed.errors import InputError

CLASS_NAMES = (
    "Alarm_bell_ringing",
    "Blender",
    "Cat",
    "Dishes",
    "Dog",
    "Electric_shaver_toothbrush",
    "Frying",
    "Running_water",
    "Speech",
    "Vacuum_cleaner",
)


class Place(NamedTuple):
    labels: str  # under metadata/
    audio: str  # under audio/
    clips: int  # in the published list


# The real strongly labelled clips are fetched as a split is, and then join the strong split.
Part = Split | Literal["real_strong"]
PLACES: dict[Part, Place] = {
    "weak": Place("train/weak.tsv", "train/weak", 1578),
    "unlabelled": Place("train/unlabel_in_domain.tsv", "train/unlabel_in_domain", 14412),
    "strong": Place("train/synthetic20/soundscapes.tsv", "train/synthetic20/soundscapes", 2584),
    "validation": Place("validation/validation.tsv", "validation", 1168),
    "evaluation": Place("eval/public.tsv", "eval/public", 692),
    "real_strong": Place("train/audioset_strong.tsv", "train/strong_label_real", 3470),
}
PAPERS_VALIDATION_ROWS, CORRECTED_VALIDATION_ROWS = 4251, 4239
_HOLLOW_BYTES = 1024  # more than a header alone, or the pointer that Git LFS leaves in place of a file
# The id is taken by position, as it may hold underscores.
_CLIP_NAME = re.compile(r"Y([\w-]{11})_(\d+\.\d+)_(\d+\.\d+)\.wav")

# The synthetic set is rendered from these. Each has a folder under audio/train/, and a pattern for its files.
Ingredient = Literal["jams", "foreground", "background"]
INGREDIENTS: dict[Ingredient, tuple[str, str]] = {
    "jams": ("synthetic20/soundscapes", "*.jams"),
    "foreground": ("soundbank/foreground", "*/*.wav"),
    "background": ("soundbank/background", "sins/*.wav"),
}
SOUNDS: tuple[Ingredient, ...] = ("foreground", "background")


def visible(folder: Path, pattern: str) -> list[Path]:
    """List the files that match, without hidden ones such as macOS's `._NAME` and unfinished downloads."""
    return sorted((path for path in folder.glob(pattern) if not path.name.startswith(".")), key=str)


def _mentioned_clips(table: Path) -> list[str]:
    """Find the file name in each row, without the slow imports that reading labels takes."""
    return re.findall(r"[\w.-]+\.wav", table.read_bytes().replace(b"\0", b"").decode("latin-1"), re.ASCII)


def clip_names(table: Path) -> list[str]:
    return sorted(set(_mentioned_clips(table))) if table.is_file() else []


def span_of(clip: str) -> tuple[str, float, float]:
    """Return the video that a clip is cut from, with the clip's start and end in seconds."""
    if not (match := _CLIP_NAME.fullmatch(clip)):
        raise InputError(f"{clip}: is not named as DESED's clips are, Y<id>_<start>_<end>.wav")
    return match[1], float(match[2]), float(match[3])


def shard_count(corpus: DesedCorpus, split: Part) -> int:
    return 1 if split == "evaluation" else math.ceil(PLACES[split].clips / corpus.shard_clips)


class Layout:
    def __init__(self, corpus: DesedCorpus) -> None:
        self.corpus = corpus
        self.root = corpus.root
        self.copied_audio = cache(self._copied_audio)  # each shard asks
        self.usable_copy = cache(self._usable_copy)
        self.video_parts: list[Part] = ["weak", "unlabelled", "validation", *self.parts("strong")[1:]]

    def parts(self, split: Split) -> list[Part]:
        return [split, "real_strong"] if split == "strong" and self.corpus.real_strong else [split]

    def stored_metadata(self, name: str) -> Path:
        return self.corpus.store / "metadata" / name

    def stored_audio(self, split: Part) -> Path:
        return self.corpus.store / "audio" / PLACES[split].audio

    def stored_ingredient(self, ingredient: Ingredient) -> Path:
        return self.corpus.store / "audio/train" / INGREDIENTS[ingredient][0]

    def unavailable(self, split: Part) -> Path:
        """Return the path of the list of clips that the video site would not give."""
        return self.corpus.store / "unavailable" / f"{split}.tsv"

    def arrivals(self, split: Part) -> Path:
        """Return the path of the record of the clips that mrsed itself put in the store."""
        return self.corpus.store / "arrivals" / f"{split}.tsv"

    def intake_key(self, split: Part) -> Path:
        return self.arrivals(split).with_suffix(".key")

    def asking_key(self, split: Part) -> Path:
        return self.arrivals(split).with_suffix(".asked")

    def _copied_synthetic(self) -> tuple[Path, Path] | None:
        """Return the label file and audio folder of the rendered set to use, if the copy has it."""
        if self.root is None or self.corpus.drawn:
            return None
        names = ["synthetic21_train", "synthetic20_train"] if self.corpus.later_synthetic else ["synthetic20"]
        for top in (self.root, self.root / "dcase_synth"):
            for name in names:
                labels = top / "metadata/train" / name / "soundscapes.tsv"
                audio = top / "audio/train" / name / "soundscapes"
                if labels.is_file() and any(audio.parent.glob("soundscapes*/*.wav")):
                    return labels, audio
        if self.corpus.later_synthetic:
            raise InputError(f"{self.root}: later_synthetic is set, but there is no synthetic21_train here")
        return None

    def _is_papers(self, split: Split, labels: Path) -> bool:
        return hashlib.sha256(labels.read_bytes()).hexdigest() == self.corpus.label_sha256[split]

    def has_corrected_validation(self) -> bool:
        """Tell whether the copy has DESED_task's corrected validation labels.

        They are known by their number of rows or by DESED_task's folders, so an edited file is known too.
        """
        if (
            self.root is None
            or not (labels := self.root / "metadata" / PLACES["validation"].labels).is_file()
        ):
            return False
        rows = len(_mentioned_clips(labels))
        if rows == PAPERS_VALIDATION_ROWS or self._is_papers("validation", labels):
            return False
        return rows == CORRECTED_VALIDATION_ROWS or any(self.root.glob("audio/validation/validation*/"))

    def copied_labels(self, split: Part) -> Path | None:
        """Return the copy's label file, if it is to be used."""
        if self.root is None:
            return None
        if split == "strong":
            return synthetic[0] if (synthetic := self._copied_synthetic()) else None
        if split == "validation" and self.has_corrected_validation() and not self.corpus.corrected_validation:
            return None
        labels = self.root / "metadata" / PLACES[split].labels
        return labels if labels.is_file() else None

    def labels(self, split: Part) -> Path:
        return self.copied_labels(split) or self.stored_metadata(PLACES[split].labels)

    def names(self, split: Part) -> list[str]:
        """List the clips that a part should have. There are none until its list is downloaded."""
        names = clip_names(self.labels(split))
        if split != "real_strong":
            return names
        # The published list repeats validation clips, which must not be trained on.
        scored = {span_of(name)[0] for name in self.names("validation")}
        return [name for name in names if span_of(name)[0] not in scored] if scored else []

    def _copied_audio(self, split: Part) -> dict[str, Path]:
        """Return the copy's clips by name. An original is preferred to DESED_task's 16 kHz version."""
        if self.root is None:
            return {}
        if split == "strong":
            folders = [synthetic[1]] if (synthetic := self._copied_synthetic()) else []
        else:
            folder = self.root / "audio" / PLACES[split].audio
            folders = [folder / "validation", folder] if split == "validation" else [folder]
        folders = [folder.with_name(f"{folder.name}_16k") for folder in folders] + folders
        return {path.name: path for folder in folders for path in visible(folder, "*.wav")}

    def _usable_copy(self, split: Part) -> dict[str, Path]:
        return {
            name: path
            for name, path in self.copied_audio(split).items()
            if path.stat().st_size > _HOLLOW_BYTES
        }

    def stored_clips(self, split: Part) -> dict[str, Path]:
        return {path.name: path for path in visible(self.stored_audio(split), "*.wav")}

    def audio(self, split: Part) -> dict[str, Path]:
        """Return the clips by name. The copy's file is preferred to the store's, unless it is hollow."""
        return self.copied_audio(split) | self.stored_clips(split) | self.usable_copy(split)

    def renders_synthetic(self) -> bool:
        """Tell whether the official synthetic set has to be made from its JAMS."""
        return not (self.corpus.drawn or self.copied_labels("strong"))

    def ingredient_folders(self, ingredient: Ingredient) -> list[Path]:
        """List an ingredient's folders. A copy may have two, as DESED moves a tenth into validation/."""
        folder, pattern = INGREDIENTS[ingredient]
        tops = (self.root, self.root.parent / "synthetic") if self.root else ()
        copied = [top / "audio" / part / folder for top in tops for part in ("train", "validation")]
        return [path for path in copied if any(path.glob(pattern))] or [self.stored_ingredient(ingredient)]

    def ingredient_files(self, ingredient: Ingredient) -> list[Path]:
        pattern = INGREDIENTS[ingredient][1]
        return [path for folder in self.ingredient_folders(ingredient) for path in visible(folder, pattern)]

    def copied_ingredient(self, ingredient: Ingredient) -> list[Path]:
        stored = self.ingredient_folders(ingredient) == [self.stored_ingredient(ingredient)]
        return [] if stored else self.ingredient_files(ingredient)

    def about(self) -> About:
        notes = []
        if drawn := self.corpus.drawn:
            notes.append(f"The synthetic set is {drawn.clips:,} newly drawn clips, not the paper's.")
        if self.corpus.real_strong:
            notes.append("Training also uses DESED's real strongly labelled clips, which the paper does not.")
        for split in SPLITS:
            if (labels := self.copied_labels(split)) is None:
                continue
            count, place = len(clip_names(labels)), PLACES[split]
            if split == "strong" and self.corpus.later_synthetic:
                notes.append(f"The synthetic set is a later one of {count:,} clips, not the paper's.")
            elif split == "strong":
                if count != place.clips:
                    notes.append(f"The synthetic set has {count:,} clips; the paper's has {place.clips:,}.")
            elif split == "validation" and self.has_corrected_validation():
                notes.append("The validation labels are DESED_task's corrected ones, not the paper's.")
            elif not self._is_papers(split, labels):
                notes.append(f"The copy's {labels.name} differs from the paper's.")
        return About(title="DESED", is_desed=True, notes=tuple(notes))
