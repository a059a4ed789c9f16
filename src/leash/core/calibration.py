"""Folds and thresholds for any score, so that baselines get the same treatment as the probes."""

import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from leash.core.inputs import Ints, Numbers, as_floats, as_share
from leash.errors import LeashError

_TIE = 1e-12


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
    """Each row's fold. Groups stay whole, and each class is spread as evenly as that allows."""
    index = np.unique(groups, return_inverse=True)[1]
    failed = np.asarray(failed, bool)
    sizes = np.stack([np.bincount(index, side) for side in (failed, ~failed)], axis=1)
    shares = sizes / np.maximum(sizes.sum(axis=0), 1)
    order = np.random.default_rng(seed).permutation(len(sizes))
    held, fold = np.zeros((folds, 2)), np.empty(len(sizes), int)
    for group in order[np.argsort(-sizes[order].sum(axis=1), kind="stable")]:
        fold[group] = np.argmin(held @ shares[group] + 1e-9 * held.sum(axis=1))
        held[fold[group]] += shares[group]
    return np.unique(fold, return_inverse=True)[1][index]


class Threshold(NamedTuple):
    """Fire above `threshold`, and on it with `tie_chance`, so that tied scores keep the rate."""

    threshold: float
    tie_chance: float = 0.0

    def fires(self, score: Numbers, lot: Numbers) -> Numbers:
        """`lot` is uniform from 0 to 1, drawn once a task. Takes numbers or arrays."""
        tied = (score >= self.threshold - _TIE) & (score <= self.threshold + _TIE)
        return (tied & (lot < self.tie_chance)) | (score > self.threshold + _TIE)


def cut(scores: Numbers, rate: float, weights: Numbers | None = None) -> Threshold:
    """The cut at which a new score, drawn like `scores`, fires with chance `rate`.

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
    above, reached = (weights @ Threshold(level, chance).fires(scores, 0) for chance in (0, 1))
    return Threshold(
        level, float(np.clip((rate * weights.sum() - above) / (reached - above), 0, 1))
    )
