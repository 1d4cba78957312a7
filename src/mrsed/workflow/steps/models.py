"""The steps that need PyTorch: from a corpus to features, models, their scores and detectors."""

import logging
import platform
import shutil
import time
from itertools import starmap, zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import torch

from mrsed.core.digests import digest
from mrsed.core.events import read_labels
from mrsed.core.files import atomic, read_json, remove_partials, write_json
from mrsed.core.manifest import Clips, read_clips
from mrsed.core.scores import write_scores
from mrsed.core.settings import departures
from mrsed.core.tsv import write_tsv
from mrsed.corpora.settings import TRAINING_SPLITS
from mrsed.corpora.synthesis.settings import locate
from mrsed.decoding.settings import Decoder, Fusion
from mrsed.detector.detector import Detector
from mrsed.errors import InputError
from mrsed.features.cache import FeatureCache
from mrsed.features.extraction import extract_features
from mrsed.features.settings import FrontEnd
from mrsed.model import storage
from mrsed.model.device import Device, job_device
from mrsed.model.embeddings import extract_embeddings
from mrsed.model.encoders.encoder import Encoder
from mrsed.model.encoders.loading import load_encoder, rebuild_encoder
from mrsed.model.inference import score_recordings
from mrsed.model.settings import Embedded
from mrsed.training import loop
from mrsed.training.data import TrainingData
from mrsed.training.mixing import Mixer
from mrsed.training.recipe import Training
from mrsed.workflow.upgrade import adopt_earlier_checkpoint

SAMPLE_SECONDS = 120
PASSES = 5

log = logging.getLogger(__name__)


def features(settings: FrontEnd, clips: Path, cache: Path) -> None:
    """Computes the feature cache of one split at one resolution."""
    extract_features(read_clips(clips), settings, cache)


def fetch_encoder(source: str, stored: Path) -> None:
    """Stores an encoder whole, so that no later job needs its source or a network connection."""
    storage.save(stored, "encoder", {"encoder": load_encoder(source).describe()})


def _stored_encoder(path: Path) -> Encoder:
    return rebuild_encoder(storage.load(path, "encoder")["encoder"], path)


def embeddings(settings: FrontEnd, clips: Path, stored: Path, cache: Path) -> None:
    """Computes an encoder's embeddings of the windows of one split."""
    with job_device() as device:
        extract_embeddings(read_clips(clips), settings, _stored_encoder(stored).to(device.name), cache)


def _training_data(
    settings: Training,
    holds_out: int,
    classes: list[str],
    clips: list[Path],
    labels: list[Path],
    caches: list[FeatureCache],
) -> TrainingData:
    tables = list(map(read_labels, labels))
    left_out = [
        set(listed["filename"][listed["fold"] == holds_out]) if holds_out else set()
        for listed in map(read_clips, clips)
    ]
    if holds_out and not any(left_out):
        raise InputError(f"the model holds out fold {holds_out}, but the corpus has no such fold")
    mixer = None
    if settings.recipe.batch.mixed:
        mixer = Mixer(settings.recipe.mixing, caches.pop(), tables.pop(), classes, left_out.pop())
    weak, _, strong = tables
    caches_by_split = dict(zip(TRAINING_SPLITS, caches, strict=True))
    left_out_by_split = dict(zip(TRAINING_SPLITS, left_out, strict=True))
    return TrainingData(settings, classes, caches_by_split, weak, strong, mixer, left_out_by_split)


def train(
    settings: Training,
    holds_out: int,
    code: str,
    classes: Path,
    clips: list[Path],
    labels: list[Path],
    features: list[Path],
    embeddings: list[Path],
    model: Path,
    history: Path,
    provenance: Path,
) -> None:
    """Each list has a file for each training split, and one for the isolated sounds if they are mixed."""
    log.debug("Training code: %s", code)
    caches = list(starmap(FeatureCache, zip_longest(features, embeddings)))
    if settings.recipe.encoder and (cache := caches[0].embeddings) is not None:
        embedded = Embedded(encoder=settings.recipe.encoder, width=cache.shape[2])
        network = settings.network.model_copy(update={"embedded": embedded})
        settings = settings.model_copy(update={"network": network})
    with job_device(settings.recipe.precision, settings.recipe.cuda_graph) as device:
        data = _training_data(settings, holds_out, read_json(classes), clips, labels, caches)
        # Checkpoints are undeclared, so that Snakemake cannot delete them. The name says what one is for.
        key = digest([departures(settings), code, data.content_digest()])
        remove_partials(checkpoint := model.parent / "checkpoints" / f"{key}.pt")
        adopt_earlier_checkpoint(checkpoint, settings, code, data)
        outcome = loop.train(settings, data, checkpoint, device)
    facts = {
        "recipe": settings.recipe.model_dump(mode="json"),
        "seed": settings.seed,
        "holds_out": holds_out,
        "epoch": outcome.kept_epoch,
        "code": code,
        # Those of the last epoch, and all of them if a training carried on under others.
        **outcome.conditions[-1],
        **({"conditions": outcome.conditions} if len(outcome.conditions) > 1 else {}),
    }
    outcome.write_history(history)
    write_json(provenance, facts)
    storage.save(model, "model", {"network": outcome.kept_network, "provenance": facts})


