"""Folds and thresholds for any score, so that baselines get the same treatment as the probes."""

import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from leash.core.inputs import Ints, Numbers, as_floats, as_share
from leash.errors import LeashError

_TIE = 1e-12
"""Scores this close count as tied, since they may differ by float64 rounding alone."""
_SIZE_PENALTY = 1e-9
"""Among folds that suit a group equally, this picks the smallest. It is too small to do more."""


def connected(*keys: Sequence[Hashable | None]) -> Ints:
    """Number the rows so that any two sharing a key in any column, None aside, get one number."""
    parent = list(range(len(keys[0])))

    def root(row: int) -> int:
        while parent[row] != row:
            parent[row] = parent[parent[row]]
            row = parent[row]
        return row

    for column in keys:
        first: dict[Hashable, int] = {}
        for row, key in enumerate(column):
            if key is not None:
                parent[root(row)] = root(first.setdefault(key, row))
    return np.unique([root(row) for row in range(len(parent))], return_inverse=True)[1]


def assign_folds(groups: Numbers, failed: Numbers, folds: int = 5, seed: int = 0) -> Ints:
    """Each row's fold, from 0. Groups stay whole, and each class is spread as evenly as it can."""
    index = np.unique(groups, return_inverse=True)[1]
    failed = np.asarray(failed, bool)
    sizes = np.stack([np.bincount(index, side) for side in (failed, ~failed)], axis=1)
    shares = sizes / np.maximum(sizes.sum(axis=0), 1)
    order = np.random.default_rng(seed).permutation(len(sizes))
    filled, fold = np.zeros((folds, 2)), np.empty(len(sizes), int)
    # The largest groups go first, each to the fold that has the least of its classes.
    for group in order[np.argsort(-sizes[order].sum(axis=1), kind="stable")]:
        fold[group] = np.argmin(filled @ shares[group] + _SIZE_PENALTY * filled.sum(axis=1))
        filled[fold[group]] += shares[group]
    return np.unique(fold, return_inverse=True)[1][index]


class Threshold(NamedTuple):
    """A threshold on a score, with a rule for ties so that tied scores keep the rate.

    Attributes
    ----------
    threshold : float
        A score above it fires.
    tie_chance : float
        The chance, from 0 to 1, that a score equal to it fires.
    """

    threshold: float
    tie_chance: float = 0.0

    def fires(self, score: Numbers, tie_break: Numbers) -> Numbers:
        """Whether a score, or each of an array, fires. Draw `tie_break` from 0 to 1 once a task."""
        tied = (score >= self.threshold - _TIE) & (score <= self.threshold + _TIE)
        return (tied & (tie_break < self.tie_chance)) | (score > self.threshold + _TIE)


def threshold_for_rate(scores: Numbers, rate: float, weights: Numbers | None = None) -> Threshold:
    """The threshold at which a new score, drawn like `scores`, fires with chance `rate`.

    The new score is counted among the known ones (the conformal rank), since a plain quantile
    of a few scores sits too near the middle.
    """
    scores, rate = as_floats(scores, "scores"), as_share(rate, "The rate")
    if np.isnan(scores).any():
        raise LeashError("A score to calibrate on is NaN. Leave that task out.")
    if rate in (0, 1) or not len(scores):
        return Threshold(-math.inf if rate == 1 else math.inf)
    order = np.argsort(-scores)
    weights = np.ones(len(scores)) if weights is None else as_floats(weights, "weights")
    ranks = np.cumsum(weights[order]) / (weights.sum() + weights.mean())
    level = float(scores[order[np.abs(ranks - rate).argmin()]])
    above, above_or_tied = (weights @ Threshold(level, tie).fires(scores, 0) for tie in (0, 1))
    tie_chance = np.clip((rate * weights.sum() - above) / (above_or_tied - above), 0, 1)
    return Threshold(level, float(tie_chance))
