"""The training splits as batches. They depend only on the seed, the epoch and, for long tags, the network."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from mrsed.core.digests import digest
from mrsed.core.events import Labels
from mrsed.corpora.settings import TRAINING_SPLITS, Split
from mrsed.errors import InputError
from mrsed.features.cache import FeatureCache
from mrsed.features.levels import Embeddings, Levels
from mrsed.model.device import Device
from mrsed.training.around import EventPlaces
from mrsed.training.mixing import Mixer
from mrsed.training.recipe import Training
from mrsed.training.resident import ResidentCache
from mrsed.training.tags import ClipScorer, Rows, Tags
from mrsed.training.targets import Spans, Targets, frame_targets, parted, spans_of

_MIXED_TO_SCALE, _ROWS_AT_ONCE = 128, 16
_TRAINED_FOR_EACH_SEARCHED = 3  # windows, so that searching long recordings takes about a tenth of the time


class Batch(NamedTuple):
    """Each part may be made on the host or on the device. A training's batches all have one shape."""

    levels: Levels | Tensor  # weak clips first, then unlabelled, then strong, then mixed
    tags: Targets  # (weak clips, classes)
    frame_labels: Targets  # (strong and mixed clips, score frames, classes)
    embeddings: Embeddings | Tensor | None = None  # of the same clips as the levels, if there is an encoder


