"""Running a plan over the reference runs, each scored by heads that never saw it."""

import numpy as np

from leash.core.fitting.handoffs import Handoffs
from leash.core.fitting.intervals import Intervals, SimulatedOutcomes
from leash.core.fitting.training_data import TrainingData
from leash.core.inputs import Floats
from leash.core.linear_heads import HeadOutputs
from leash.core.plan import WARY_CUT, Calibration, Forecast

FRONTIER_RATES = np.arange(101) / 100


class PolicySimulator:
    """`held_out` has a reading for each row of `handoffs`."""

    def __init__(self, table: TrainingData, handoffs: Handoffs, held_out: HeadOutputs) -> None:
        self._table, self._handoffs = table, handoffs
        runs = len(table.runs)
        self._lots = np.random.default_rng(0).random((2, runs))
        self._unfamiliar = held_out.unfamiliar[handoffs.owner]
        self._risky = WARY_CUT.fires(held_out.risk, 1)
        self._gain = handoffs.expected_gain(held_out.edge)

        step_costs = np.nan_to_num(table.series("weak_costs"))
        self._weak_alone = table.totals(step_costs)
        before = (self._weak_alone.cumsum() - self._weak_alone)[table.owner]
        # A flagged step is paid for though never executed.
        self._cost = np.concatenate([np.zeros(runs), step_costs.cumsum() - before])
        self._failure_cost = 0.0
        if handoffs.priced:
            guess, known = np.exp(np.clip(held_out.log_cost, -3, 3)), ~np.isnan(handoffs.cost)
            guess *= handoffs.cost[known].sum() / guess[known].sum()
            self._cost += np.where(known, handoffs.cost, guess)
            if (lost := known & (handoffs.gain + ~handoffs.failed == 0)).any():
                self._failure_cost = float(handoffs.cost[lost].mean())

    def outcomes(
        self, plan: Calibration, step_scores: Floats, rate: float, escalate_unfamiliar: bool = False
    ) -> tuple[SimulatedOutcomes, SimulatedOutcomes]:
        """What becomes of each run, on a cautious and on a hopeful view of stalls.

        No bank shows what a handoff after a stall does. Cautiously, it rescues nothing and costs at
        least what the strong agent's failures do. Hopefully, it is as good as one at the start.
        """
        table, cuts = self._table, plan.cuts(rate)
        routed = cuts.route.fires(plan.query_scores, self._lots[0])
        fires = np.concatenate([routed, cuts.step.fires(step_scores, self._lots[1, table.owner])])
        fired = np.flatnonzero(np.where(self._unfamiliar & escalate_unfamiliar, self._risky, fires))
        flagged, first = np.unique(self._handoffs.owner[fired], return_index=True)
        chance = np.full(len(table.runs), -1)
        chance[flagged] = fired[first]
        handed = chance >= 0
        success = ~table.failed + np.where(handed, self._gain[chance], 0)
        cost = np.where(handed, self._cost[chance], self._weak_alone)
        if plan.stalled is None or not (late := plan.stalled * ~handed).any():
            return (same := SimulatedOutcomes(success, cost, handed)), same
        gain, price = self._gain[: len(late)], self._cost[: len(late)]
        views = (np.minimum(gain, 0), np.maximum(price, self._failure_cost)), (gain, price)
        cautious, hopeful = (
            SimulatedOutcomes(success + late * gained, cost + late * paid, handed | (late > 0))
            for gained, paid in views
        )
        return cautious, hopeful

    def merit(self, plan: Calibration, step_scores: Floats) -> Floats:
        """Each group's successes over the usual budgets, less a charge if the plan minds cost."""
        rates = plan.least_rate + (1 - plan.least_rate) * np.linspace(0.1, 0.6, 11)
        played = [self.outcomes(plan, step_scores, rate)[0] for rate in rates]
        success, cost, _ = np.mean(played, axis=0)
        if plan.worth.per_cost:
            alone = slice(len(self._table.runs))
            success -= cost * max(self._gain[alone].mean(), 0.05) / self._cost[alone].mean()
        return np.bincount(self._table.groups, self._table.weights * success).astype(float)

    def frontier(
        self, plan: Calibration, step_scores: Floats, escalate_unfamiliar: bool = False
    ) -> tuple[Forecast, ...]:
        """A forecast at the plan's least rate, and at each whole percent above it."""
        rates = np.unique(np.maximum(FRONTIER_RATES, plan.least_rate)).tolist()
        if not self._handoffs.informed:
            return tuple(map(Forecast, rates))
        intervals = Intervals(self._table, self._handoffs, self.outcomes(plan, step_scores, 1)[0])
        # At a rate of 1 the strong agent has every task, so there is nothing to be wary of.
        return tuple(
            intervals.forecast(
                rate, *self.outcomes(plan, step_scores, rate, escalate_unfamiliar and rate < 1)
            )
            for rate in rates
        )
