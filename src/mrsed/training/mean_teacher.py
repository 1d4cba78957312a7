"""One step of mean-teacher training."""

import copy
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mrsed.errors import InputError
from mrsed.features.cache import FeatureCache
from mrsed.features.levels import Embeddings, Levels
from mrsed.model.device import Device
from mrsed.model.inference import batch_windows, on_device
from mrsed.model.network import build_network
from mrsed.training.adam import Adam
from mrsed.training.augmentation import add_noise, filter_augment, low_pass
from mrsed.training.data import Batch
from mrsed.training.graph import StepGraph
from mrsed.training.losses import edge_loss, losses
from mrsed.training.muon import Muon
from mrsed.training.recipe import Training
from mrsed.training.tags import Rows
from mrsed.training.targets import Targets

_PARTS = ("student", "teacher", "optimiser")


@torch.no_grad()
def move_towards(averages: list[Tensor], latest: list[Tensor], share: Tensor) -> None:
    """`torch._foreach_lerp_` has no fused form that takes its weight from the device."""
    moves = torch._foreach_sub(latest, averages)
    torch._foreach_mul_(moves, share)
    torch._foreach_add_(averages, moves)


class MeanTeacher:
    def __init__(self, training: Training, classes: Sequence[str], device: Device) -> None:
        self.recipe, self.device = training.recipe, device
        self.student = build_network(training.network, classes).to(device.name)
        self.teacher = build_network(training.network, classes).to(device.name).requires_grad_(False)
        self.optimiser = (
            Muon(self.student) if self.recipe.optimiser == "muon" else Adam(self.student.parameters())
        )
        self.steps_done = 0
        self._graph: StepGraph | None = None

    def fit_scaling(self, levels: Iterable[Levels], embeddings: Iterable[Embeddings] = ()) -> None:
        self.student.fit_scaling(map(self.device.decibels, levels), self.teacher)
        if self.student.settings.embedded:
            self.student.fit_embedding_scaling(map(self.device.tensor, embeddings), self.teacher)

    @torch.no_grad()
    def clip_scores(self, cache: FeatureCache, rows: Rows) -> Targets:
        """Returns the student's scores, as (rows, classes)."""
        size, student = batch_windows(cache.front_end, self.device), self.student.eval()
        batches = (
            on_device(cache.inputs(rows[at : at + size]), self.device) for at in range(0, len(rows), size)
        )
        with self.device.autocast():
            return torch.cat([student(*each).clip_scores for each in batches]).nan_to_num().cpu().numpy()

    def step(self, batch: Batch, epochs_done: float) -> Tensor:
        """Returns the `Losses` as one tensor, left on the device so that no step waits for it."""
        recipe = self.recipe
        rates = (
            recipe.learning_rate_at(epochs_done),
            recipe.consistency_weight * recipe.ramp(epochs_done),
            max(1 / (self.steps_done + 2), 1 - recipe.teacher_decay),
        )
        inputs = [
            self.device.tensor(each) for each in (np.array(rates, np.float32), *batch) if each is not None
        ]
        if self.device.replays_steps and not self._graph:
            before = copy.deepcopy(self.state())
            self._graph = StepGraph(self._learn, inputs)
            self.restore(before)
            self.student.zero_grad()  # a capture that failed may have left some
        self.steps_done += 1
        return self._graph(inputs) if self._graph else self._learn(*inputs)

    def _learn(
        self, rates: Tensor, levels: Tensor, tags: Tensor, frame_labels: Tensor, *embeddings: Tensor
    ) -> Tensor:
        """Does all of a step's work on the device, within the rules of `StepGraph`."""
        recipe, teacher_outputs = self.recipe, None
        learning_rate, consistency_weight, teacher_rate = rates.unbind()
        decibels = self.device.decibels(levels)
        if recipe.filter_augment_db:
            decibels = filter_augment(decibels, recipe.filter_augment_db)
        if recipe.low_pass_hertz:
            front_end = self.student.front_end
            share = min(1, 2 * recipe.low_pass_hertz / front_end.sample_rate)
            decibels = low_pass(decibels, front_end.bands_within(share))
        with self.device.autocast():
            if recipe.consistency_weight:
                noisy = add_noise(decibels, recipe.teacher_snr_db)
                teacher_outputs = self.teacher.train()(noisy, *embeddings)
            outputs = self.student.train()(decibels, *embeddings)
        if (given := outputs.frame_logits.shape[1:]) != (needed := frame_labels.shape[1:]):
            raise InputError(
                f"the network {recipe.network} gave {given[0]} frames of {given[1]} classes, "
                f"but time_pooling and the corpus need {needed[0]} of {needed[1]}"
            )
        parts = losses(outputs, teacher_outputs, tags, frame_labels)

        loss = parts.weak + parts.strong + consistency_weight * parts.consistency
        if recipe.edge_weight and len(frame_labels):
            loss += recipe.edge_weight * edge_loss(outputs.frame_logits[-len(frame_labels) :], frame_labels)
        loss.backward()
        self.optimiser.step(learning_rate)
        if recipe.consistency_weight:
            move_towards([*self.teacher.parameters()], [*self.student.parameters()], teacher_rate)
        return torch.stack(parts).detach()

    def state(self) -> dict[str, Any]:
        """Returns all that a step changes."""
        parts = {name: getattr(self, name).state_dict() for name in _PARTS}
        return {**parts, "steps_done": self.steps_done}

    def restore(self, state: dict[str, Any]) -> None:
        """Copies a state from any device into the present tensors, which a CUDA graph may hold."""
        for name in _PARTS:
            getattr(self, name).load_state_dict(state[name])
        self.steps_done = state["steps_done"]
