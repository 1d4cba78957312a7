"""The training splits as batches. The order depends only on the seed and the epoch."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
import pandas as pd
import torch
from torch import Tensor

from mrsed.core.digests import digest
from mrsed.core.events import IndexedEvents, Labels
from mrsed.corpora.settings import TRAINING_SPLITS, Split
from mrsed.errors import InputError
from mrsed.features.cache import FeatureCache
from mrsed.features.levels import Levels
from mrsed.features.settings import FRAMES_PER_SCORE
from mrsed.model.device import Device
from mrsed.training.mixing import Mixer
from mrsed.training.recipe import Recipe
from mrsed.training.resident import ResidentCache

Rows = npt.NDArray[np.int64]
Targets = npt.NDArray[np.float32]

_MIXED_TO_SCALE = 128


class Batch(NamedTuple):
    """Each part may be made on the host or on the device. A training's batches all have one shape."""

    levels: Levels | Tensor  # weak clips first, then unlabelled, then strong, then mixed
    tags: Targets  # (weak clips, classes)
    frame_labels: Targets  # (strong and mixed clips, score frames, classes)


class TrainingData:
    def __init__(
        self,
        recipe: Recipe,
        classes: Sequence[str],
        caches: Mapping[Split, FeatureCache],
        weak_labels: Labels,
        strong_labels: Labels,
        mixer: Mixer | None = None,
        left_out: Mapping[Split, Collection[str]] | None = None,
    ) -> None:
        """Only a recipe with mixed clips needs a `mixer`.

        The files of each split that are `left_out` are not trained on, and do not choose the epoch.
        """
        self._mixer, self._mixed = mixer, recipe.batch.mixed
        self.classes, self.caches, self.strong_labels = classes, dict(caches), strong_labels
        self._sizes = {split: size for split in TRAINING_SPLITS if (size := getattr(recipe.batch, split))}
        weak, strong = caches["weak"], caches["strong"]
        self._front_end = strong.front_end

        kept = {
            split: np.flatnonzero(~pd.Index(cache.filenames).isin((left_out or {}).get(split, ())))
            for split, cache in caches.items()
        }
        self._kept = {
            split: each.tolist() for split, each in kept.items() if len(each) < len(caches[split].filenames)
        }
        recordings = pd.Series(kept["strong"])
        trained_on = recordings.sample(frac=recipe.training_share, random_state=recipe.holdout_seed)
        self.held_out: list[int] = recordings.drop(trained_on.index).tolist()
        kept["strong"] = trained_on.to_numpy()
        self._rows = {split: np.flatnonzero(np.isin(caches[split].recordings, kept[split])) for split in kept}
        for split in self._sizes:
            if not len(self._rows[split]):
                raise InputError(
                    f"the corpus has no {split} clips to train on: set the recipe's batch.{split} to 0"
                )
        passes = (len(self._rows[split]) // size for split, size in self._sizes.items())
        self.steps_per_epoch = recipe.steps_per_epoch or max(1, min(passes))

        # Tags need no times.
        tags = IndexedEvents.from_table(weak_labels.assign(onset=0.0), weak.filenames, classes)
        self._tags = np.zeros((len(weak.filenames), len(classes)), np.float32)
        self._tags[tags.recording, tags.label] = 1

        events = IndexedEvents.from_table(strong_labels, strong.filenames, classes)
        # The small amount keeps a time that is exactly on a frame's edge from rounding down past it.
        frames = np.floor(np.stack([events.onset, events.offset]) / self._front_end.score_seconds + 1e-9)
        spans = np.stack([events.recording, events.label, *frames], axis=1).astype(np.int64)
        self._spans = spans[np.lexsort(spans.T[::-1])]

        self._clip_scores = self._front_end.clip_frames // FRAMES_PER_SCORE
        cropped = round((recipe.crop_seconds or self._front_end.clip_seconds) / self._front_end.score_seconds)
        self._cropped_scores = (
            max(1, min(cropped, self._clip_scores)) if recipe.crop_seconds else self._clip_scores
        )

    def content_digest(self) -> str:
        caches: dict[str, str] = {split: cache.content_digest() for split, cache in self.caches.items()}
        if self._mixer:
            caches["isolated"] = self._mixer.content_digest()
        caches |= {f"{split} kept": digest(recordings) for split, recordings in self._kept.items()}
        labels = self.strong_labels.to_csv(index=False)
        return digest([list(self.classes), caches, np.argwhere(self._tags).tolist(), labels])

    def hold_on(self, device: Device) -> bool:
        """Move the features there if they fit. The batches are the same either way."""
        used: set[Split] = {*self._sizes, "strong"}
        size = sum(math.prod(self.caches[split].shape) for split in used) * torch.int16.itemsize
        if fits := device.has_room_for(size):
            self.caches |= {split: ResidentCache(self.caches[split], device) for split in used}
        return fits

    def all_levels(self, rows_at_once: int = 16) -> Iterator[Levels]:
        """Every row that is trained on, and a sample of the mixed clips."""
        if self._mixer:
            random = np.random.default_rng(0)
            for _ in range(_MIXED_TO_SCALE // rows_at_once):
                yield self._mixer.clips(rows_at_once, self._front_end.clip_frames, random)[0]
        for split in self._sizes:
            for start in range(0, len(self._rows[split]), rows_at_once):
                yield self.caches[split].read(self._rows[split][start : start + rows_at_once])

    def frame_labels(self, rows: Rows) -> Targets:
        """Of whole rows of the strong split."""
        cache = self.caches["strong"]
        labels = np.zeros((len(rows), self._clip_scores, len(self.classes)), np.float32)
        for place, row in enumerate(rows):
            first, last = np.searchsorted(self._spans[:, 0], cache.recordings[row] + np.arange(2))
            spans = self._spans[first:last]
            frames = (spans[:, 2:] - cache.first_frames[row]).clip(0, self._clip_scores)
            within = frames[:, 0] < frames[:, 1]
            for label, (onset, offset) in zip(spans[within, 1], frames[within], strict=True):
                labels[place, onset:offset, label] = 1
        return labels

    def _shuffled(self, split: Split, random: np.random.Generator) -> Rows:
        """(steps, batch size); no row comes again before all have come."""
        rows, size = self._rows[split], self._sizes.get(split, 0)
        needed = self.steps_per_epoch * size
        passes = [random.permutation(rows) for _ in range(needed // max(1, len(rows)) + 1)]
        return np.concatenate(passes)[:needed].reshape(self.steps_per_epoch, size)

    def _crop(self, batch: Batch, random: np.random.Generator) -> Batch:
        length = self._cropped_scores
        starts = random.integers(self._clip_scores - length + 1, size=len(batch.levels)).tolist()
        levels = [
            clip[FRAMES_PER_SCORE * start : FRAMES_PER_SCORE * (start + length)]
            for clip, start in zip(torch.as_tensor(batch.levels), starts, strict=True)
        ]
        scores = np.array(starts[len(starts) - len(batch.frame_labels) :], int)[:, None] + np.arange(length)
        labels = np.take_along_axis(batch.frame_labels, scores[..., None], axis=1)
        return Batch(torch.stack(levels), batch.tags, labels)

    def _stored(self, rows: Mapping[Split, Rows], random: np.random.Generator) -> Batch:
        batch = Batch(
            torch.cat([torch.as_tensor(self.caches[split].read(rows[split])) for split in self._sizes]),
            self._tags[self.caches["weak"].recordings[rows["weak"]]],
            self.frame_labels(rows["strong"]),
        )
        return self._crop(batch, random) if self._cropped_scores < self._clip_scores else batch

    def _with_mixed(self, stored: Batch | None, mixer: Mixer, random: np.random.Generator) -> Batch:
        frames = stored.levels.shape[1] if stored else self._cropped_scores * FRAMES_PER_SCORE
        levels, labels = mixer.clips(self._mixed, frames, random)
        if not stored:
            return Batch(levels, self._tags[:0], labels)
        held = torch.as_tensor(stored.levels)
        joined = torch.cat([held, Device(held.device.type).tensor(levels)])
        return Batch(joined, stored.tags, np.concatenate([stored.frame_labels, labels]))

    def epoch(self, random: np.random.Generator) -> Iterator[Batch]:
        order = {split: self._shuffled(split, random) for split in TRAINING_SPLITS}
        for step in range(self.steps_per_epoch):
            rows = {split: each[step] for split, each in order.items()}
            stored = self._stored(rows, random) if self._sizes else None
            batch = self._with_mixed(stored, self._mixer, random) if self._mixer else stored
            assert batch, "a recipe with mixed clips needs a mixer"
            yield batch
