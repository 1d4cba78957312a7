"""From an event's mean score to the chance that it is right: a logistic curve, after Platt (1999)."""

import numpy as np
import numpy.typing as npt

Floats = npt.NDArray[np.float64]

_MARGIN = 1e-4  # scores nearer than this to 0 or 1 say no more
_LEAST_SLOPE = 0.05  # so that within a class, confidence always ranks events as their scores do


def _logits(scores: Floats) -> Floats:
    inside = scores.clip(_MARGIN, 1 - _MARGIN)
    return np.log(inside / (1 - inside))


def calibrated(scores: Floats, lines: Floats) -> Floats:
    """`lines` has a slope and an intercept for each score."""
    return (1 + np.tanh((lines[:, 0] * _logits(scores) + lines[:, 1]) / 2)) / 2


def fit_lines(
    scores: Floats, is_right: npt.NDArray[np.bool_], labels: npt.NDArray[np.int64], classes: int
) -> Floats:
    """Fit a line for each class. All share a slope, and a rare class stays near the common intercept."""
    from scipy.optimize import minimize

    def lines(values: Floats) -> Floats:
        return np.column_stack([np.full(classes, values[0]), values[1] + values[2:]])

    # The prior is that the scores are chances already, and it is firmer for how classes differ.
    start, firmness = np.array([1.0, 0, *[0] * classes]), np.array([1, 0.25, *[2] * classes])
    logits = _logits(scores)

    def cost(values: Floats) -> tuple[float, Floats]:
        odds = values[0] * logits + values[1] + values[2:][labels]
        errors, pull = (1 + np.tanh(odds / 2)) / 2 - is_right, firmness * (values - start)
        slopes = np.array([errors @ logits, errors.sum(), *np.bincount(labels, errors, classes)])
        return (np.logaddexp(0, odds) - is_right * odds).sum() + pull @ (values - start) / 2, slopes + pull

    bounds = [(_LEAST_SLOPE, None), *[(None, None)] * (classes + 1)]
    return lines(minimize(cost, start, jac=True, bounds=bounds).x).round(4)
