"""Scores every frame of one split with one model."""

from pathlib import Path

from mrsed.core.scores import write_scores
from mrsed.features.cache import FeatureCache
from mrsed.model import storage
from mrsed.model.device import best_device, keep_freed_memory
from mrsed.model.gpus import claim_gpu
from mrsed.model.inference import score_recordings
from mrsed.workflow.steps.run import run


def main(model: Path, features: Path, scores: Path) -> None:
    claim_gpu()
    keep_freed_memory()
    device, cache = best_device(), FeatureCache(features)
    network = storage.rebuild(storage.load(model, "model")["network"]).to(device.name)
    write_scores(scores, score_recordings(network, cache, range(len(cache.filenames)), device))


if __name__ == "__main__":
    run(main)
