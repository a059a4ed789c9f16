"""The 95% intervals of a forecast, computed from each reference episode's simulated outcome."""

import math
from typing import NamedTuple

import numpy as np

from leash.core.fitting.handoffs import Handoffs
from leash.core.fitting.training_data import TrainingData
from leash.core.frontier import Forecast
from leash.core.inputs import Bools, Floats, Numbers
from leash.core.metrics import TAIL, Z_95, Estimate


class SimulatedOutcomes(NamedTuple):
    """The simulated outcome and cost of each reference episode under a policy."""

    success: Floats
    """1 or 0, or a probability where the strong agent's outcome had to be predicted."""
    cost: Floats
    handed_over: Bools


class Intervals:
    """The error model that gives a forecast its intervals. It adds three independent errors.

    1. The bank is a sample. That variance is taken over groups and doubled, as in `auroc_interval`,
       since each episode is also training data for the others.
    2. The strong agent's results are predicted where they were not recorded.
    3. A kind of task may be too rare to be in the bank. The exact binomial bound says how common
       it can be, and it is given the most extreme outcome. So agreement in every episode of a small
       bank does not look like certainty.
    """

    def __init__(self, data: TrainingData, handoffs: Handoffs, strong: SimulatedOutcomes) -> None:
        self._data, self._strong, self._priced = data, strong, handoffs.priced
        recorded = np.isin(np.arange(len(data.episodes)), handoffs.episode_index[handoffs.known])
        tasks = np.unique([e.task for e in data.episodes], return_inverse=True)[1]
        self._unseen = _unseen_share(np.bincount(tasks, data.weights))
        self._unseen_by_strong = _unseen_share(np.bincount(tasks, data.weights * recorded))

        # With a share f recorded, predictions lack 1 - f of the results' own variance, and their
        # mean is off by a further 1 / f - 1 of it.
        missing = 1 / recorded.mean() - recorded.mean()
        # Laplace's rule keeps a few equal outcomes from giving a variance of zero.
        after_failure, after_pass = (
            (strong.success[side].clip(0, 1).sum() + 1) / (side.sum() + 2)
            for side in (recorded & data.failed, recorded & ~data.failed)
        )
        chance = np.where(data.failed, after_failure, after_pass)
        self._success_variance = missing * chance * (1 - chance)
        self._cost_variance = missing * strong.cost[recorded].var(ddof=1)

    def forecast(
        self, rate: float, cautious: SimulatedOutcomes, hopeful: SimulatedOutcomes
    ) -> Forecast:
        """Forecast the cautious outcomes, with intervals that also cover the hopeful ones."""
        estimates = self._estimates(rate, cautious)
        if hopeful is not cautious:
            estimates = [
                Estimate(one.value, min(one.bounds + other.bounds), max(one.bounds + other.bounds))
                for one, other in zip(estimates, self._estimates(rate, hopeful), strict=True)
            ]
        return Forecast(rate, *estimates)

    def _estimates(self, rate: float, outcomes: SimulatedOutcomes) -> list[Estimate]:
        """Estimate success and its gap to strong, then cost and its share if there are costs."""
        success, cost, handed_over = outcomes
        strong, variance = self._strong, self._success_variance
        # At a rate of 1 the policy is the strong agent, on unseen tasks too.
        unseen_gap = self._unseen if rate < 1 else 0
        estimates = [
            self._mean(success, variance * handed_over, self._unseen_by_strong, (0, 1)),
            self._mean(success - strong.success, variance * ~handed_over, unseen_gap, (-1, 1)),
        ]
        if self._priced:
            weights, variance = self._data.weights, self._cost_variance
            share = weights @ cost / (weights @ strong.cost)
            share_variance = variance * (handed_over - share) ** 2
            estimates += [
                self._cost(cost, 1, variance * handed_over, self._unseen_by_strong, cost.max()),
                self._cost(cost, strong.cost, share_variance, unseen_gap, 1),
            ]
        return estimates

    def _mean(
        self, values: Floats, variances: Floats, unseen: float, limits: tuple[int, int]
    ) -> Estimate:
        """Estimate a mean that lies within `limits`, which unseen tasks may reach."""
        value, margin = self._ratio(values, 1, variances)
        down, up = (math.hypot(margin, unseen * (limit - value)) for limit in limits)
        return Estimate(*np.clip([value, value - down, value + up], *limits).tolist())

    def _cost(
        self, costs: Floats, base: Floats | float, variances: Floats, unseen: float, most: float
    ) -> Estimate:
        """Estimate a cost relative to `base`. Unseen tasks may cost from 0 up to `most`."""
        value, margin = self._ratio(costs, base, variances)
        down, up = (math.hypot(margin, unseen * (limit - value)) for limit in (0, max(most, value)))
        # Costs have a long upper tail, so the upper end is taken on the log scale. That would
        # explode once the margin exceeds the cost, so it is capped and the plain end takes over.
        high = value * math.exp(min(up / value, 1)) if value else 0
        return Estimate(value, max(value - down, 0), max(high, value + up))

    def _ratio(
        self, values: Floats, base: Floats | float, variances: Floats
    ) -> tuple[float, float]:
        """The weighted ratio of sums, and its 95% margin from the first two errors."""
        weights, groups = self._data.weights, self._data.groups
        total = (weights * base).sum()
        value = weights @ values / total
        residuals = np.bincount(groups, weights * (values - value * base))
        sampling = 2 * residuals @ residuals * len(residuals) / (len(residuals) - 1)
        return float(value), float(Z_95 * math.sqrt(sampling + weights**2 @ variances) / total)


def _unseen_share(weights: Numbers) -> float:
    """The largest share of tasks that a sample with these weights misses 2.5% of the time."""
    return float(1 - TAIL ** (weights @ weights / weights.sum() ** 2))