class TrainingData:
    def __init__(
        self,
        training: Training,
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
        recipe, network = training.recipe, training.network
        self._recipe, self._frames_per_score = recipe, network.frames_per_score
        self._mixer = mixer
        self.classes, self.caches, self.strong_labels = classes, dict(caches), strong_labels
        self._sizes = {split: size for split in TRAINING_SPLITS if (size := getattr(recipe.batch, split))}
        weak, strong = caches["weak"], caches["strong"]
        self._clip_frames, self._clip_scores = network.front_end.clip_frames, network.clip_scores
        score_seconds = network.score_seconds
        cropped = round(recipe.crop_seconds / score_seconds) if recipe.crop_seconds else self._clip_scores
        self._cropped_scores = max(1, min(cropped, self._clip_scores))
        self._spans = spans_of(strong_labels, strong.filenames, classes)
        for spans in self._spans:
            spans[:, :2] /= score_seconds
        if recipe.label_encoding == "parted":
            self._spans = list(map(parted, self._spans))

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
        self._rows["strong"] = self._rows["strong"][
            list(map(self._is_annotated, self._rows["strong"].tolist()))
        ]
        self._places = None
        if recipe.around_events:
            self._places = EventPlaces(self._spans, strong, self._rows["strong"], network)
        self.tags = Tags(weak_labels, weak, self._rows["weak"], classes)
        for split in self._sizes:
            if not len(self._rows[split]):
                raise InputError(
                    f"the corpus has no {split} clips to train on: set the recipe's batch.{split} to 0"
                )
        passes = (len(self._rows[split]) // size for split, size in self._sizes.items())
        self.steps_per_epoch = recipe.steps_per_epoch or max(1, min(passes))

    def _is_annotated(self, row: int) -> bool:
        """Say whether any of a strong window is annotated, since a recording may be reviewed in part."""
        recording = self.caches["strong"].recordings[row]
        if not np.isnan(self._spans[recording][:, 3]).any():
            return True
        return not np.isnan(self.frame_labels(np.array([row]))).all()

    def content_digest(self) -> str:
        caches: dict[str, str] = {split: cache.content_digest() for split, cache in self.caches.items()}
        if self._mixer:
            caches["isolated"] = self._mixer.content_digest()
        caches |= {f"{split} kept": digest(recordings) for split, recordings in self._kept.items()}
        labels = self.strong_labels.to_csv(index=False)
        tags = self.tags.of_recordings
        if len(doubts := tags[(tags != 0) & (tags != 1)]):
            caches["doubts"] = digest([np.argwhere(tags == 1).tolist(), doubts.tolist()])
        return digest([list(self.classes), caches, np.argwhere(tags).tolist(), labels])

    def hold_on(self, device: Device) -> bool:
        """Move the features there if they fit. The batches are the same either way."""
        used: set[Split] = {*self._sizes, "strong"}
        caches = (each for split in used for each in (self.caches[split], self.caches[split].embeddings))
        size = sum(math.prod(each.shape) for each in caches if each is not None) * torch.int16.itemsize
        if fits := device.has_room_for(size):
            self.caches |= {split: ResidentCache(self.caches[split], device) for split in used}
        return fits

    def _all_rows(self) -> Iterator[tuple[FeatureCache, Rows]]:
        for split in self._sizes:
            for start in range(0, len(self._rows[split]), _ROWS_AT_ONCE):
                yield self.caches[split], self._rows[split][start : start + _ROWS_AT_ONCE]

    def all_levels(self) -> Iterator[Levels]:
        """Yield a sample of the mixed clips, and every row that is trained on."""
        if self._mixer:
            random = np.random.default_rng(0)
            for _ in range(_MIXED_TO_SCALE // _ROWS_AT_ONCE):
                yield self._mixer.clips(_ROWS_AT_ONCE, self._clip_frames, random)[0]
        yield from (cache.read(rows) for cache, rows in self._all_rows())

    def all_embeddings(self) -> Iterator[Embeddings]:
        return (
            cache.embeddings.read(rows) for cache, rows in self._all_rows() if cache.embeddings is not None
        )

    def _encoded(self, clips: Sequence[Spans], frames: int) -> Targets:
        targets = np.empty((len(clips), frames, len(self.classes)), np.float32)
        for place, spans in enumerate(clips):
            targets[place] = frame_targets(spans, frames, len(self.classes), self._recipe.label_encoding)
        return targets

    def frame_labels(self, rows: Rows) -> Targets:
        """Return the targets of whole rows of the strong split."""
        cache = self.caches["strong"]
        starts = cache.starts[rows] // self._frames_per_score
        clips = [
            self._spans[recording] - (start, start, 0, 0)
            for recording, start in zip(cache.recordings[rows], starts, strict=True)
        ]
        return self._encoded(clips, self._clip_scores)

    def _shuffled(self, split: Split, random: np.random.Generator) -> Rows:
        """Return an epoch's rows as (steps, batch size). No row comes again before all have come."""
        rows, size = self._rows[split], self._sizes.get(split, 0)
        needed = self.steps_per_epoch * size
        passes = [random.permutation(rows) for _ in range(needed // max(1, len(rows)) + 1)]
        return np.concatenate(passes)[:needed].reshape(self.steps_per_epoch, size)

    def _crop(self, batch: Batch, must_hold: Mapping[int, int], random: np.random.Generator) -> Batch:
        """Cut a random stretch from each clip. `must_hold` names a frame to keep in some strong clips."""
        length, hops = self._cropped_scores, self._frames_per_score
        starts = random.integers(self._clip_scores - length + 1, size=len(batch.levels)).tolist()
        for clip, frame in must_hold.items():
            earliest, latest = max(0, frame - length + 1), min(frame, self._clip_scores - length)
            starts[clip - len(batch.frame_labels)] = int(random.integers(earliest, latest + 1))
        levels = [
            clip[hops * start : hops * (start + length)]
            for clip, start in zip(torch.as_tensor(batch.levels), starts, strict=True)
        ]
        scores = np.array(starts[len(starts) - len(batch.frame_labels) :], int)[:, None] + np.arange(length)
        labels = np.take_along_axis(batch.frame_labels, scores[..., None], axis=1)
        cropped = Batch(torch.stack(levels), batch.tags, labels)
        if batch.embeddings is None:
            return cropped
        # An encoder's frames are longer than the network's, so the crop takes the nearest ones.
        frames_a_score = batch.embeddings.shape[1] / self._clip_scores
        count = max(1, round(length * frames_a_score))
        centres = np.array(starts)[:, None] + (np.arange(count) + 0.5) * length / count
        nearest = torch.from_numpy((centres * frames_a_score).astype(int))
        clips = torch.arange(len(starts))[:, None]
        return cropped._replace(embeddings=torch.as_tensor(batch.embeddings)[clips, nearest])

    def _stored(self, rows: dict[Split, Rows], random: np.random.Generator) -> Batch:
        rows["weak"], tags = self.tags.taught(rows["weak"], random)
        must_hold = {}
        if self._places:
            for clip in np.flatnonzero(
                random.random(len(rows["strong"])) < self._recipe.around_events
            ).tolist():
                rows["strong"][clip], must_hold[clip] = self._places.draw(random)
        by_split = (map(torch.as_tensor, self.caches[split].inputs(rows[split])) for split in self._sizes)
        levels, *embeddings = map(torch.cat, zip(*by_split, strict=True))
        batch = Batch(levels, tags, self.frame_labels(rows["strong"]), *embeddings)
        return self._crop(batch, must_hold, random) if self._cropped_scores < self._clip_scores else batch

    def _with_mixed(self, stored: Batch | None, mixer: Mixer, random: np.random.Generator) -> Batch:
        hops = self._frames_per_score
        frames = stored.levels.shape[1] if stored else self._cropped_scores * hops
        levels, events = mixer.clips(self._recipe.batch.mixed, frames, random)
        labels = self._encoded([each / (hops, hops, 1, 1) for each in events], frames // hops)
        if not stored:
            return Batch(levels, self.tags.of_recordings[:0], labels)
        held = torch.as_tensor(stored.levels)
        joined = torch.cat([held, Device(held.device.type).tensor(levels)])
        return Batch(joined, stored.tags, np.concatenate([stored.frame_labels, labels]))

    def epoch(self, random: np.random.Generator, clip_scores: ClipScorer | None = None) -> Iterator[Batch]:
        """`clip_scores` is the network's present view, which tells where in a long recording a tag holds."""
        searched = self.tags.candidates if "weak" in self._sizes else self.tags.candidates[:0]
        between_searches = math.ceil(_TRAINED_FOR_EACH_SEARCHED * len(searched) / self._recipe.batch.total)
        order = {split: self._shuffled(split, random) for split in TRAINING_SPLITS}
        for step in range(self.steps_per_epoch):
            if clip_scores and len(searched) and step % between_searches == 0:
                self.tags.share_out(clip_scores(self.caches["weak"], searched))
            rows = {split: each[step] for split, each in order.items()}
            stored = self._stored(rows, random) if self._sizes else None
            batch = self._with_mixed(stored, self._mixer, random) if self._mixer else stored
            assert batch, "a recipe with mixed clips needs a mixer"
            yield batch
