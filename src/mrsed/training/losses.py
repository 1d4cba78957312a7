"""What training minimises. A target that is NaN is not annotated, and adds nothing to any loss."""

from typing import NamedTuple

from torch import Tensor, cat
from torch.nn.functional import binary_cross_entropy_with_logits, max_pool1d, mse_loss

from mrsed.model.network import Outputs

_EDGE_FRAMES = 3  # about the 200 ms by which an onset may be wrong, at the usual frame length


class Losses(NamedTuple):
    weak: Tensor
    strong: Tensor
    consistency: Tensor  # before its weight


def _cross_entropy(logits: Tensor, targets: Tensor, weights: Tensor | float = 1) -> Tensor:
    return binary_cross_entropy_with_logits(
        logits, targets.nan_to_num(), (targets >= 0).to(targets.dtype) * weights
    )


def losses(student: Outputs, teacher: Outputs | None, tags: Tensor, frame_labels: Tensor) -> Losses:
    """The batch starts with the clips that have `tags`, and ends with those that have `frame_labels`."""
    weak = strong = consistency = student.clip_scores.new_zeros(())
    if len(tags):
        weak = _cross_entropy(student.clip_scores[: len(tags)].logit(1e-7), tags)
    if len(frame_labels):
        strong = _cross_entropy(student.frame_logits[-len(frame_labels) :], frame_labels)
    if teacher is not None:
        consistency = mse_loss(student.frame_scores, teacher.frame_scores)
        consistency = consistency + mse_loss(student.clip_scores, teacher.clip_scores)
    return Losses(weak, strong, consistency)


def edge_loss(frame_logits: Tensor, frame_labels: Tensor) -> Tensor:
    """Events are scored by their ends, which are too few of the frames to count in the cross-entropy.

    This adds the cross-entropy near each end, and the error in how the scores change over a few frames.
    """
    errors = frame_logits.sigmoid() - frame_labels
    # This avoids `pad`, whose gradient is summed in no fixed order on CUDA.
    changes = cat([errors[:, :1].expand(-1, _EDGE_FRAMES, -1), errors], dim=1)[:, :-_EDGE_FRAMES] - errors
    # An unannotated frame is neither the highest nor the lowest, so the end of an unsure span is no edge.
    labels = frame_labels.transpose(1, 2)
    highest, lowest = (
        sign * max_pool1d((sign * labels).nan_to_num(-1), _EDGE_FRAMES, 1, _EDGE_FRAMES // 2)
        for sign in (1, -1)
    )
    near_edge = (highest - lowest).transpose(1, 2)
    return _cross_entropy(frame_logits, frame_labels, near_edge) + changes.nan_to_num().square().mean()
