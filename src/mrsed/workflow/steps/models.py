"""The steps that need PyTorch: from a corpus to features, models, their scores and detectors."""

import logging
import platform
import time
from importlib.metadata import version
from pathlib import Path

import torch

from mrsed.core.digests import digest
from mrsed.core.events import read_labels
from mrsed.core.files import read_json, remove_partials, write_json
from mrsed.core.manifest import Clips, read_clips
from mrsed.core.scores import write_scores
from mrsed.corpora.settings import TRAINING_SPLITS
from mrsed.decoding.settings import Decoder
from mrsed.detector.detector import Detector
from mrsed.features.cache import FeatureCache
from mrsed.features.extraction import extract_features
from mrsed.features.settings import FrontEnd
from mrsed.model import storage
from mrsed.model.device import Device, best_device, keep_freed_memory
from mrsed.model.gpus import claim_gpu
from mrsed.model.inference import score_recordings
from mrsed.training import loop
from mrsed.training.data import TrainingData
from mrsed.training.mixing import Mixer
from mrsed.training.recipe import Training

SAMPLE_SECONDS = 120
PASSES = 5

log = logging.getLogger(__name__)


def features(settings: FrontEnd, clips: Path, cache: Path) -> None:
    """Computes the feature cache of one split at one resolution."""
    extract_features(read_clips(clips), settings, cache)


def train(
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
    """Trains one model.

    There are `sounds` only if the recipe mixes them.
    """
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
    outcome = loop.train(settings, data, checkpoint, device)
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


def predict(model: Path, features: Path, scores: Path) -> None:
    """Scores every frame of one split with one model."""
    claim_gpu()
    keep_freed_memory()
    device, cache = best_device(), FeatureCache(features)
    network = storage.rebuild(storage.load(model, "model")["network"]).to(device.name)
    write_scores(scores, score_recordings(network, cache, range(len(cache.filenames)), device))


def export_detector(name: str, models: list[Path], decoder: Path, about: Path, detector: Path) -> None:
    """Packs a system's models and its decoder into one self-contained file."""
    members = [storage.load(path, "model") for path in models]
    provenance = {
        "system": name,
        "corpus": read_json(about)["title"],
        "members": [member["provenance"] for member in members],
    }
    networks = [storage.rebuild(member["network"]) for member in members]
    Detector(networks, Decoder.model_validate(read_json(decoder)), provenance, Device()).save(detector)


def sample(clips: Clips) -> Clips:
    """Up to `SAMPLE_SECONDS`, or the shortest clip if all are longer."""
    shuffled = clips[clips["duration"] <= SAMPLE_SECONDS].sample(frac=1, random_state=0)
    if shuffled.empty:
        return clips.nsmallest(1, "duration")
    return shuffled[shuffled["duration"].cumsum() <= SAMPLE_SECONDS]


def _seconds(detector: Detector, clips: Clips) -> dict[str, float]:
    wall, cpu = time.perf_counter(), time.process_time()
    for path in clips["path"]:
        detector.detect(path)
    return {"wall": time.perf_counter() - wall, "cpu": time.process_time() - cpu}


def time_detectors(detectors: list[Path], clips: Path, output: Path) -> None:
    """Times detectors from audio files to events, on a sample of the clips."""
    claim_gpu()
    loaded, chosen = [Detector.load(path) for path in detectors], sample(read_clips(clips))
    # Taking turns, the detectors meet the same load from other jobs.
    passes = [[_seconds(detector, chosen) for detector in loaded] for _ in range(1 + PASSES)]
    device = loaded[0].device
    processor = torch.cuda.get_device_name() if device.name == "cuda" else platform.machine()
    timing = {
        "clips": len(chosen),
        "audio_seconds": chosen["duration"].sum(),
        "passes": passes[1:],  # the first warms the caches
        "machine": f"{device} ({processor}, CPU threads: {torch.get_num_threads()})",
    }
    write_json(output, timing)
