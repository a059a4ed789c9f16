"""How far a state lies from all the reference states, passed and failed alike."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from leash.core.fitting.states import States, inverse_scale
from leash.core.inputs import Floats, Ints

AXES = 12
SAMPLE_ROWS = 320
UNFAMILIAR_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class Novelty:
    """A Mahalanobis distance whose covariance keeps a few main axes and is round elsewhere.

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
        spread, mixes = np.linalg.eigh((standard @ standard.T).astype(float))
        kept = min(AXES, sample.shape[1] // 2, len(sample) // 2)
        main = np.maximum(spread[::-1][:kept], 1e-9)
        elsewhere = spread[::-1][kept:].sum() / (sample.shape[1] - kept)
        discount = np.sqrt(np.clip(1 - elsewhere / main, 0, 1) / main)
        axes = (mixes[:, ::-1][:, :kept] * discount).T @ standard * scale
        return cls(centre, scale, axes.astype(np.float32))

    def distances(self, rows: Floats) -> Floats:
        centred = rows - self.centre
        whole, discounted = centred * self.scale, centred @ self.axes.T
        distances: Floats = np.vecdot(whole, whole) - np.vecdot(discounted, discounted)
        return distances


def fit_novelty(states: States, folds: Ints, groups: Ints) -> tuple[Novelty, float, Floats]:
    """The distance, the limit that few new tasks like these pass, and each row's held-out value."""
    order = np.random.default_rng(0).permutation(len(states))
    distances = np.zeros(len(states))
    held_out = {
        fold: Novelty.fit(states.take(order[folds[order] != fold][:SAMPLE_ROWS]))
        for fold in np.unique(folds)
    }
    for rows, block in states.blocks():
        for fold, novelty in held_out.items():
            own = folds[rows] == fold
            distances[rows][own] = novelty.distances(block[own])
    farthest = np.zeros(groups.max() + 1)
    np.maximum.at(farthest, groups, distances)
    limit = float(np.quantile(farthest, 1 - UNFAMILIAR_SHARE, method="higher"))
    return Novelty.fit(states.take(order[:SAMPLE_ROWS])), limit, distances
