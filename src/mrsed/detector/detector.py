"""A trained system as one object and one file."""

import copy
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np
import numpy.typing as npt
import pandas as pd

from mrsed.core.audio import stream_array, stream_audio
from mrsed.core.events import Events
from mrsed.core.kinds import is_foreign
from mrsed.core.scores import Scores
from mrsed.core.settings import naming
from mrsed.decoding.decode import decode
from mrsed.decoding.settings import Decoder, Fusion
from mrsed.detector.scoring import Group, Recording, score_groups
from mrsed.errors import InputError
from mrsed.model import storage
from mrsed.model.device import Device, named_device
from mrsed.model.encoders.encoder import Encoder
from mrsed.model.encoders.loading import rebuild_encoder
from mrsed.model.network import Network

Audio: TypeAlias = str | PathLike[str] | npt.ArrayLike
Threshold: TypeAlias = float | Mapping[str, float]


def _require_fit(
    networks: Sequence[Network], decoder: Decoder, fusion: Fusion, encoders: Mapping[str, Encoder]
) -> None:
    needed = {(each.encoder, each.width) for network in networks if (each := network.settings.embedded)}
    if needed != {(name, encoder.width) for name, encoder in encoders.items()}:
        raise ValueError("a detector needs the encoders that its networks were trained with, and no other")
    if len({(each.classes, each.front_end.sample_rate) for each in networks}) != 1:
        raise ValueError("a detector needs networks with the same classes and sample rate")
    if set(decoder.rules) != set(networks[0].classes):
        raise ValueError("the decoder must have a rule for each class of the networks, and no other")
    if decoder.calibration and set(decoder.calibration) != set(decoder.rules):
        raise ValueError("the decoder must calibrate all of its classes or none")
    fusion.weights_of(len(networks))


