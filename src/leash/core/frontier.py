"""The forecast at each escalation rate, and the rules that pick a rate for "match" or a cost."""

import math
from dataclasses import dataclass
from itertools import compress

import numpy as np

from leash.core.metrics import Estimate
from leash.errors import LeashError

MATCH_WITHIN = 0.005
"""How far the predicted success of "match" may be below the strong agent's. Half a point defines
"as good" here, and is not a measured optimum."""
MATCH_MARGIN = 0.05
"""The loss of success that "match" must rule out with 95% confidence. It is a judgement, which
trades safety against the size of the bank: 5 points needs at least 59 tasks, and 2 would need 149.
"""
MIN_SAVING = 0.05
"""The least saving to count, as a share of the strong agent's cost. Policies that were predicted
to save a percent or two often cost more than the strong agent alone. The value is a judgement."""
_ONE_SIDED = math.log(0.05) / math.log(0.025)
"""The length of a one-sided 95% binomial bound, as a share of a two-sided interval's lower margin.
With it, a bank that equals the strong agent on every task needs 59 tasks, as by the exact test."""
_MIN_BANDWIDTH = 1e-9
"""Avoids dividing by zero at rates of 0 and 1, which have no sampling error."""


@dataclass(frozen=True)
class Forecast:
    """What to expect at one escalation rate, on tasks like the bank's.

    Each estimate has a 95% interval, and is None if the bank lacks what it needs.

    Attributes
    ----------
    rate : float
        The share of tasks handed over, by a gate or because the weak agent stalled.
    success : Estimate or None
        The share of tasks solved, from 0 to 1.
    gap : Estimate or None
        `success` less that of the strong agent alone, from -1 to 1. Negative is a loss.
    cost : Estimate or None
        The mean cost a task of both agents together, in the bank's unit.
    cost_share : Estimate or None
        `cost` over that of the strong agent alone. Below 1 is a saving.
    """

    rate: float
    success: Estimate | None = None
    gap: Estimate | None = None
    cost: Estimate | None = None
    cost_share: Estimate | None = None

    @property
    def relative_cost(self) -> float:
        """The share of the strong agent's cost or, where costs are unknown, of its tasks."""
        return self.cost_share.value if self.cost_share else self.rate


def level_with_strong(frontier: tuple[Forecast, ...], tasks: int) -> list[Forecast]:
    """The points whose predicted success is the strong agent's, however unsure that is."""
    gaps = [point.gap.value for point in frontier if point.gap]
    if not gaps:
        raise LeashError(
            "To match the strong agent, the bank needs its outcomes (strong_passed) on at least "
            "5 tasks that the weak agent failed. Add them, or give a share such as 0.3."
        )
    # A threshold set on this many tasks misses its rate by about one binomial standard error.
    # Smoothing over that avoids a rate just beside a sharp drop in success, or one lucky point.
    rates = np.array([point.rate for point in frontier])
    bandwidth = np.sqrt(rates * (1 - rates) / tasks) + _MIN_BANDWIDTH
    kernel = np.exp(-0.5 * ((rates - rates[:, None]) / bandwidth[:, None]) ** 2)
    return list(compress(frontier, kernel @ gaps / kernel.sum(axis=1) >= -MATCH_WITHIN))


def cheapest_match(frontier: tuple[Forecast, ...], tasks: int) -> Forecast:
    """The cheapest point that is level with the strong agent and passes a non-inferiority test.

    If no such point saves enough to count, this is the last point, which hands over every task.
    """
    safe = [
        point
        for point in level_with_strong(frontier, tasks)
        if (gap := point.gap) and gap.value - _ONE_SIDED * gap.lower_margin >= -MATCH_MARGIN
    ]
    saving = [point for point in safe if point.relative_cost <= 1 - MIN_SAVING]
    return min(saving, key=lambda point: point.relative_cost, default=frontier[-1])


def best_within_cost(frontier: tuple[Forecast, ...], cost: float) -> Forecast:
    """The point with the most predicted success among those that cost at most `cost` a task."""
    priced = [(point.cost.value, point) for point in frontier if point.cost]
    if not priced:
        raise LeashError(
            "A budget in cost needs the strong agent's outcomes and costs (strong_passed and "
            "strong_cost) in the bank. Add them, or give a share such as 0.3."
        )
    if not (affordable := [point for price, point in priced if price <= cost]):
        least = min(price for price, _ in priced)
        raise LeashError(
            f"No policy costs as little as {cost:g} a task. Allow {least:.3g} or more."
        )
    return max(affordable, key=lambda point: point.success.value if point.success else 0)
