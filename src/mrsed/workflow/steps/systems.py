"""From the scores of a system's models to its events.

Each step imports what it needs, since importing pandas takes longer than all the rest of an untuned job.
"""

import csv
from pathlib import Path

from mrsed.core.files import read_json, write_json
from mrsed.decoding.settings import Decoder, DecoderSettings, Fusion
from mrsed.errors import InputError, some


def fuse(settings: Fusion, members: list[Path], clips: Path, scores: Path) -> None:
    from mrsed.core.scores import read_scores, write_scores
    from mrsed.decoding import fusion

    fused = fusion.fuse([read_scores(member) for member in members], settings)
    with clips.open(encoding="utf-8", newline="") as file:
        listed = sum(1 for _ in csv.DictReader(file, delimiter="\t"))
    if len(fused.filenames) < listed:  # the events of the others would all count as missed
        from mrsed.core.manifest import read_clips

        unscored = sorted(set(read_clips(clips)["filename"]) - set(fused.filenames))
        raise InputError(
            f"{clips}: no member of the system scored {some(unscored)}; "
            "a system needs a model that holds out each fold of the split"
        )
    write_scores(scores, fused)


def fit_decoder(
    settings: DecoderSettings, classes: Path, scores: list[Path], labels: list[Path], decoder: Path
) -> None:
    """Settles each class's rule. There are `scores` and `labels` only if there is something to tune."""
    if settings.tune:
        from mrsed.core.events import read_labels
        from mrsed.core.scores import read_scores
        from mrsed.decoding import tuning
        from mrsed.metrics.scored_labels import hardened

        fitted = tuning.fit_decoder(settings, read_scores(scores[0]), hardened(read_labels(labels[0])))
    else:
        fitted = Decoder(rules=dict.fromkeys(read_json(classes), settings.untuned()))
    write_json(decoder, fitted.model_dump(mode="json"))


def decode(scores: Path, decoder: Path, events: Path) -> None:
    from mrsed.core.events import write_labels
    from mrsed.core.scores import read_scores
    from mrsed.decoding import decode as decoding

    write_labels(events, decoding.decode(read_scores(scores), Decoder.model_validate(read_json(decoder))))
