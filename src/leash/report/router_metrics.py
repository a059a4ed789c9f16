"""The metrics that measure a router against the weak and the strong agent alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from leash.core.metrics import ratio
from leash.report.estimates import bounded, from_draws
from leash.report.results import RunResults, StrategyResults, comparable
from leash.report.tables import Quantity

# Resampled means are single precision, and an exact tie must still count as a match.
_ROUNDING = 1e-6


@dataclass(frozen=True)
class RouterMetrics:
    """The metrics of any strategy in a run in which both agents also ran alone."""

    results: RunResults
    weak: StrategyResults
    strong: StrategyResults

    @classmethod
    def of(cls, results: RunResults) -> Self | None:
        """The run's metrics, or None unless both agents ran alone."""
        weak, strong = results.weak, results.strong
        return cls(results, weak, strong) if weak and strong else None

    @classmethod
    def if_comparable(cls, results: RunResults, strategy: StrategyResults) -> Self | None:
        """The run's metrics, unless errors left too few tasks to compare the strategy on."""
        metrics = cls.of(results)
        return metrics if metrics and comparable(strategy, metrics.weak, metrics.strong) else None

    def gap_recovered(self, strategy: StrategyResults) -> Quantity | None:
        """Success as (routed - weak) / (strong - weak). None unless the strong agent is ahead."""
        scores = (strategy.score, self.weak.score, self.strong.score)
        routed, weak, strong = self.results.paired(*scores)
        return from_draws(ratio(routed - weak, strong - weak), "share")

    def over_random_at_cost(self, strategy: StrategyResults) -> Quantity | None:
        """The lead in success over routing at random between the two agents, at the same cost."""
        compared = (strategy, self.weak, self.strong)
        arrays = [one.score for one in compared] + [one.cost for one in compared]
        routed, weak, strong, cost, weak_cost, strong_cost = self.results.paired(*arrays)
        share = ratio(cost - weak_cost, strong_cost - weak_cost).clip(0, 1)
        prompts = self.results.bootstrap.count_groups(np.sum(arrays, axis=0))
        return bounded(routed - weak - share * (strong - weak), "points", prompts)

    def over_random_at_rate(
        self, strategy: StrategyResults, strata: Sequence[str] | None = None
    ) -> Quantity | None:
        """The lead in success over escalating as many tasks at random, within each stratum."""
        known = ~np.isnan(strategy.score + self.weak.score + self.strong.score)
        stratum = np.unique(strata or [""] * len(known), return_inverse=True)[1]
        escalated = np.bincount(stratum, np.where(known, strategy.escalated, 0))
        rate = ratio(escalated.astype(float), np.bincount(stratum, known).astype(float))[stratum]
        expected = self.weak.score + rate * (self.strong.score - self.weak.score)
        return self.results.mean(strategy.score - expected, "points")

    def area(self, sweep: Sequence[StrategyResults]) -> Quantity | None:
        """The area under gap recovered against escalation rate. Random routing has 0.5."""
        success, rate, _ = self._curve(sweep)
        gap = ratio(success - success[0], success[-1] - success[0])
        order = rate.argsort(axis=0, kind="stable")
        gap, rate = (np.take_along_axis(values, order, axis=0) for values in (gap, rate))
        return from_draws(np.asarray(np.trapezoid(gap, rate, axis=0)), "auroc")

    def cost_to_match(self, sweep: Sequence[StrategyResults]) -> Quantity | None:
        """The least cost that reaches the strong agent's success, as a share of that agent's."""
        success, _, cost = self._curve(sweep)
        deficit = success[-1] - success
        reached = deficit <= _ROUNDING
        # A mix of two neighbouring budgets reaches any point on the line between them.
        mix = ratio(deficit[:-1], deficit[:-1] - deficit[1:])
        crossing = cost[:-1] + np.diff(cost, axis=0) * mix
        candidates = np.r_[
            np.where(reached, cost, np.inf),
            np.where(~reached[:-1] & reached[1:], crossing, np.inf),
        ]
        return from_draws(ratio(candidates.min(axis=0), cost[-1]), "share")

    def _curve(self, sweep: Sequence[StrategyResults]) -> list[np.ndarray]:
        """The draws of success, escalation rate and cost, with a row per point, weak to strong."""
        points = [self.weak, *sweep, self.strong]
        arrays = [p.score for p in points] + [p.escalated for p in points]
        return np.split(np.array(self.results.paired(*arrays, *(p.cost for p in points))), 3)
