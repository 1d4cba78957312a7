"""A fitted decoder with its thresholds swept."""

from pathlib import Path

from mrsed.core.events import IndexedEvents
from mrsed.core.files import read_json
from mrsed.core.scores import Scores
from mrsed.decoding.decode import BeforeThreshold
from mrsed.decoding.settings import THRESHOLDS, Decoder


def operating_points(scores: Scores, decoder: Path) -> list[IndexedEvents]:
    """Return the events at each of `THRESHOLDS`."""
    rules = Decoder.model_validate(read_json(decoder)).rules
    prepared = BeforeThreshold(scores, [rules[name] for name in scores.classes])
    return [prepared.events(threshold) for threshold in THRESHOLDS]
