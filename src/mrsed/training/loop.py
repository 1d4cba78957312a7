"""A whole training: epochs, the choice of epoch, checkpoints."""

import logging
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from mrsed.core.events import IndexedEvents
from mrsed.core.progress import progress
from mrsed.core.tsv import write_tsv
from mrsed.decoding.decode import BeforeThreshold
from mrsed.errors import InputError
from mrsed.metrics.matching import match_events
from mrsed.metrics.scored_labels import hardened
from mrsed.metrics.unannotated import Unannotated
from mrsed.model import storage
from mrsed.model.device import Device
from mrsed.model.inference import score_recordings
from mrsed.native.switch import kernel_mode
from mrsed.training.data import TrainingData
from mrsed.training.losses import Losses
from mrsed.training.mean_teacher import MeanTeacher
from mrsed.training.recipe import Training

_STEPS_BETWEEN_CHECKS = 50  # looking at the loss makes a GPU wait

log = logging.getLogger(__name__)


@dataclass
class Outcome:
    history: list[dict[str, float]] = field(default_factory=list)  # a row an epoch
    kept_epoch: int = 0
    kept_network: dict[str, Any] = field(default_factory=dict)  # as `storage.describe` gives it
    # Each that some epoch was trained under. Checkpoints of format 1 have none.
    conditions: list[dict[str, Any]] = field(default_factory=list)

    def write_history(self, path: Path) -> None:
        write_tsv(path, pd.DataFrame(self.history), decimals=6)


def _run_epoch(learner: MeanTeacher, data: TrainingData, seed: int, epochs_done: int) -> dict[str, float]:
    # Seeding each epoch afresh lets a resumed training repeat an undisturbed one exactly.
    random = np.random.default_rng([seed, epochs_done])
    torch.manual_seed(int(random.integers(2**62)))
    steps, batches = data.steps_per_epoch, data.epoch(random, learner.clip_scores)
    total = torch.zeros(len(Losses._fields), dtype=torch.float32, device=learner.device.name)
    for step in progress(range(steps), f"steps of epoch {epochs_done + 1}"):
        total += learner.step(next(batches), epochs_done + step / steps)
        if step % _STEPS_BETWEEN_CHECKS == 0 or step == steps - 1:
            watched = (total, *learner.student.parameters())
            if not torch.stack([tensor.isfinite().all() for tensor in watched]).all():
                raise InputError(
                    f"the loss is not finite by step {step + 1} of epoch {epochs_done + 1}; "
                    "lower the recipe's learning_rate"
                )
    return {f"{name}_loss": loss for name, loss in zip(Losses._fields, (total / steps).tolist(), strict=True)}


def _held_out_f1(learner: MeanTeacher, data: TrainingData) -> float:
    scores = score_recordings(learner.student, data.caches["strong"], data.held_out, learner.device)
    rule = learner.recipe.holdout_decoder
    names, classes, labels = scores.filenames, scores.classes, data.strong_labels
    estimate = BeforeThreshold(scores, [rule] * len(classes)).events(rule.threshold)
    likely = hardened(labels)
    reference, scored = (
        IndexedEvents.from_table(likely, names, classes),
        Unannotated(labels, names, classes).scored,
    )
    return float(match_events(scored(reference), scored(estimate), len(names), len(classes)).macro_f1())


def _resume(learner: MeanTeacher, checkpoint: Path) -> Outcome:
    if not checkpoint.exists():
        return Outcome()
    try:
        saved = storage.load(checkpoint, "checkpoint")
    except InputError as error:
        raise InputError(f"{error}. Delete it to train this model from the start.") from error
    learner.restore(saved["learner"])
    log.info("Resuming after epoch %d", len(saved["outcome"]["history"]))
    return Outcome(**saved["outcome"])


def train(training: Training, data: TrainingData, checkpoint: Path, device: Device) -> Outcome:
    """Carries on from `checkpoint` if it exists. The history so far is kept beside it, as a TSV."""
    torch.manual_seed(training.seed)
    learner, epochs = MeanTeacher(training, data.classes, device), training.recipe.epochs
    outcome = _resume(learner, checkpoint)
    if len(outcome.history) < epochs and data.hold_on(device):
        log.info("The features are held in the GPU's memory")
    if not outcome.history:
        log.info("Training on %s, up to step %d", device, epochs * data.steps_per_epoch)
        learner.fit_scaling(data.all_levels(), data.all_embeddings())
    for epoch in range(len(outcome.history) + 1, epochs + 1):
        started = time.monotonic()
        row = _run_epoch(learner, data, training.seed, epoch - 1)
        if data.held_out:
            row["held_out_f1"] = _held_out_f1(learner, data)
        if not data.held_out or all(
            row["held_out_f1"] > earlier["held_out_f1"] for earlier in outcome.history
        ):
            outcome.kept_epoch, outcome.kept_network = epoch, storage.describe(learner.student)
        if (conditions := device.conditions() | {"kernels": kernel_mode()}) not in outcome.conditions:
            outcome.conditions.append(conditions)
        outcome.history.append({"epoch": epoch, **row, "seconds": time.monotonic() - started})
        storage.save(checkpoint, "checkpoint", {"learner": learner.state(), "outcome": vars(outcome)})
        outcome.write_history(checkpoint.with_suffix(".tsv"))
        # A loss that the recipe does not use stays at zero.
        shown = (f"{name} {value:.3f}" for name, value in row.items() if value or name == "held_out_f1")
        log.info("Epoch %d of %d: %s", epoch, epochs, ", ".join(shown))
    return outcome
