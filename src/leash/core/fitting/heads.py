"""Ridge regressions on hidden states, each trusted as far as cross-validation bears it out."""

from typing import NamedTuple

import numpy as np

from leash.core.fitting.solver import solve
from leash.core.fitting.states import States
from leash.core.inputs import Floats, Ints
from leash.core.metrics import clearly_positive

RIDGES = np.array([0.05, 0.2, 0.6, 2, 6, 20, 200])
"""In units of width / rows, which suits any model and lets a growing bank speak for itself."""
USUAL_RIDGE = 1
"""The index that holds unless clearly beaten. Always taking the winner mostly chases noise."""


class RidgeHeads(NamedTuple):
    weights: Floats
    biases: Floats
    held_out: Floats
    """(heads, rows): each row's prediction by the fold that left it out."""


def fit_heads(
    states: States, targets: Floats, weights: Floats, folds: Ints, groups: Ints
) -> RidgeHeads:
    """Predict each row of (heads, rows) `targets`, in which NaN means unknown."""
    count = len(targets)
    heads = RidgeHeads(np.zeros((count, states.width)), np.zeros(count), np.zeros(targets.shape))
    weights, targets = np.where(np.isnan(targets), 0, weights), np.nan_to_num(targets)
    heads.biases[:] = (_shares(weights) * targets).sum(axis=1)
    heads.held_out[:] = heads.biases[:, None]
    live = [head for head in range(count) if len(set(targets[head, weights[head] > 0])) > 1]
    if not live:
        return heads

    # A system for each head and fold, and a last one for each head that holds nothing out.
    training = folds != np.arange(folds.max() + 2)[:, None]
    shares = _shares(weights[live, None] * training).reshape(-1, len(states))
    wanted = np.repeat(targets[live], len(training), axis=0)
    wanted -= (shares * wanted).sum(axis=1, keepdims=True)
    means, scales = states.moments(shares)
    rows = np.repeat(np.count_nonzero(weights[live], axis=1), len(training))
    ridges = np.outer(states.width / rows, RIDGES)
    solved = solve(states, shares, means[:, None], scales, states.sums(shares * wanted), ridges)

    for index, head in enumerate(live):
        own = slice(index * len(training), (index + 1) * len(training))
        directions = _same_length(solved[own], scales[own])
        scores = np.zeros((len(RIDGES), len(states)))
        centres = np.vecdot(directions, means[own, None])
        projected = states.project(directions[:-1].reshape(-1, states.width))
        for fold, fold_scores in enumerate(projected.reshape(-1, *scores.shape)):
            scores[:, folds == fold] = (fold_scores - centres[fold, :, None])[:, folds == fold]
        target = targets[head] - heads.biases[head]
        ridge, slope = _best(scores, target, _shares(weights[head]), groups)
        heads.weights[head] = slope * directions[-1, ridge]
        heads.held_out[head] += slope * scores[ridge]
        heads.biases[head] -= slope * centres[-1, ridge]
    return heads


def _shares(weights: Floats) -> Floats:
    shares: Floats = weights / np.maximum(weights.sum(axis=-1, keepdims=True), 1e-300)
    return shares


def _same_length(directions: Floats, scales: Floats) -> Floats:
    """Put the folds on the final head's scale, or thresholds from one would not suit the other."""
    lengths = np.linalg.norm(directions / np.where(scales, scales, np.inf)[:, None], axis=2)
    rescaled: Floats = directions * (lengths[-1] / np.where(lengths, lengths, np.inf))[..., None]
    return rescaled


def _best(scores: Floats, target: Floats, shares: Floats, groups: Ints) -> tuple[int, float]:
    """The ridge to use, and the slope that fits its held-out scores to the target."""
    spread = np.sqrt(scores**2 @ shares)
    spread[spread == 0] = np.inf
    agreement = scores * (shares * target) / spread[:, None]
    ridge = int(agreement.sum(axis=1).argmax())
    if not clearly_positive(np.bincount(groups, agreement[ridge] - agreement[USUAL_RIDGE])):
        ridge = USUAL_RIDGE
    # A head that has learnt nothing keeps a faint voice, so that it still ranks.
    return ridge, float(max(agreement[ridge].sum(), 1e-3) / spread[ridge])
