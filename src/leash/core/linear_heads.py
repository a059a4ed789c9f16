"""The linear predictions that a gate makes from one hidden state, in a single matrix product."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from leash.core.inputs import Floats, Numbers, as_floats, not_finite, unbatched, wrong_width


class HeadOutputs(NamedTuple):
    """The predictions for a state, as numbers, or for many states, as arrays.

    The heads are linear, so a predicted chance can lie outside 0 to 1.
    """

    risk: Any
    """The chance that the weak agent fails. Under the paper's recipe, its score u."""
    residual_gain: Any
    """How much more a handoff gains here than the risk alone suggests."""
    log_cost: Any
    """The logarithm of what a handoff costs here, relative to a typical one."""
    p_both_fail: Any
    """The chance that both agents fail."""
    unfamiliar: Any
    """Whether the state lies far from the reference states."""


HEADS = HeadOutputs._fields[:-1]


@dataclass(frozen=True, eq=False)
class LinearHeads:
    """One gate's fitted heads, with the distance that tells whether a state is unfamiliar."""

    centre: Floats
    scale: Floats
    directions: Floats
    """One row for each of `HEADS`, then the axes of the `Novelty` distance."""
    biases: Floats
    familiar_within: float
    """The largest `Novelty` distance of a familiar state."""

    def predict(self, state: Numbers) -> HeadOutputs:
        state = as_floats(state, "The state", np.float32)
        if state.ndim > 1:
            state = unbatched(state)
        if state.shape != self.centre.shape:
            raise wrong_width("The state", state.shape, self.centre.size)
        if not math.isfinite(np.vdot(state, state)):
            raise not_finite("The state")
        centred = state - self.centre
        projected = self.directions @ centred
        centred *= self.scale
        along_axes = projected[len(HEADS) :]
        distance = float(centred.dot(centred) - along_axes.dot(along_axes))
        predictions = (projected[: len(HEADS)] + self.biases).tolist()
        return HeadOutputs._make([*predictions, distance > self.familiar_within])
