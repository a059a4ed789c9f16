"""Estimates with 95% intervals: the bootstrap, and the AUROC of a score against outcomes."""

import math
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from leash.core.inputs import Bools, Floats, Ints, Numbers, as_finite
from leash.errors import LeashError

TAIL = 0.025
"""The probability that a 95% interval leaves out at each end."""
Z_95 = 1.96
"""The number of standard errors from the middle of a normal 95% interval to either end."""
RESAMPLES = 2000
"""This many put 50 resamples in each tail, which keeps the ends of an interval steady."""
CLEAR_STANDARD_ERRORS = 1.5
"""The lead that counts as clear when a fit chooses between its settings.

Noise alone passes about one time in fifteen, if it is normal and one setting is tried. A wrong
choice costs little, and a stricter test would pass over real gains. The value is a judgement, with
no record of a comparison with others.
"""

Draws: TypeAlias = Floats
"""A statistic on the sample itself and then on each resample. It is NaN where it is undefined."""


@dataclass(frozen=True)
class Estimate:
    """A value and its 95% interval.

    Attributes
    ----------
    value : float
    low, high : float or None
        The ends of the interval, in the unit of `value`. They are None where a sample gives no
        interval. A fitted policy's estimates always have one.
    """

    value: float
    low: float | None = None
    high: float | None = None

    def __format__(self, spec: str) -> str:
        spec = spec or ".2f"
        interval = "" if self.low is None else f" ({self.low:{spec}} to {self.high:{spec}})"
        return f"{self.value:{spec}}{interval}"

    @property
    def bounds(self) -> tuple[float, float]:
        """The ends of the interval, which are infinite if there is none."""
        if self.low is None or self.high is None:
            return -math.inf, math.inf
        return self.low, self.high

    @property
    def lower_margin(self) -> float:
        """How far the interval reaches below the value."""
        return self.value - self.bounds[0]

    def surely_above(self, bound: float) -> bool:
        return self.bounds[0] > bound

    def surely_below(self, bound: float) -> bool:
        return self.bounds[1] < bound


class Bootstrap:
    """A fixed set of resamples of a table's rows, which draws the rows of a group together.

    Every statistic is taken over the same resamples, so the difference or ratio of two is paired,
    and is plain arithmetic on their `Draws`. Methods take columns in which NaN means no value.
    """

    def __init__(self, groups: Numbers) -> None:
        names, self._group = np.unique(groups, return_inverse=True)
        size, rng = len(names), np.random.default_rng(0)
        # How often each resample draws each group. The first row is the sample itself.
        self._counts = np.ones((1 + RESAMPLES, size), np.float32)
        for resample in self._counts[1:] if size else ():
            resample[:] = np.bincount(rng.integers(size, size=size), minlength=size)

    def count_groups(self, values: Floats) -> int:
        """The number of groups that have a value, which is the independent sample size."""
        return len(np.unique(self._group[~np.isnan(values)]))

    def mean(self, values: Floats) -> Draws:
        known = ~np.isnan(values)
        draws = ratio(self._sum(np.where(known, values, 0)), self._sum(known))
        # Resamples are summed in single precision for speed, but the value itself must be exact.
        draws[0] = values[known].mean() if known.any() else np.nan
        return draws

    def auroc(self, scores: Floats, failed: Floats | Bools, strata: Numbers | None = None) -> Draws:
        """The AUROC. With `strata`, it compares only failures and successes of the same stratum."""
        known = ~np.isnan(scores) & ~np.isnan(failed)
        stratum = 0 if strata is None else np.unique(strata, return_inverse=True)[1][known]
        # Blocks of resamples keep the arrays small.
        blocks = np.array_split(self._counts, 20)
        weights = (block.T[self._group[known]].astype(float) for block in blocks)
        return np.hstack([_auroc(scores[known], failed[known] > 0, w, stratum) for w in weights])

    def _sum(self, values: Floats | Bools) -> Draws:
        by_group = np.bincount(self._group, values).astype(np.float32)
        return (self._counts @ by_group).astype(float)


def ratio(top: Floats, bottom: Floats) -> Floats:
    """Divide, and give NaN wherever `bottom` is not positive."""
    return top / np.where(bottom > 0, bottom, np.nan)


