"""The score that a gate compares with its threshold: the expected gain from a handoff."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from leash.core.inputs import Floats
from leash.core.linear_heads import HeadOutputs

SIGNALS = ("logprob", "repeats", "unchanged", "step")
"""The free signals of a step. Policy files hold these strings as keys of `StepScorer.slopes`."""
MAX_LOG_COST = 3
"""Keeps a predicted cost within e³, about 20 times, of a typical one. A linear head extrapolates
without limit, and a cost near zero would outweigh any gain. The value is an unmeasured judgement.
"""


@dataclass(frozen=True)
class GainModel:
    """The gain in success expected from a handoff. With the defaults, that is just the risk."""

    rescue: float = 1.0
    """The share of the weak agent's failures that the strong agent solves from the start."""
    harm: float = 0.0
    """The share of the weak agent's successes that the strong agent fails."""
    decay: float = 0.0
    """The rate of decay: a handoff at step t keeps exp(-decay * t) of its gain."""
    per_cost: bool = False
    """Whether to divide by the handoff's expected cost, for a budget that minds cost."""

    def score(self, outputs: HeadOutputs, signal_offset: Any = 0.0, step: Any = 0) -> Any:
        """The discounted gain. Higher speaks for handing over.

        It takes numbers or arrays, so that calibration and the gate share one formula.
        """
        risk = outputs.risk + signal_offset
        residual_gain = outputs.residual_gain * (1 - outputs.unfamiliar)
        gain = risk * self.rescue - (1 - risk) * self.harm + residual_gain
        # Unlike clipping, tanh keeps extreme costs in order.
        log_cost = MAX_LOG_COST * np.tanh(outputs.log_cost / MAX_LOG_COST) if self.per_cost else 0
        # Only a gain is discounted. A discounted loss would favour late and costly handoffs.
        discount = (self.decay * step + log_cost) * (gain > 0)
        return gain * np.e**-discount


@dataclass(frozen=True, eq=False)
class StepScorer:
    """The runtime gate's correction to the risk, for one set of free signals."""

    slopes: dict[str, float]
    """What a unit of each of `SIGNALS` adds to the risk. Those left out add nothing."""
    offset: float
    maxima: Floats
    """Each reference episode's highest held-out step score, or -inf if it has no steps."""

    def signal_offset(self, signals: dict[str, Any]) -> Any:
        """What these signals, as numbers or arrays, add to the risk."""
        total = self.offset
        for name, slope in self.slopes.items():
            total = total + slope * signals[name]
        return total
