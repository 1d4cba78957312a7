"""One step of mean-teacher training."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, mse_loss

from mrsed.features.levels import Levels
from mrsed.model.device import Device
from mrsed.model.network import CRNN, Outputs
from mrsed.training.augmentation import add_noise, filter_augment
from mrsed.training.data import Batch
from mrsed.training.recipe import Training


class Losses(NamedTuple):
    weak: Tensor
    strong: Tensor
    consistency: Tensor  # before its weight


def losses(student: Outputs, teacher: Outputs | None, tags: Tensor, frame_labels: Tensor) -> Losses:
    """The batch starts with the clips that have `tags`, and ends with those that have `frame_labels`."""
    weak = strong = consistency = student.clip_scores.new_zeros(())
    if len(tags):
        weak = binary_cross_entropy_with_logits(student.clip_scores[: len(tags)].logit(1e-7), tags)
    if len(frame_labels):
        strong = binary_cross_entropy_with_logits(student.frame_logits[-len(frame_labels) :], frame_labels)
    if teacher is not None:
        consistency = mse_loss(student.frame_scores, teacher.frame_scores)
        consistency = consistency + mse_loss(student.clip_scores, teacher.clip_scores)
    return Losses(weak, strong, consistency)


class MeanTeacher:
    def __init__(self, training: Training, classes: Sequence[str], device: Device) -> None:
        self.recipe, self.device = training.recipe, device
        self.student = CRNN(training.network, classes).to(device.name)
        self.teacher = CRNN(training.network, classes).to(device.name).requires_grad_(False)
        self.optimiser = torch.optim.Adam(self.student.parameters(), fused=True)
        self.steps_done = 0

    def fit_scaling(self, batches: Iterable[Levels]) -> None:
        """Measure the mean and deviation that standardise each band."""
        sums = torch.zeros(2, len(self.student.band_mean), dtype=torch.float64, device=self.device.name)
        count = 0
        for levels in batches:
            heard = self.student.within_range(self.device.decibels(levels)).flatten(0, 1).double()
            sums += torch.stack([heard.sum(dim=0), heard.square().sum(dim=0)])
            count += len(heard)
        mean, mean_square = sums / count
        for network in (self.student, self.teacher):
            network.band_mean.copy_(mean)
            # A band above the recordings' bandwidth may never vary.
            network.band_deviation.copy_((mean_square - mean.square()).clamp(min=1e-2).sqrt())

    def step(self, batch: Batch, epochs_done: float) -> Tensor:
        """Returns the `Losses` as one tensor, left on the device so that no step waits for it."""
        recipe, teacher_outputs = self.recipe, None
        decibels = self.device.decibels(batch.levels)
        if recipe.filter_augment_db:
            decibels = filter_augment(decibels, recipe.filter_augment_db)
        with self.device.autocast():
            if recipe.consistency_weight:
                teacher_outputs = self.teacher.train()(add_noise(decibels, recipe.teacher_snr_db))
            outputs = self.student.train()(decibels)
        targets = (torch.from_numpy(each).to(self.device.name) for each in (batch.tags, batch.frame_labels))
        parts = losses(outputs, teacher_outputs, *targets)

        self.optimiser.zero_grad()
        weight = recipe.consistency_weight * recipe.ramp(epochs_done)
        (parts.weak + parts.strong + weight * parts.consistency).backward()
        self.optimiser.param_groups[0]["lr"] = recipe.learning_rate_at(epochs_done)
        self.optimiser.step()
        self.steps_done += 1
        if recipe.consistency_weight:
            decay = min(1 - 1 / (self.steps_done + 1), recipe.teacher_decay)
            with torch.no_grad():
                torch._foreach_lerp_([*self.teacher.parameters()], [*self.student.parameters()], 1 - decay)
        return torch.stack(parts).detach()

    def state(self) -> dict[str, Any]:
        parts = {name: getattr(self, name).state_dict() for name in ("student", "teacher", "optimiser")}
        return {**parts, "steps_done": self.steps_done}

    def restore(self, state: dict[str, Any]) -> None:
        for name in ("student", "teacher", "optimiser"):
            getattr(self, name).load_state_dict(state[name])
        self.steps_done = state["steps_done"]
