"""Carries on from the checkpoints of version 0.2.0, which named them in another way."""

from pathlib import Path
from typing import Any

from mrsed.core.digests import digest
from mrsed.model import storage
from mrsed.training.data import TrainingData
from mrsed.training.recipe import Training

# The key of the code that trains as 0.2.0's did, and the digest that 0.2.0 had for it.
_SAME_CODE = {"version 1, crnn version 1": "10789323cefd1b57"}
# The settings that 0.2.0 had, by the key that they are under.
_KEYS = {
    "network": "front_end mel_pooling architecture",
    "front_end": "fft window hop mel_bands window_overlap sample_rate clip_seconds",
    "architecture": "filters pooling dropout batch_norm_momentum gru_units gru_layers linear_deviation"
    " normalise_level bandwidth",
    "recipe": "architecture batch mixing epochs steps_per_epoch optimiser learning_rate schedule ramp_epochs"
    " consistency_weight teacher_decay teacher_snr_db edge_weight filter_augment_db crop_seconds"
    " training_share holdout_seed holdout_decoder",
    "batch": "weak unlabelled strong mixed",
    "mixing": "events snr_db max_polyphony class_gap_seconds pitch_semitones stretch filter_db",
    "holdout_decoder": "method threshold median_seconds",
}


def _as_it_was(value: Any, key: str) -> Any:
    return {name: _as_it_was(value[name], name) for name in _KEYS[key].split()} if key in _KEYS else value


def earlier_name(settings: Training, code: str, content: str) -> str | None:
    """Return the name that 0.2.0 gave the checkpoint of this training, or None if it had no such training."""
    batch = settings.recipe.batch
    # Version 0.2.0 floored the labels of stored clips, and not those of mixed ones.
    if settings.network.kind != "crnn" or (batch.mixed and batch.strong):
        return None
    old = {key: _as_it_was(value, key) for key, value in settings.model_dump(mode="json").items()}
    recipe = old["recipe"] | {"label_encoding": "share" if batch.mixed else "floor"}
    if Training.model_validate(old | {"recipe": recipe}) != settings:
        return None
    return f"{digest([old, _SAME_CODE.get(code, code), content])}.pt"


def adopt_earlier_checkpoint(checkpoint: Path, settings: Training, code: str, data: TrainingData) -> None:
    taught_tags_wrongly = settings.recipe.batch.weak and len(data.tags.candidates)
    if checkpoint.exists() or taught_tags_wrongly:
        return
    name = earlier_name(settings, code, data.content_digest())
    if name and checkpoint.with_name(name).exists():
        saved = storage.load(checkpoint.with_name(name), "checkpoint")
        outcome = saved["outcome"] | {"conditions": [{"versions": {"mrsed": "0.2.0"}}]}
        storage.save(checkpoint, "checkpoint", {"learner": saved["learner"], "outcome": outcome})
