"""What handing over did, or would have done, at each step of each reference run."""

import numpy as np

from leash.core.fitting.training_data import FEWEST_OF_A_CLASS, TrainingData
from leash.core.inputs import Bools, Floats, Ints
from leash.core.plan import GainModel

PRIOR_FADE = 0.7
"""Until handoffs say otherwise, one at the last step is taken to keep half of its gain."""


class Handoffs:
    """Columns with an entry for each chance to hand over: every run's start, then every step.

    Only a sample of handoffs is ever run. A chance without a record borrows the run's latest
    earlier one, and the strong agent alone counts as a handoff at step 0.
    """

    def __init__(self, table: TrainingData) -> None:
        runs = len(table.runs)
        self.owner = np.concatenate([np.arange(runs), table.owner])
        self.step = np.concatenate([np.zeros(runs, int), table.step])
        self.failed = table.failed[self.owner]
        self.weights = table.weights[self.owner]
        passed, self.cost, self.since = np.full((3, len(self.owner)), np.nan)
        for index, run in enumerate(table.runs):
            start = runs + table.starts[index]
            alone = (0, (run.strong_passed, run.strong_cost))
            for step, (outcome, cost) in (alone, *sorted(run.handoffs.items())):
                rows = np.arange(start + step, start + len(run.steps))
                rows = rows if step else np.append(rows, index)
                if outcome is not None:
                    passed[rows], self.since[rows] = outcome, step
                if cost is not None:
                    self.cost[rows] = cost
        self.known: Bools = ~np.isnan(passed)
        self.gain: Floats = passed - ~self.failed
        """The borrowed record's success less the weak agent's own. NaN without a record."""
        self.informed = len(set(self.owner[self.known & self.failed])) >= FEWEST_OF_A_CLASS
        self.priced = self.informed and bool(np.nansum(self.cost) > 0)
        self.worth = self._fit_worth(runs, horizon=max(int(table.lengths.max()) - 1, 1))

    def _fit_worth(self, runs: int, horizon: int) -> GainModel:
        if not self.informed:
            return GainModel(fade=PRIOR_FADE / horizon)
        recorded = self.since == self.step
        recorded[runs:] &= self.step[runs:] > 0  # Step 0 and the start share one record.
        kept, lost = recorded & ~self.failed, recorded & self.failed
        harm = -self.weights[kept] @ self.gain[kept] / (self.weights[kept].sum() + 1)

        # Rescues at step t happen with chance `rescue * exp(-fade * t)`. Take the likeliest pair.
        steps, index = np.unique(self.step[lost], return_inverse=True)
        tried = np.bincount(index, self.weights[lost])
        saved = np.bincount(index, (self.weights * self.gain)[lost])
        rescues, fades = np.meshgrid(np.linspace(0.01, 0.99, 99), np.linspace(0, 7, 71))
        chance = rescues[..., None] * np.exp(-fades[..., None] * steps / horizon)
        belief = np.log(chance) @ saved + np.log1p(-chance) @ (tried - saved)
        best = np.argmax(belief - (fades - PRIOR_FADE) ** 2 / 8)
        return GainModel(float(rescues.flat[best]), float(harm), float(fades.flat[best] / horizon))

    def _usual_gain(self) -> Floats:
        """What a handoff at the start gains on average, given only how the weak agent ended."""
        return np.where(self.failed, self.worth.rescue, -self.worth.harm)

    def edge(self) -> Floats:
        """How far each record beat what is usual at its step."""
        edge = self.gain - self._faded(self._usual_gain(), self.since)
        # Where the strong agent was tried on failures only, successes must still teach "no gain".
        return edge if self.known[~self.failed].any() else np.where(self.failed, edge, 0)

    def expected_gain(self, predicted_edge: Floats) -> Floats:
        """The record where there is one, the prediction elsewhere, and less for being late."""
        predicted = self._faded(self._usual_gain() + predicted_edge, self.step)
        return np.where(self.known, self._faded(self.gain, self.step - self.since), predicted)

    def _faded(self, gain: Floats, steps: Floats | Ints) -> Floats:
        return np.where(self.failed, gain * np.exp(-self.worth.fade * steps), gain)
