"""What one hidden state says, read off with a single matrix product."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from leash.core.fitting.states import States
from leash.core.inputs import Floats, Ints, Numbers, as_floats, not_finite, unbatched, wrong_width
from leash.core.novelty import fit_novelty


class HeadOutputs(NamedTuple):
    """Each field is a number for one state, or an array for many."""

    risk: Any
    """The chance that the weak agent fails. Under the paper's recipe, its score u."""
    edge: Any
    """How much more a handoff gains here than the risk alone suggests."""
    log_cost: Any
    """The logarithm of what a handoff costs here, relative to a typical one."""
    doom: Any
    """The chance that both agents fail."""
    unfamiliar: Any


HEADS = HeadOutputs._fields[:-1]


@dataclass(frozen=True, eq=False)
class LinearHeads:
    centre: Floats
    scale: Floats
    directions: Floats
    """One row for each of `HEADS`, then the axes of the `Novelty` distance."""
    biases: Floats
    familiar_within: float

    @classmethod
    def fit(
        cls, states: States, weights: Floats, biases: Floats, folds: Ints, groups: Ints
    ) -> tuple[Self, Numbers]:
        """Wrap heads fitted on `states`. Also says which rows look unfamiliar when held out."""
        if len(set(folds)) < 2:
            nothing = np.zeros_like(states.mean)
            reader = cls(states.mean, nothing, weights.astype(np.float32), biases, 0)
            return reader, np.zeros(len(states), bool)
        novelty, limit, distances = fit_novelty(states, folds, groups)
        directions = np.concatenate([weights, novelty.axes], dtype=np.float32)
        biases = biases + weights @ novelty.centre
        reader = cls(states.mean + novelty.centre, novelty.scale, directions, biases, limit)
        return reader, distances > limit

    def read(self, state: Numbers) -> HeadOutputs:
        state = as_floats(state, "The state", np.float32)
        if state.ndim > 1:
            state = unbatched(state)
        if state.shape != self.centre.shape:
            raise wrong_width("The state", state.shape, self.centre.size)
        if not math.isfinite(np.vdot(state, state)):
            raise not_finite("The state")
        centred = state - self.centre
        along = self.directions @ centred
        centred *= self.scale
        axes = along[len(HEADS) :]
        distance = float(centred.dot(centred) - axes.dot(axes))
        risk, edge, log_cost, doom = (along[: len(HEADS)] + self.biases).tolist()
        return HeadOutputs(risk, edge, log_cost, doom, distance > self.familiar_within)
