"""Other ways to score a state. Each takes training states, their labels and states to score."""

from collections.abc import Callable

import numpy as np

from leash.core import Probe
from leash.core.fitting.paper import RIDGES
from leash.core.fitting.states import inverse_scale
from leash.core.inputs import Bools, Floats

Estimator = Callable[[Floats, Bools, Floats], Floats]
"""Returns a row of scores for each setting of its one hyperparameter."""

NEIGHBOURS = (1, 3, 5, 10, 20, 40)


def euclidean(train: Floats, failed: Bools, test: Floats) -> Floats:
    train, test = _standardised(train, test)
    passes, failures = (((test - train[side].mean(0)) ** 2).sum(1) for side in (~failed, failed))
    return np.array([passes - failures])


def nearest_neighbours(train: Floats, failed: Bools, test: Floats) -> Floats:
    train, test = _standardised(train, test)
    order = np.argsort((train**2).sum(1) - 2 * test @ train.T, axis=1)
    return np.array([failed[order[:, :count]].mean(1) for count in NEIGHBOURS])


def relative_mahalanobis(train: Floats, failed: Bools, test: Floats) -> Floats:
    """The distance to past successes, less the distance to all states."""
    train, test = _standardised(train, test)
    return _distances(train[~failed], test) - _distances(train, test)


def pooled_lda(train: Floats, failed: Bools, test: Floats) -> Floats:
    return np.array([Probe.fit(train, failed, ridge).score(test) for ridge in RIDGES])


ESTIMATORS: dict[str, Estimator] = {
    "Euclidean": euclidean,
    "kNN": nearest_neighbours,
    "relative Mahalanobis": relative_mahalanobis,
    "pooled LDA": pooled_lda,
}


def _standardised(train: Floats, test: Floats) -> tuple[Floats, Floats]:
    mean = train.mean(0)
    scale = inverse_scale(mean, train.std(0))
    return (train - mean) * scale, (test - mean) * scale


def _distances(rows: Floats, test: Floats) -> Floats:
    """Squared Mahalanobis distances at each ridge, the part outside the rows' span included."""
    _, spread, axes = np.linalg.svd((rows - rows.mean(0)) / len(rows) ** 0.5, full_matrices=False)
    offset = test - rows.mean(0)
    along = (offset @ axes.T) ** 2
    outside = (offset**2).sum(1) - along.sum(1)
    return np.array([along @ (1 / (spread**2 + ridge)) + outside / ridge for ridge in RIDGES])
