"""The recorded and estimated results of handing over at each point of each reference episode."""

import numpy as np

from leash.core.fitting.training_data import MIN_PER_CLASS, TrainingData
from leash.core.inputs import Bools, Floats, Ints
from leash.core.scoring import GainModel

PRIOR_DECAY = 0.7
"""The prior mean of the decay over the longest episode. It is about ln 2: until the bank shows
otherwise, a handoff at the last step keeps half of its gain. That late handoffs rescue less was
measured on MiniWoB++, but the half is a judgement."""
PRIOR_DECAY_SD = 2
"""The standard deviation of that normal prior, which is wide so that recorded handoffs soon
outweigh it. The value is an unmeasured judgement."""
RESCUE_GRID, DECAY_GRID = np.meshgrid(np.linspace(0.01, 0.99, 99), np.linspace(0, 7, 71))
"""The pairs to search. The rescue rate avoids 0 and 1, where the log-likelihood is infinite. A
decay of 7 leaves a thousandth of the gain, so more would change nothing at the last step."""


class Handoffs:
    """The outcome of a handoff at each point: every episode's start, then every step.

    Only a sample of handoffs is ever run. A row without a record of its own borrows the episode's
    latest earlier one, and the strong agent alone counts as a handoff at step 0.
    """

    def __init__(self, data: TrainingData) -> None:
        episodes = len(data.episodes)
        self.episode_index = np.concatenate([np.arange(episodes), data.episode_index])
        """The index of each row's episode."""
        self.step = np.concatenate([np.zeros(episodes, int), data.step])
        self.failed = data.failed[self.episode_index]
        self.weights = data.weights[self.episode_index]
        passed, self.cost, self.recorded_step = np.full((3, len(self.episode_index)), np.nan)
        for index, episode in enumerate(data.episodes):
            start = episodes + data.starts[index]
            strong_alone = (0, (episode.strong_passed, episode.strong_cost))
            for step, (outcome, cost) in (strong_alone, *sorted(episode.handoffs.items())):
                rows = np.arange(start + step, start + len(episode.steps))
                rows = rows if step else np.append(rows, index)
                if outcome is not None:
                    passed[rows], self.recorded_step[rows] = outcome, step
                if cost is not None:
                    self.cost[rows] = cost
        self.known: Bools = ~np.isnan(passed)
        self.gain: Floats = passed - ~self.failed
        """The record's success less the weak agent's own. NaN without a record."""
        self.informed = len(set(self.episode_index[self.known & self.failed])) >= MIN_PER_CLASS
        """Whether enough of the weak agent's failures have a record to learn a gain from."""
        self.priced = self.informed and bool(np.nansum(self.cost) > 0)
        """Whether there are also costs to learn from."""
        self.gain_model = self._fit_gain_model(episodes, max(int(data.lengths.max()) - 1, 1))
        self._mean_gain = np.where(self.failed, self.gain_model.rescue, -self.gain_model.harm)
        """What a handoff at the start gains on average, given only how the weak agent ended."""

    def _fit_gain_model(self, episodes: int, last_step: int) -> GainModel:
        if not self.informed:
            return GainModel(decay=PRIOR_DECAY / last_step)
        recorded = self.recorded_step == self.step
        recorded[episodes:] &= self.step[episodes:] > 0  # Step 0 and the start share one record.
        passes, failures = recorded & ~self.failed, recorded & self.failed
        # One harmless handoff is added, so that the rate is 0 where no pass has a record.
        harm = -self.weights[passes] @ self.gain[passes] / (self.weights[passes].sum() + 1)

        # Rescues at step t have the chance `rescue * exp(-decay * t)`. Take the posterior's mode.
        steps, index = np.unique(self.step[failures], return_inverse=True)
        tried = np.bincount(index, self.weights[failures])
        rescued = np.bincount(index, (self.weights * self.gain)[failures])
        chance = RESCUE_GRID[..., None] * np.exp(-DECAY_GRID[..., None] * steps / last_step)
        log_likelihood = np.log(chance) @ rescued + np.log1p(-chance) @ (tried - rescued)
        best = np.argmax(log_likelihood - (DECAY_GRID - PRIOR_DECAY) ** 2 / (2 * PRIOR_DECAY_SD**2))
        rescue, decay = RESCUE_GRID.flat[best], DECAY_GRID.flat[best] / last_step
        return GainModel(float(rescue), float(harm), float(decay))

    def residual_gain(self) -> Floats:
        """How far each record's gain exceeds the mean gain at the step where it was recorded."""
        residual = self.gain - self._decayed(self._mean_gain, self.recorded_step)
        # Where the strong agent was tried on failures only, successes must still teach "no gain".
        return residual if self.known[~self.failed].any() else np.where(self.failed, residual, 0)

    def expected_gain(self, predicted_residual: Floats) -> Floats:
        """Each row's recorded gain, or else its predicted one, decayed to the row's own step."""
        borrowed = self._decayed(self.gain, self.step - self.recorded_step)
        predicted = self._decayed(self._mean_gain + predicted_residual, self.step)
        return np.where(self.known, borrowed, predicted)

    def _decayed(self, gain: Floats, steps: Floats | Ints) -> Floats:
        return np.where(self.failed, gain * np.exp(-self.gain_model.decay * steps), gain)
