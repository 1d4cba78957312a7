"""Trains one model."""

from importlib.metadata import version
from pathlib import Path

from mrsed.core.digests import digest
from mrsed.core.events import read_labels
from mrsed.core.files import read_json, remove_partials
from mrsed.corpora.settings import TRAINING_SPLITS
from mrsed.features.cache import FeatureCache
from mrsed.model import storage
from mrsed.model.device import best_device, keep_freed_memory
from mrsed.model.gpus import claim_gpu
from mrsed.training.data import TrainingData
from mrsed.training.loop import train
from mrsed.training.mixing import Mixer
from mrsed.training.recipe import Training
from mrsed.workflow.steps.run import log, run


def main(
    settings: Training,
    code: str,
    classes: Path,
    features: list[Path],
    weak_labels: Path,
    strong_labels: Path,
    sounds: list[Path],
    sound_labels: list[Path],
    model: Path,
    history: Path,
) -> None:
    """There are `sounds` only if the recipe mixes them."""
    claim_gpu()
    keep_freed_memory()
    caches = {split: FeatureCache(path) for split, path in zip(TRAINING_SPLITS, features, strict=True)}
    labels = read_labels(weak_labels), read_labels(strong_labels)
    names, mixer = read_json(classes), None
    if sounds:
        mixer = Mixer(settings.recipe.mixing, FeatureCache(*sounds), read_labels(*sound_labels), names)
    data = TrainingData(settings.recipe, names, caches, *labels, mixer)
    # Checkpoints are undeclared, so that Snakemake cannot delete them. The name says what one is valid for.
    key = digest([settings.model_dump(mode="json"), code, data.content_digest()])
    checkpoint, device = model.parent / "checkpoints" / f"{key}.pt", best_device()
    remove_partials(checkpoint)
    log.debug("Training code: %s", code)
    outcome = train(settings, data, checkpoint, device)
    provenance = {
        "recipe": settings.recipe.model_dump(mode="json"),
        "seed": settings.seed,
        "epoch": outcome.kept_epoch,
        "device": str(device),
        "code": code,
        "versions": {name: version(name) for name in ("mrsed", "torch")},
    }
    outcome.write_history(history)
    storage.save(model, "model", {"network": outcome.kept_network, "provenance": provenance})


if __name__ == "__main__":
    run(main)
