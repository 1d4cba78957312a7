"""A trained system as one object and one file."""

from collections.abc import Iterable, Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np
import numpy.typing as npt
import pandas as pd
import torch

from mrsed.core.audio import stream_array, stream_audio
from mrsed.core.events import Events
from mrsed.core.scores import Scores
from mrsed.decoding.decode import decode
from mrsed.decoding.settings import Decoder, Fusion
from mrsed.detector.scoring import Group, Recording, look_ahead, score_groups
from mrsed.errors import InputError
from mrsed.model import storage
from mrsed.model.device import Device, best_device
from mrsed.model.network import CRNN

Audio: TypeAlias = str | PathLike[str] | npt.ArrayLike


class Detector:
    """Finds sound events with one network or the fusion of several, and a decoder."""

    def __init__(
        self,
        networks: Sequence[CRNN],
        decoder: Decoder,
        provenance: dict[str, Any] | None = None,
        device: Device | None = None,
        fusion: Fusion | None = None,
    ) -> None:
        self.fusion = fusion or Fusion()
        self.fusion.weights_of(len(networks))
        if len({(each.classes, each.front_end.sample_rate) for each in networks}) != 1:
            raise ValueError("a detector needs networks with the same classes and sample rate")
        if set(decoder.rules) != set(networks[0].classes):
            raise ValueError("the decoder must have a rule for each class of the networks, and no other")
        self.device = device or best_device()
        self.networks = [network.to(self.device.name).eval() for network in networks]
        self.decoder, self.provenance = decoder, provenance or {}
        self.classes = networks[0].classes
        self.sample_rate = networks[0].front_end.sample_rate
        self.frame_seconds = min(network.front_end.score_seconds for network in networks)

    def __repr__(self) -> str:
        return f"<Detector of {', '.join(self.classes)} at {self.sample_rate} Hz>"

    @classmethod
    def load(cls, path: str | PathLike[str], device: Device | None = None) -> Self:
        """Runs no code from the file. A damaged or foreign file raises `InputError`."""
        content = storage.load(Path(path), "detector")
        try:
            with torch.random.fork_rng(devices=[]):  # building a network draws weights
                networks = [storage.rebuild(member) for member in content["members"]]
            decoder, provenance = Decoder.model_validate(content["decoder"]), content["provenance"]
            return cls(
                networks, decoder, provenance, device, Fusion.model_validate(content.get("fusion", {}))
            )
        except (KeyError, TypeError, ValueError, RuntimeError) as error:
            raise InputError(f"{path}: is damaged: its parts do not make a detector") from error

    def save(self, path: str | PathLike[str]) -> None:
        content = {
            "classes": list(self.classes),
            "members": [storage.describe(network) for network in self.networks],
            "fusion": self.fusion.model_dump(mode="json"),
            "decoder": self.decoder.model_dump(mode="json"),
            "provenance": self.provenance,
        }
        storage.save(Path(path), "detector", content)

    def detect(self, audio: Audio, sample_rate: float | None = None) -> Events:
        """The events of a file, or of an array and its `sample_rate`, by onset.

        The columns are filename, onset, offset (in seconds), event_label and confidence.
        """
        groups = self._score_one(audio, sample_rate)
        return pd.concat([self.events(group.scores()) for group in groups])

    def frame_scores(self, audio: Audio, sample_rate: float | None = None) -> pd.DataFrame:
        """Scores from 0 to 1, with a column for each class, indexed by the start of each frame in seconds."""
        groups = self._score_one(audio, sample_rate)
        values = np.hstack([part.values for group in groups for part in group.scores()])
        onsets = pd.Index(np.arange(len(values)) * self.frame_seconds, name="onset")
        return pd.DataFrame(values, onsets, list(self.classes), copy=False)

    def score(self, recordings: Iterable[Recording]) -> Iterator[Group]:
        """For many recordings, which then share batches. `events` decodes a group's scores."""
        recordings, compiled = look_ahead(self.networks, recordings)
        return score_groups(self.networks, self.fusion, recordings, self.device, compiled)

    def events(self, parts: Iterable[Scores]) -> Events:
        """From the scores of the same recordings, some classes at a time; by recording, onset and class."""
        tables = []
        for scores in parts:
            table = decode(scores, self.decoder)
            tables.append(table.assign(recording=pd.Index(scores.filenames).get_indexer(table["filename"])))
        events = pd.concat(tables).sort_values(["recording", "onset"], ignore_index=True)
        return events.drop(columns="recording")

    def _score_one(self, audio: Audio, sample_rate: float | None) -> Iterator[Group]:
        # Always compiled: more calls are likely, and a recording's scores should not depend on earlier ones.
        return score_groups(
            self.networks, self.fusion, [self._recording(audio, sample_rate)], self.device, compiled=True
        )

    def _recording(self, audio: Audio, sample_rate: float | None) -> Recording:
        if isinstance(audio, str | PathLike):
            if sample_rate is not None:
                raise InputError(
                    f"{audio}: a file states its own sample rate; give sample_rate only with an array"
                )
            return Recording(Path(audio).name, stream_audio(Path(audio), self.sample_rate))
        if sample_rate is None:
            raise InputError("an array needs its sample_rate")
        return Recording("", stream_array(audio, sample_rate, self.sample_rate))
