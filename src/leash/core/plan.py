"""From readings to scores, and from an escalation rate to the thresholds that spend it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from leash.core.calibration import Threshold, cut
from leash.core.inputs import Floats
from leash.core.linear_heads import HeadOutputs
from leash.core.metrics import Estimate

WARY_CUT = Threshold(0.3)
"""The risk above which a wary policy hands over an unfamiliar task."""
SIGNALS = ("logprob", "repeats", "unchanged", "step")
"""Policy files hold these strings, as the keys of `StepScorer.slopes`."""


@dataclass(frozen=True)
class GainModel:
    """The gain in success expected of a handoff. With the defaults, that is just the risk."""

    rescue: float = 1.0
    """The share of the weak agent's failures that the strong agent solves from the start."""
    harm: float = 0.0
    """The share of its successes that the strong agent fails."""
    fade: float = 0.0
    """A handoff at step t keeps exp(-fade * t) of its gain."""
    per_cost: bool = False
    """Whether to divide by the handoff's expected cost, as a budget in money asks."""

    def score(self, reading: HeadOutputs, nudge: Any = 0.0, step: Any = 0) -> Any:
        """Takes numbers or arrays alike, so that calibration and the gate share one formula."""
        risk = reading.risk + nudge
        edge = reading.edge * (1 - reading.unfamiliar)
        gain = risk * self.rescue - (1 - risk) * self.harm + edge
        log_cost = 3 * np.tanh(reading.log_cost / 3) if self.per_cost else 0
        # Discounting a loss would make late and dear handoffs look the better ones.
        return gain * np.e ** ((self.fade * step + log_cost) * (gain > 0) * -1)


@dataclass(frozen=True, eq=False)
class StepScorer:
    """The runtime gate for one set of free signals."""

    slopes: dict[str, float]
    """What a unit of each of `SIGNALS` adds to the risk. Those left out add nothing."""
    offset: float
    maxima: Floats
    """Each reference run's highest held-out score."""

    def nudge(self, signals: dict[str, Any]) -> Any:
        nudge = self.offset
        for name, slope in self.slopes.items():
            nudge = nudge + slope * signals[name]
        return nudge


@dataclass(frozen=True)
class Forecast:
    """What to expect at one escalation rate, on tasks like the bank's. None means unknown."""

    rate: float
    """The share of tasks handed over, by a gate or because the weak agent stalled."""
    success: Estimate | None = None
    gap: Estimate | None = None
    """Success less that of the strong agent alone."""
    cost: Estimate | None = None
    """Of both agents, a task, in the bank's unit."""
    cost_share: Estimate | None = None
    """That cost over the strong agent's alone."""


class Thresholds(NamedTuple):
    route: Threshold
    step: Threshold
    step_without_logprob: Threshold


@dataclass(frozen=True, eq=False)
class Calibration:
    """One way of ranking handoffs, with the held-out scores that calibrate it at any rate."""

    worth: GainModel
    query_share: float
    """The part of the rate that the initial gate spends."""
    query_scores: Floats
    weights: Floats
    watch: StepScorer
    watch_without_logprob: StepScorer
    plain_quantiles: bool = False
    """Calibrate as the paper does: each gate on every run, with no finite-sample correction."""
    frontier: tuple[Forecast, ...] = ()
    wary_frontier: tuple[Forecast, ...] = ()
    """The same rates of the gates, with unfamiliar tasks judged by `WARY_CUT` instead. Only the
    plan that "match" follows has one."""
    stalled: Floats | None = None
    """1 for each reference run that hands over whatever the gates say. None if no run does."""

    @property
    def least_rate(self) -> float:
        """The share of tasks that is handed over even if no gate fires."""
        return 0 if self.stalled is None else float(np.average(self.stalled, weights=self.weights))

    def cuts(self, rate: float) -> Thresholds:
        """The thresholds at which gates and stalls together hand over a share `rate` of tasks."""
        least = self.least_rate
        if rate == 1 or rate <= least:
            return Thresholds(*[cut((), float(rate == 1))] * 3)
        if self.plain_quantiles:
            return self._quantiles(rate)
        # Firing on a run that would stall adds no handoff, so only the others set the thresholds.
        runs = slice(None) if self.stalled is None else self.stalled == 0
        rate = (rate - least) / (1 - least)
        scores, maxima = self.query_scores[runs], self.watch.maxima[runs]
        weights = self.weights[runs]
        # Runs without steps never meet the runtime gate, which limits what it can spend.
        stepless = np.average(np.isinf(maxima), weights=weights)
        first = max(rate * self.query_share, 1 - (1 - rate) / stepless if stepless else 0)
        route = cut(scores, first, weights)
        fired_if_lucky, fired = (route.fires(scores, lot) for lot in (0, 1))
        staying = weights * (1 - np.maximum(fired, fired_if_lucky * route.tie_chance))
        later, kept = max(rate - first, 0) / (1 - first), staying > 0
        step = cut(maxima[kept], later, staying[kept])
        if self.watch_without_logprob is self.watch:
            return Thresholds(route, step, step)
        maxima = self.watch_without_logprob.maxima[runs]
        return Thresholds(route, step, cut(maxima[kept], later, staying[kept]))

    def _quantiles(self, rate: float) -> Thresholds:
        first = rate * self.query_share
        maxima = self.watch.maxima[np.isfinite(self.watch.maxima)]
        later = (rate - first) / (1 - first)
        step = Threshold(float(np.quantile(maxima, 1 - later)) if len(maxima) else np.inf)
        return Thresholds(Threshold(float(np.quantile(self.query_scores, 1 - first))), step, step)
