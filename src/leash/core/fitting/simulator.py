"""A simulation of the gates on the reference episodes, each scored by heads that never saw it."""

from functools import partial

import numpy as np

from leash.core.fitting.handoffs import Handoffs
from leash.core.fitting.intervals import Intervals, SimulatedOutcomes
from leash.core.fitting.training_data import TrainingData
from leash.core.frontier import Forecast
from leash.core.gate_calibration import UNFAMILIAR_RISK, Calibration
from leash.core.inputs import Floats
from leash.core.scoring import MAX_LOG_COST, HeadOutputs

FRONTIER_RATES = np.arange(101) / 100
"""Every whole percent, which is finer than a bank of a few hundred tasks can hold a rate."""
OBJECTIVE_RATES = np.linspace(0.1, 0.6, 11)
"""The rates that `objective` averages over, so that a change of budget needs no refit. The range
is a judgement of which budgets are usual."""
MIN_STRONG_LEAD = 0.05
"""`objective` prices the strong agent's cost at its lead in success, but at no less than this, so
that cost still counts where it has no lead. The value is an unmeasured judgement."""


class PolicySimulator:
    """Predicts a calibration's success and cost. `held_out` has the same rows as `handoffs`."""

    def __init__(self, data: TrainingData, handoffs: Handoffs, held_out: HeadOutputs) -> None:
        self._data, self.handoffs, self.held_out = data, handoffs, held_out
        self._tie_breaks = np.random.default_rng(0).random((2, len(data.episodes)))
        self._unfamiliar = held_out.unfamiliar[handoffs.episode_index]
        self._risky = UNFAMILIAR_RISK.fires(held_out.risk, 1)
        self._gain = handoffs.expected_gain(held_out.residual_gain)

        step_costs = np.nan_to_num(data.series("weak_costs"))
        self._weak_cost = data.totals(step_costs)
        earlier_episodes = (self._weak_cost.cumsum() - self._weak_cost)[data.episode_index]
        # The step at which a gate fires is paid for, though it is never executed.
        self._cost = np.r_[np.zeros(len(data.episodes)), step_costs.cumsum() - earlier_episodes]
        self._failure_cost = 0.0
        if handoffs.priced:
            known = ~np.isnan(handoffs.cost)
            predicted = np.exp(np.clip(held_out.log_cost, -MAX_LOG_COST, MAX_LOG_COST))
            predicted *= handoffs.cost[known].sum() / predicted[known].sum()
            self._cost += np.where(known, handoffs.cost, predicted)
            if (strong_failed := known & (handoffs.gain + ~handoffs.failed == 0)).any():
                self._failure_cost = float(handoffs.cost[strong_failed].mean())

    def _simulate(
        self, calibration: Calibration, step_scores: Floats, rate: float, by_risk: bool = False
    ) -> tuple[SimulatedOutcomes, SimulatedOutcomes]:
        """Each episode's outcome, on a cautious and on a hopeful view of stalls.

        No bank shows what a handoff after a stall does. Cautiously, it rescues nothing and costs at
        least what the strong agent's failures do. Hopefully, it is as good as one at the start.
        With `by_risk`, unfamiliar tasks are judged by `UNFAMILIAR_RISK` instead of the gates.
        """
        data, thresholds = self._data, calibration.thresholds(rate)
        at_start = thresholds.route.fires(calibration.query_scores, self._tie_breaks[0])
        at_step = thresholds.step.fires(step_scores, self._tie_breaks[1, data.episode_index])
        fires = np.concatenate([at_start, at_step])
        fired_rows = np.flatnonzero(np.where(self._unfamiliar & by_risk, self._risky, fires))
        escalated, first = np.unique(self.handoffs.episode_index[fired_rows], return_index=True)
        handoff_row = np.full(len(data.episodes), -1)
        handoff_row[escalated] = fired_rows[first]
        handed_over = handoff_row >= 0
        success = ~data.failed + np.where(handed_over, self._gain[handoff_row], 0)
        cost = np.where(handed_over, self._cost[handoff_row], self._weak_cost)
        if calibration.stalled is None or not (late := calibration.stalled * ~handed_over).any():
            outcomes = SimulatedOutcomes(success, cost, handed_over)
            return outcomes, outcomes
        gain, price = self._gain[: len(late)], self._cost[: len(late)]
        handed_over = handed_over | (late > 0)
        least_gain, most_price = np.minimum(gain, 0), np.maximum(price, self._failure_cost)
        return (
            SimulatedOutcomes(success + late * least_gain, cost + late * most_price, handed_over),
            SimulatedOutcomes(success + late * gain, cost + late * price, handed_over),
        )

    def objective(self, calibration: Calibration, step_scores: Floats) -> Floats:
        """Each group's successes at the usual rates, less a charge for cost if that is scored."""
        rates = calibration.least_rate + (1 - calibration.least_rate) * OBJECTIVE_RATES
        cautious = [self._simulate(calibration, step_scores, rate)[0] for rate in rates]
        success, cost, _ = np.mean(cautious, axis=0)
        if calibration.gain_model.per_cost:
            starts = slice(len(self._data.episodes))
            lead = max(self._gain[starts].mean(), MIN_STRONG_LEAD)
            success -= cost * lead / self._cost[starts].mean()
        return np.bincount(self._data.groups, self._data.weights * success).astype(float)

    def frontier(
        self, calibration: Calibration, step_scores: Floats, escalate_unfamiliar: bool = False
    ) -> tuple[Forecast, ...]:
        """A forecast at the calibration's least rate, and at each whole percent above it."""
        rates = np.unique(np.maximum(FRONTIER_RATES, calibration.least_rate)).tolist()
        if not self.handoffs.informed:
            return tuple(map(Forecast, rates))
        simulate = partial(self._simulate, calibration, step_scores)
        forecast = Intervals(self._data, self.handoffs, simulate(1)[0]).forecast
        # At a rate of 1 the strong agent has every task, the unfamiliar ones included.
        return tuple(forecast(r, *simulate(r, escalate_unfamiliar and r < 1)) for r in rates)