def percentile_interval(draws: Draws) -> Estimate:
    """The statistic, with an interval that holds the middle 95% of its draws."""
    return Estimate(float(draws[0]), *np.nanquantile(draws, [TAIL, 1 - TAIL]).tolist())


def mean_interval(values: Numbers, groups: Numbers | None = None) -> Estimate:
    """A mean, with a bootstrap interval that treats each group's rows as dependent."""
    values = as_finite(values, "values")
    groups = np.arange(len(values)) if groups is None else groups
    return percentile_interval(Bootstrap(groups).mean(values))


def clearly_positive(changes: Numbers) -> bool:
    """Whether independent changes add up to more than `CLEAR_STANDARD_ERRORS`."""
    return bool(changes.sum() > CLEAR_STANDARD_ERRORS * changes.std() * math.sqrt(len(changes)))


def auroc(scores: Numbers, failed: Numbers, weights: Numbers | None = None) -> float:
    """The chance that a failure outscores a success, ties counting half. NaN with one class."""
    scores, failed = as_finite(scores, "scores"), np.asarray(failed, bool)
    if scores.shape != failed.shape:
        raise LeashError(f"There are {scores.size} scores for {failed.size} outcomes.")
    weights = np.ones(len(scores)) if weights is None else as_finite(weights, "weights")
    return float(_auroc(scores, failed, weights))


def _auroc(scores: Floats, failed: Bools, weights: Floats, stratum: Ints | int = 0) -> Floats:
    """The AUROC over pairs within a stratum, for each column of `weights`."""
    # Ranks order the rows by stratum and then by score, and tied rows share one.
    first_rank = np.broadcast_to(stratum * len(scores), len(scores))
    rank = first_rank + np.unique(scores, return_inverse=True)[1]
    successes = np.flatnonzero(~failed)[rank[~failed].argsort()]
    cumulative = np.insert(weights[successes].cumsum(axis=0), 0, 0, axis=0)

    def successes_below(ranks: Ints) -> Floats:
        below: Floats = cumulative[rank[successes].searchsorted(ranks[failed])]
        return below

    in_earlier_strata = successes_below(first_rank)
    beaten = (successes_below(rank) + successes_below(rank + 1)) / 2 - in_earlier_strata
    compared = successes_below(first_rank + len(scores)) - in_earlier_strata
    return ratio((weights[failed] * beaten).sum(axis=0), (weights[failed] * compared).sum(axis=0))


def auroc_interval(
    scores: Numbers,
    failed: Numbers,
    groups: Numbers | None = None,
    weights: Numbers | None = None,
    *,
    cross_validated: bool = False,
) -> Estimate:
    """AUROC with DeLong's interval, on the logit scale and with each group's rows dependent.

    Cross-validation counts every pair of rows twice, each as the other's training data. That can
    as much as double the variance, and an interval that ignored it would find signal in noise.
    """
    value = auroc(scores, failed, weights)
    if math.isnan(value):
        raise LeashError("AUROC needs both failed and passed outcomes.")
    failed, rank = np.asarray(failed, bool), np.unique(scores, return_inverse=True)[1]
    weights = np.ones(len(rank)) if weights is None else as_finite(weights, "weights")
    group = np.unique(np.arange(len(rank)) if groups is None else groups, return_inverse=True)[1]
    shares = weights / np.where(failed, weights @ failed, weights @ ~failed)
    failures, successes = (np.bincount(rank, shares * side) for side in (failed, ~failed))
    # A row's placement is the share of the other class that it is ordered correctly against.
    below, above = successes.cumsum() - successes / 2, 1 - failures.cumsum() + failures / 2
    placements = np.where(failed, below[rank], above[rank])
    influence = np.bincount(group, shares * (placements - value))
    # Allowing for half a misordered pair keeps a perfect score on a few rows from looking certain.
    half_pair = 0.5 / (len(set(group[failed])) * len(set(group[~failed])) + 1)
    centre = min(max(value, half_pair), 1 - half_pair)
    variance = (influence @ influence + 2 * half_pair**2) * (2 if cross_validated else 1)
    margin = Z_95 * math.sqrt(variance) / (centre * (1 - centre))
    logit = math.log(centre / (1 - centre))
    # This is the logistic function, in a form that cannot overflow.
    low, high = ((1 + math.tanh(end / 2)) / 2 for end in (logit - margin, logit + margin))
    return Estimate(value, min(low, value), max(high, value))
