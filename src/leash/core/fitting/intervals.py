"""Forecasts with 95% intervals, from what a replay made of each reference run."""

import math
from typing import NamedTuple

import numpy as np

from leash.core.fitting.handoffs import Handoffs
from leash.core.fitting.training_data import TrainingData
from leash.core.inputs import Bools, Floats, Numbers
from leash.core.metrics import Estimate
from leash.core.plan import Forecast


class SimulatedOutcomes(NamedTuple):
    """Columns with an entry for each reference run."""

    success: Floats
    """The chance of it, where the strong agent's outcome had to be predicted."""
    cost: Floats
    handed: Bools


class Intervals:
    """Adds up three independent errors of a forecast.

    1. The bank is a sample. That variance is taken over groups and doubled, as in `auroc_interval`,
       since each run is also training data for the others.
    2. The strong agent's results are predicted where they were not recorded.
    3. A kind of task may be too rare to be in the bank. The exact binomial bound says how common
       it can be, and it is given the most extreme outcome. So agreement in every run of a small
       bank does not look like certainty.
    """

    def __init__(self, table: TrainingData, handoffs: Handoffs, strong: SimulatedOutcomes) -> None:
        self._table, self._strong, self._priced = table, strong, handoffs.priced
        recorded = np.isin(np.arange(len(table.runs)), handoffs.owner[handoffs.known])
        tasks = np.unique([run.task for run in table.runs], return_inverse=True)[1]
        self._unseen = _unseen_share(np.bincount(tasks, table.weights))
        self._unseen_by_strong = _unseen_share(np.bincount(tasks, table.weights * recorded))

        # With a share f recorded, predictions lack 1 - f of the results' own variance, and their
        # mean is off by a further 1 / f - 1 of it.
        missing = 1 / recorded.mean() - recorded.mean()
        # Laplace's rule keeps a few equal outcomes from giving a variance of zero.
        after_failure, after_pass = (
            (strong.success[side].clip(0, 1).sum() + 1) / (side.sum() + 2)
            for side in (recorded & table.failed, recorded & ~table.failed)
        )
        chance = np.where(table.failed, after_failure, after_pass)
        self._success_variance = missing * chance * (1 - chance)
        self._cost_variance = missing * strong.cost[recorded].var(ddof=1)

    def forecast(
        self, rate: float, cautious: SimulatedOutcomes, hopeful: SimulatedOutcomes
    ) -> Forecast:
        """The values of the cautious view, with intervals that hold under both views."""
        figures = self._figures(rate, cautious)
        if hopeful is not cautious:
            figures = [
                Estimate(one.value, min(one.low, other.low), max(one.high, other.high))
                for one, other in zip(figures, self._figures(rate, hopeful), strict=True)
            ]
        return Forecast(rate, *figures)

    def _figures(self, rate: float, played: SimulatedOutcomes) -> list[Estimate]:
        """Success and gap, then cost and cost share if the bank has costs."""
        success, cost, handed = played
        strong, variance = self._strong, self._success_variance
        # At a rate of 1 the policy is the strong agent, on unseen tasks too.
        unseen_gap = self._unseen if rate < 1 else 0
        figures = [
            self._mean(success, variance * handed, self._unseen_by_strong, (0, 1)),
            self._mean(success - strong.success, variance * ~handed, unseen_gap, (-1, 1)),
        ]
        if self._priced:
            weights, variance = self._table.weights, self._cost_variance
            share = weights @ cost / (weights @ strong.cost)
            figures += [
                self._cost(cost, 1, variance * handed, self._unseen_by_strong, cost.max()),
                self._cost(cost, strong.cost, variance * (handed - share) ** 2, unseen_gap, 1),
            ]
        return figures

    def _mean(
        self, values: Floats, variances: Floats, unseen: float, limits: tuple[int, int]
    ) -> Estimate:
        value, reach = self._ratio(values, 1, variances)
        down, up = (math.hypot(reach, unseen * (limit - value)) for limit in limits)
        return Estimate(*np.clip([value, value - down, value + up], *limits).tolist())

    def _cost(
        self, costs: Floats, base: Floats | float, variances: Floats, unseen: float, most: float
    ) -> Estimate:
        value, reach = self._ratio(costs, base, variances)
        down, up = (math.hypot(reach, unseen * (limit - value)) for limit in (0, max(most, value)))
        # Costs have a long upper tail, so the upper end is taken on the log scale. Where the
        # reach exceeds the cost itself, that would explode, and the plain end soon takes over.
        high = value * math.exp(min(up / value, 1)) if value else 0
        return Estimate(value, max(value - down, 0), max(high, value + up))

    def _ratio(
        self, values: Floats, base: Floats | float, variances: Floats
    ) -> tuple[float, float]:
        """The weighted ratio of sums, and how far its first two errors reach."""
        weights, groups = self._table.weights, self._table.groups
        total = (weights * base).sum()
        value = weights @ values / total
        misses = np.bincount(groups, weights * (values - value * base))
        sampling = 2 * misses @ misses * len(misses) / (len(misses) - 1)
        return float(value), float(1.96 * math.sqrt(sampling + weights**2 @ variances) / total)


def _unseen_share(weights: Numbers) -> float:
    """The largest share of tasks that a sample with these weights misses 2.5% of the time."""
    return float(1 - 0.025 ** (weights @ weights / weights.sum() ** 2))
