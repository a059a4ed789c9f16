"""How good a router is, measured against the weak and the strong agent alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from leash.report.bootstrap import bounded, figure, ratio
from leash.report.results import RunResults, StrategyResults
from leash.report.tables import Figure

# Resampled means are single precision, and an exact tie must still count as a match.
_ROUNDING = 1e-6


@dataclass(frozen=True)
class RouterMetrics:
    results: RunResults
    weak: StrategyResults
    strong: StrategyResults

    @classmethod
    def of(cls, results: RunResults) -> "RouterMetrics | None":
        return (
            cls(results, results.weak, results.strong) if results.weak and results.strong else None
        )

    def holds_for(self, series: StrategyResults) -> bool:
        """Whether errors left enough tasks to set that strategy against both agents."""
        return self.results.comparable(series, self.weak, self.strong)

    def gap_recovered(self, series: StrategyResults) -> Figure | None:
        """(routed - weak) / (strong - weak). None unless the strong agent is ahead."""
        routed, weak, strong = self.results.paired(series.score, self.weak.score, self.strong.score)
        return figure(ratio(routed - weak, strong - weak), "share")

    def over_random_at_cost(self, series: StrategyResults) -> Figure | None:
        """Success, less what is expected of a lottery between the two agents that costs as much."""
        trio = (series, self.weak, self.strong)
        arrays = [one.score for one in trio] + [one.cost for one in trio]
        routed, weak, strong, cost, weak_cost, strong_cost = self.results.paired(*arrays)
        share = ratio(cost - weak_cost, strong_cost - weak_cost).clip(0, 1)
        prompts = self.results.sample.prompts(np.sum(arrays, axis=0))
        return bounded(routed - weak - share * (strong - weak), "points", prompts)

    def over_random_at_rate(
        self, series: StrategyResults, *, by_family: bool = False
    ) -> Figure | None:
        """Success, less what is expected of a lottery that escalates as many tasks."""
        known = ~np.isnan(series.score + self.weak.score + self.strong.score)
        families = self.results.families if by_family else [""] * len(known)
        family = np.unique(families, return_inverse=True)[1]
        escalated = np.bincount(family, np.where(known, series.escalated, 0))
        rate = ratio(escalated.astype(float), np.bincount(family, known).astype(float))[family]
        expected = self.weak.score + rate * (self.strong.score - self.weak.score)
        return self.results.sample.average(series.score - expected, "points")

    def area(self, sweep: Sequence[StrategyResults]) -> Figure | None:
        """Under gap recovered against escalation rate. Random routing has 0.5."""
        success, rate, _ = self._curve(sweep)
        gap = ratio(success - success[0], success[-1] - success[0])
        order = rate.argsort(axis=0, kind="stable")
        gap, rate = (np.take_along_axis(values, order, axis=0) for values in (gap, rate))
        return figure(np.asarray(np.trapezoid(gap, rate, axis=0)), "auroc")

    def cost_to_match(self, sweep: Sequence[StrategyResults]) -> Figure | None:
        """Where the curve first reaches the strong agent's success, as a share of its cost."""
        success, _, cost = self._curve(sweep)
        short = success[-1] - success
        reached = short <= _ROUNDING
        # A mix of two neighbouring budgets reaches any point on the line between them.
        crossing = cost[:-1] + np.diff(cost, axis=0) * ratio(short[:-1], short[:-1] - short[1:])
        candidates = np.r_[
            np.where(reached, cost, np.inf),
            np.where(~reached[:-1] & reached[1:], crossing, np.inf),
        ]
        return figure(ratio(candidates.min(axis=0), cost[-1]), "share")

    def _curve(self, sweep: Sequence[StrategyResults]) -> list[np.ndarray]:
        """Success, escalation rate and cost: a row a point from weak to strong, a column a draw."""
        points = [self.weak, *sweep, self.strong]
        arrays = [p.score for p in points] + [p.escalated for p in points]
        return np.split(np.array(self.results.paired(*arrays, *(p.cost for p in points))), 3)