def import_model(file: str, classes: Path, model: Path, history: Path, provenance: Path) -> None:
    """Takes a model that was trained elsewhere. It has no history."""
    stored = storage.load(source := locate(file), "model")
    if (theirs := list(stored["network"]["classes"])) != (ours := read_json(classes)):
        raise InputError(
            f"{source}: has the classes {', '.join(theirs)}, but the corpus has {', '.join(ours)}"
        )
    if stored["network"]["settings"].get("embedded"):
        raise InputError(f"{source}: was trained with an encoder, which a model file does not hold")
    write_tsv(history, pd.DataFrame(columns=["epoch"]))
    write_json(provenance, stored["provenance"] | {"file": file})
    with atomic(model) as partial:
        shutil.copyfile(source, partial)


def predict(
    model: Path,
    holds_out: int,
    trusted: list[str],
    clips: Path,
    features: Path | None,
    embeddings: Path | None,
    scores: Path,
) -> None:
    """Scores every frame of those recordings of a split that the model has not heard."""
    stored, listed = storage.load(model, "model"), read_clips(clips)
    network = storage.rebuild(stored["network"], model, trusted)
    unheard = listed.index[listed["fold"].isin([0, holds_out])].tolist()
    precision = stored["provenance"].get("recipe", {}).get("precision", "auto")
    with job_device(precision) as device, TemporaryDirectory() as scratch:
        if not features:
            extract_features(listed, network.front_end, features := Path(scratch, "features.h5"))
        cache = FeatureCache(features, embeddings)
        write_scores(scores, score_recordings(network.to(device.name), cache, unheard, device))


def export_detector(
    name: str,
    fusion: Fusion,
    trusted: list[str],
    models: list[Path],
    encoders: list[Path],
    decoder: Path,
    about: Path,
    detector: Path,
) -> None:
    """Packs a system's models, encoders and decoder into one self-contained file."""
    members = {path: storage.load(path, "model") for path in models}
    provenance = {
        "system": name,
        "corpus": read_json(about)["title"],
        "members": [member["provenance"] for member in members.values()],
    }
    networks = [storage.rebuild(member["network"], path, trusted) for path, member in members.items()]
    if len({network.front_end.sample_rate for network in networks}) > 1:
        raise InputError(f"{name}: its members hear different sample rates, so they cannot be one detector")
    fitted = Decoder.model_validate(read_json(decoder))
    by_name = {path.stem: _stored_encoder(path) for path in encoders}
    Detector(networks, fitted, provenance, Device(), fusion, by_name).save(detector)


def sample(clips: Clips) -> Clips:
    """Choose clips of up to `SAMPLE_SECONDS` in all, or the shortest clip if all are longer."""
    shuffled = clips[clips["duration"] <= SAMPLE_SECONDS].sample(frac=1, random_state=0)
    if shuffled.empty:
        return clips.nsmallest(1, "duration")
    return shuffled[shuffled["duration"].cumsum() <= SAMPLE_SECONDS]


def _seconds(detector: Detector, clips: Clips) -> dict[str, float]:
    wall, cpu = time.perf_counter(), time.process_time()
    for path in clips["path"]:
        detector.detect(path)
    return {"wall": time.perf_counter() - wall, "cpu": time.process_time() - cpu}


def time_detectors(detectors: list[Path], trusted: list[str], clips: Path, output: Path) -> None:
    """Times detectors from audio files to events, on a sample of the clips."""
    with job_device() as device:
        loaded, chosen = (
            [Detector.load(path, device, trusted) for path in detectors],
            sample(read_clips(clips)),
        )
        # Taking turns, the detectors meet the same load from other jobs.
        passes = [[_seconds(detector, chosen) for detector in loaded] for _ in range(1 + PASSES)]
    processor = torch.cuda.get_device_name() if device.is_cuda else platform.machine()
    timing = {
        "clips": len(chosen),
        "audio_seconds": chosen["duration"].sum(),
        "passes": passes[1:],  # the first warms the caches
        "machine": f"{device} ({processor}, CPU threads: {torch.get_num_threads()})",
    }
    write_json(output, timing)
