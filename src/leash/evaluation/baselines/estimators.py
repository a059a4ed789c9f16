"""Other estimators of failure from a hidden state, which the report compares with the paper's."""

from collections.abc import Callable

import numpy as np
from sklearn.decomposition import PCA  # type: ignore[import-untyped]
from sklearn.metrics.pairwise import euclidean_distances  # type: ignore[import-untyped]

from leash.core import Probe
from leash.core.fitting.paper import RIDGES
from leash.core.fitting.states import inverse_scale
from leash.core.inputs import Bools, Floats

Estimator = Callable[[Floats, Bools, Floats], Floats]
"""Takes training states, their labels and the states to score. Returns a row of scores for each
setting of its one hyperparameter."""

NEIGHBOURS = (1, 3, 5, 10, 20, 40)


def euclidean(train: Floats, failed: Bools, test: Floats) -> Floats:
    """The squared distance to the mean success, less that to the mean failure."""
    train, test = _standardised(train, test)
    means = [train[~failed].mean(0), train[failed].mean(0)]
    to_passes, to_failures = euclidean_distances(means, test, squared=True)
    return np.array([to_passes - to_failures])


def nearest_neighbours(train: Floats, failed: Bools, test: Floats) -> Floats:
    """The share of failures among the nearest training states."""
    train, test = _standardised(train, test)
    nearest = euclidean_distances(test, train, squared=True).argsort(axis=1)
    return np.array([failed[nearest[:, :count]].mean(1) for count in NEIGHBOURS])


def relative_mahalanobis(train: Floats, failed: Bools, test: Floats) -> Floats:
    """The distance to past successes, less the distance to all states."""
    train, test = _standardised(train, test)
    return _distances(train[~failed], test) - _distances(train, test)


def pooled_lda(train: Floats, failed: Bools, test: Floats) -> Floats:
    """The paper's score, from leash's own probe."""
    return np.array([Probe.fit(train, failed, ridge).score(test) for ridge in RIDGES])


ESTIMATORS: dict[str, Estimator] = {
    "Euclidean": euclidean,
    "kNN": nearest_neighbours,
    "relative Mahalanobis": relative_mahalanobis,
    "pooled LDA": pooled_lda,
}


def _standardised(train: Floats, test: Floats) -> tuple[Floats, Floats]:
    """Scale as the probe does. `StandardScaler` would magnify features that vary by rounding."""
    mean = train.mean(0)
    scale = inverse_scale(mean, train.std(0))
    return (train - mean) * scale, (test - mean) * scale


def _distances(rows: Floats, test: Floats) -> Floats:
    """Squared Mahalanobis distances at each ridge, the part outside the rows' span included.

    A state has thousands of features, so one PCA is far cheaper than an inverse for each ridge.
    """
    with np.errstate(invalid="ignore"):  # PCA divides 0 by 0 if all the rows are the same.
        pca = PCA(svd_solver="full").fit(rows)
    variances, along = pca.singular_values_**2 / len(rows), pca.transform(test) ** 2
    outside = ((test - pca.mean_) ** 2).sum(1) - along.sum(1)
    return np.array([along @ (1 / (variances + ridge)) + outside / ridge for ridge in RIDGES])