class Detector:
    """Finds sound events with one network or the fusion of several, and a decoder."""

    def __init__(
        self,
        networks: Sequence[Network],
        decoder: Decoder,
        provenance: dict[str, Any] | None = None,
        device: Device | str | None = None,
        fusion: Fusion | None = None,
        encoders: Mapping[str, Encoder] | None = None,
    ) -> None:
        self.fusion = fusion or Fusion()
        _require_fit(networks, decoder, self.fusion, encoders or {})
        self.device = device if isinstance(device, Device) else named_device(device or "auto")
        self.networks = [network.to(self.device.name).eval() for network in networks]
        self.encoders = {name: each.to(self.device.name) for name, each in (encoders or {}).items()}
        self.decoder, self.provenance = decoder, provenance or {}
        self.classes = networks[0].classes
        self.sample_rate = networks[0].front_end.sample_rate
        self.frame_seconds = min(network.frame_seconds for network in networks)

    @property
    def needs_hertz(self) -> dict[str, float]:
        """The frequency up to which each class must be heard, if `mrsed train` measured it."""
        return dict(self.provenance.get("needs_hertz", {}))

    def __repr__(self) -> str:
        return f"<Detector of {', '.join(self.classes)} at {self.sample_rate} Hz>"

    @classmethod
    def load(
        cls, path: str | PathLike[str], device: Device | str | None = None, networks: Collection[str] = ()
    ) -> Self:
        """Runs no code from the file. A damaged or foreign file raises `InputError`.

        The `device` may be named as `auto`, `cpu`, `cuda` or `cuda:N`. If the file holds a network or a
        decoder of a class from outside mrsed, `networks` must list it as `package.module:Class`.
        """
        content = storage.load(Path(path), "detector")
        try:
            members = [storage.rebuild(member, Path(path), networks) for member in content["members"]]
            for rule in content["decoder"]["rules"].values():
                if is_foreign(method := str(rule["method"])) and method not in networks:
                    raise InputError(
                        f"{path}: has a decoder of the class {method!r}, and loading it would run that "
                        "module's code. If you trust it, name it with --network, or with `networks` in Python"
                    )
            decoder, provenance = Decoder.model_validate(content["decoder"]), dict(content["provenance"])
            fusion = Fusion.model_validate(content.get("fusion", {}))  # format 1 has only the paper's
            encoders = {
                name: rebuild_encoder(each, Path(path)) for name, each in content.get("encoders", {}).items()
            }
            _require_fit(members, decoder, fusion, encoders)
        except InputError:
            raise
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path}: is damaged: its parts do not make a detector") from error
        return cls(members, decoder, provenance, device, fusion, encoders)

    def save(self, path: str | PathLike[str]) -> None:
        content = {
            "classes": list(self.classes),
            "members": [storage.describe(network) for network in self.networks],
            "encoders": {name: encoder.describe() for name, encoder in self.encoders.items()},
            "fusion": self.fusion.model_dump(mode="json"),
            "decoder": self.decoder.model_dump(mode="json"),
            "provenance": self.provenance,
        }
        storage.save(Path(path), "detector", content)

    def with_threshold(self, threshold: Threshold) -> Self:
        """Return a copy with one new threshold for all classes, or with a mapping's for those it names."""
        chosen = dict(threshold) if isinstance(threshold, Mapping) else dict.fromkeys(self.classes, threshold)
        rules = dict(self.decoder.rules)
        for name, value in chosen.items():
            if name not in rules:
                raise InputError(f"the detector has no class {name}; choose from {', '.join(self.classes)}")
            with naming(name):
                rules[name] = rules[name].model_validate(dict(rules[name]) | {"threshold": value})
        changed = copy.copy(self)
        changed.decoder = self.decoder.model_copy(update={"rules": rules})
        untuned = {*self.provenance.get("thresholds_set_later", ()), *chosen}
        changed.provenance = self.provenance | {"thresholds_set_later": sorted(untuned)}
        return changed

    def detect(
        self,
        audio: Audio,
        sample_rate: float | None = None,
        *,
        channel: int | None = None,
        threshold: Threshold | None = None,
    ) -> Events:
        """Return the events of a file, or of an array and its `sample_rate`, by onset.

        The columns are filename, onset, offset (in seconds), event_label and confidence. A `channel` is
        counted from 1; without one, all are mixed. A `threshold` is as `with_threshold` takes it.
        """
        detector = self if threshold is None else self.with_threshold(threshold)
        groups = self._score_one(audio, sample_rate, channel)
        return pd.concat([detector.events(group.scores()) for group in groups])

    def frame_scores(
        self, audio: Audio, sample_rate: float | None = None, *, channel: int | None = None
    ) -> pd.DataFrame:
        """Return scores from 0 to 1, with a column for each class and each frame's onset as the index."""
        groups = self._score_one(audio, sample_rate, channel)
        values = np.hstack([part.values for group in groups for part in group.scores()])
        onsets = pd.Index(np.arange(len(values)) * self.frame_seconds, name="onset")
        return pd.DataFrame(values, onsets, list(self.classes), copy=False)

    def score(self, recordings: Iterable[Recording]) -> Iterator[Group]:
        """Score many recordings in groups, which share batches. `events` decodes a group's scores."""
        return score_groups(self.networks, self.encoders, self.fusion, recordings, self.device)

    def events(self, parts: Iterable[Scores]) -> Events:
        """Decode scores that come a few classes at a time, and sort the events by recording and onset."""
        tables = []
        for scores in parts:
            table = decode(scores, self.decoder)
            tables.append(table.assign(recording=pd.Index(scores.filenames).get_indexer(table["filename"])))
        events = pd.concat(tables).sort_values(["recording", "onset"], ignore_index=True)
        return events.drop(columns="recording")

    def _score_one(self, audio: Audio, sample_rate: float | None, channel: int | None) -> Iterator[Group]:
        if isinstance(audio, str | PathLike):
            if sample_rate is not None:
                raise InputError(
                    f"{audio}: a file states its own sample rate; give sample_rate only with an array"
                )
            recording = Recording(
                Path(audio).name,
                stream_audio(Path(audio), self.sample_rate, channel),
            )
        elif sample_rate is None:
            raise InputError("an array needs its sample_rate")
        else:
            recording = Recording("", stream_array(audio, sample_rate, self.sample_rate, channel))
        return self.score([recording])
