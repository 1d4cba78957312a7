"""Settles each class's decoding rule, on the validation split where the decoder tunes anything."""

from pathlib import Path

from pydantic import Json

from mrsed.core.files import read_json, write_json
from mrsed.decoding.settings import Decoder, DecoderSettings
from mrsed.workflow.steps.run import run


def main(
    settings: Json[DecoderSettings], classes: Path, scores: list[Path], labels: list[Path], decoder: Path
) -> None:
    """`scores` and `labels` hold one file each when there is something to tune, and none otherwise."""
    if settings.tune:
        # These imports take longer than all the rest of an untuned job.
        from mrsed.core.events import read_labels
        from mrsed.core.scores import read_scores
        from mrsed.decoding.tuning import fit_decoder

        fitted = fit_decoder(settings, read_scores(scores[0]), read_labels(labels[0]))
    else:
        fitted = Decoder(rules=dict.fromkeys(read_json(classes), settings.untuned()))
    write_json(decoder, fitted.model_dump(mode="json"))


if __name__ == "__main__":
    run(main)
