"""The distance of a state from all the reference states, which marks it as unfamiliar."""

from typing import NamedTuple, Self

import numpy as np

from leash.core.fitting.heads import FittedHeads
from leash.core.fitting.states import States, inverse_scale
from leash.core.inputs import Bools, Floats, Ints
from leash.core.scoring import LinearHeads

AXES = 12
"""The principal axes to keep. Each adds a row to the matrix product of every decision. The number
is an unmeasured judgement."""
SAMPLE_ROWS = 320
"""The most states that a distance is fitted on, since the time grows with the cube of this. The
number is an unmeasured judgement."""
UNFAMILIAR_SHARE = 0.1
"""The false alarm rate: the share of held-out groups of reference episodes that hold a state beyond
the limit. It is an unmeasured judgement."""
_MIN_EIGENVALUE = 1e-9
"""Avoids dividing by zero where the states vary along fewer axes than are kept."""


class Novelty(NamedTuple):
    """A Mahalanobis distance whose covariance keeps a few principal axes and is round elsewhere.

    With `c = state - centre`, the distance is `|c * scale|² - |axes @ c|²`.
    """

    centre: Floats
    scale: Floats
    axes: Floats

    @classmethod
    def fit(cls, sample: Floats) -> Self:
        centre = sample.mean(axis=0)
        scale = inverse_scale(centre, sample.std(axis=0))
        standard = (sample - centre) * scale
        eigenvalues, eigenvectors = np.linalg.eigh((standard @ standard.T).astype(float))
        # Half of the dimensions or more are left to estimate the variance outside the axes.
        kept = min(AXES, sample.shape[1] // 2, len(sample) // 2)
        principal = np.maximum(eigenvalues[::-1][:kept], _MIN_EIGENVALUE)
        elsewhere = eigenvalues[::-1][kept:].sum() / (sample.shape[1] - kept)
        discount = np.sqrt(np.clip(1 - elsewhere / principal, 0, 1) / principal)
        axes = (eigenvectors[:, ::-1][:, :kept] * discount).T @ standard * scale
        return cls(centre, scale, axes.astype(np.float32))

    def distances(self, rows: Floats) -> Floats:
        centred = rows - self.centre
        standard, along_axes = centred * self.scale, centred @ self.axes.T
        distances: Floats = np.vecdot(standard, standard) - np.vecdot(along_axes, along_axes)
        return distances


def with_novelty(
    heads: FittedHeads, states: States, folds: Ints, groups: Ints
) -> tuple[LinearHeads, Bools]:
    """Join heads to a distance fitted on the same states. Also flag unfamiliar held-out rows."""
    distances = np.zeros(len(states))
    if len(set(folds)) < 2:  # Nothing can be held out, so every distance is made zero.
        scale, directions = np.zeros_like(states.mean), heads.weights.astype(np.float32)
        return LinearHeads(states.mean, scale, directions, heads.biases, 0), distances > 0
    order = np.random.default_rng(0).permutation(len(states))
    without_fold = {
        fold: Novelty.fit(states.take(order[folds[order] != fold][:SAMPLE_ROWS]))
        for fold in np.unique(folds)
    }
    for rows, block in states.blocks():
        for fold, novelty in without_fold.items():
            in_fold = folds[rows] == fold
            distances[rows][in_fold] = novelty.distances(block[in_fold])
    farthest = np.zeros(groups.max() + 1)
    np.maximum.at(farthest, groups, distances)
    limit = float(np.quantile(farthest, 1 - UNFAMILIAR_SHARE, method="higher"))

    # The heads move to the distance's centre, so that one product serves both.
    novelty = Novelty.fit(states.take(order[:SAMPLE_ROWS]))
    centre, biases = states.mean + novelty.centre, heads.biases + heads.weights @ novelty.centre
    directions = np.concatenate([heads.weights, novelty.axes], dtype=np.float32)
    return LinearHeads(centre, novelty.scale, directions, biases, limit), distances > limit
