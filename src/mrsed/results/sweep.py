"""A fitted decoder with its thresholds swept."""

from pathlib import Path

from mrsed.detection.decoding import before_threshold
from mrsed.detection.settings import THRESHOLDS, Decoder
from mrsed.events import IndexedEvents
from mrsed.files import read_json
from mrsed.scores import Scores


def operating_points(scores: Scores, decoder: Path) -> list[IndexedEvents]:
    """The events at each of `THRESHOLDS`."""
    rules = Decoder.model_validate(read_json(decoder)).rules
    prepared = before_threshold(scores, [rules[name] for name in scores.classes])
    return [prepared.events(threshold) for threshold in THRESHOLDS]
