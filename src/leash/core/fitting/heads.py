"""Ridge regressions on hidden states, each scaled by how well it predicts held-out rows."""

from typing import NamedTuple, Self

import numpy as np

from leash.core.fitting.solver import solve
from leash.core.fitting.states import States
from leash.core.inputs import Floats, Ints
from leash.core.metrics import clearly_positive
from leash.core.scoring import HEADS

RIDGES = np.array([0.05, 0.2, 0.6, 2, 6, 20, 200])
"""The ridges to cross-validate, in units of width / rows, so that one grid suits any model and the
penalty falls as the bank grows. The grid is a judgement."""
DEFAULT_RIDGE = 1
"""The index of the ridge to use unless another is clearly better. On a few hundred tasks, the
winner of a cross-validation is mostly noise. Which ridge is the default is a judgement."""
MIN_COVARIANCE = 1e-3
"""The least covariance with its target that a head's standardised score is credited with. A head
with no held-out skill then still ranks states, instead of tying them all or reversing its order.
The value only has to be small beside a real covariance."""


class FittedHeads(NamedTuple):
    """The coefficients of one gate's `HEADS`, with their cross-validated predictions."""

    weights: Floats
    """(heads, width), for states less their mean."""
    biases: Floats
    held_out: Floats
    """(heads, rows): each row's prediction by the fold that left it out."""

    @classmethod
    def zeros(cls, states: States) -> Self:
        count = len(HEADS)
        return cls(np.zeros((count, states.width)), np.zeros(count), np.zeros((count, len(states))))


def fit_ridge_heads(
    states: States, targets: Floats, weights: Floats, folds: Ints, groups: Ints
) -> FittedHeads:
    """Fit a head to each row of (heads, rows) `targets`, in which NaN means unknown."""
    heads = FittedHeads.zeros(states)
    weights, targets = np.where(np.isnan(targets), 0, weights), np.nan_to_num(targets)
    heads.biases[:] = (_normalised(weights) * targets).sum(axis=1)
    heads.held_out[:] = heads.biases[:, None]
    varying = [head for head, row in enumerate(targets) if len(set(row[weights[head] > 0])) > 1]
    if not varying:
        return heads

    # Each head has a linear system for each fold, and a last one that holds nothing out.
    training = folds != np.arange(folds.max() + 2)[:, None]
    shares = _normalised(weights[varying, None] * training).reshape(-1, len(states))
    centred = np.repeat(targets[varying], len(training), axis=0)
    centred -= (shares * centred).sum(axis=1, keepdims=True)
    means, scales = states.moments(shares)
    rows = np.repeat(np.count_nonzero(weights[varying], axis=1), len(training))
    ridges = np.outer(states.width / rows, RIDGES)
    solved = solve(states, shares, means[:, None], scales, states.sums(shares * centred), ridges)

    for index, head in enumerate(varying):
        systems = slice(index * len(training), (index + 1) * len(training))
        directions = _same_length(solved[systems], scales[systems])
        scores = np.zeros((len(RIDGES), len(states)))
        centres = np.vecdot(directions, means[systems, None])
        projected = states.project(directions[:-1].reshape(-1, states.width))
        for fold, fold_scores in enumerate(projected.reshape(-1, *scores.shape)):
            scores[:, folds == fold] = (fold_scores - centres[fold, :, None])[:, folds == fold]
        target = targets[head] - heads.biases[head]
        ridge, slope = _ridge_and_slope(scores, target, _normalised(weights[head]), groups)
        heads.weights[head] = slope * directions[-1, ridge]
        heads.held_out[head] += slope * scores[ridge]
        heads.biases[head] -= slope * centres[-1, ridge]
    return heads


def _normalised(weights: Floats) -> Floats:
    """Each row divided by its sum. A row of zeros stays zero."""
    totals = weights.sum(axis=-1, keepdims=True)
    return weights / np.where(totals, totals, np.inf)


def _same_length(directions: Floats, scales: Floats) -> Floats:
    """Put the folds on the final head's scale, or thresholds from one would not suit the other."""
    lengths = np.linalg.norm(directions / np.where(scales, scales, np.inf)[:, None], axis=2)
    rescaled: Floats = directions * (lengths[-1] / np.where(lengths, lengths, np.inf))[..., None]
    return rescaled


def _ridge_and_slope(
    scores: Floats, target: Floats, shares: Floats, groups: Ints
) -> tuple[int, float]:
    """The index of the ridge to use, and the slope that fits its held-out scores to the target."""
    deviation = np.sqrt(scores**2 @ shares)
    deviation[deviation == 0] = np.inf
    # Over the rows, these terms add up to each standardised score's covariance with the target.
    terms = scores * (shares * target) / deviation[:, None]
    ridge = int(terms.sum(axis=1).argmax())
    if not clearly_positive(np.bincount(groups, terms[ridge] - terms[DEFAULT_RIDGE])):
        ridge = DEFAULT_RIDGE
    return ridge, float(max(terms[ridge].sum(), MIN_COVARIANCE) / deviation[ridge])
