"""The gate, which makes the decisions of one episode."""

import math
import random
import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING

from leash.core.calibration import Threshold
from leash.core.gate_calibration import UNFAMILIAR_RISK
from leash.core.inputs import Numbers
from leash.core.scoring import HeadOutputs
from leash.core.tracker import Tracker
from leash.errors import LeashError

if TYPE_CHECKING:
    from leash.core.policy import Policy


@dataclass(frozen=True)
class Decision:
    """A gate's answer about one state.

    Attributes
    ----------
    score : float
        Higher speaks for handing over. It is comparable only with `threshold`.
    threshold : float
        A score above it fires, and exact ties are broken at random.
    fired : bool
        Whether to hand over or, from `Gate.shadow`, to ask the strong agent to reconsider.
    unfamiliar : bool
        Whether this state, or the task's first, lies far from all that the policy was fitted on.
    hopeless : bool
        Whether both agents are likely to fail. It is never set without the strong agent's outcomes.
    """

    score: float
    threshold: float
    fired: bool
    unfamiliar: bool = False
    hopeless: bool = False

    def __bool__(self) -> bool:
        # Any object is true, so `if gate.step(ht):` would hand over every task.
        raise LeashError("A decision is neither true nor false. Test its `fired`.")


@dataclass(frozen=True)
class ShadowRules:
    """Limits on the shadow, the weak model's check on the strong agent. Defaults are the paper's.

    Parameters
    ----------
    every : int, default 3
        The strong steps from one check to the next.
    max_interventions : int, default 6
        The most times in an episode that the strong agent is asked to reconsider.
    max_changes : int, default 2
        The shadow stops once this many interventions have changed the strong agent's action.
    """

    every: int = 3
    max_interventions: int = 6
    max_changes: int = 2

    def __post_init__(self) -> None:
        if self.every < 1 or min(self.max_interventions, self.max_changes) < 0:
            raise LeashError(f"In {self}, `every` must be 1 or more and the limits 0 or more.")


class Gate:
    """Decides, for one episode, when the strong agent takes over.

    `Policy.start` makes it. Ask `route` once, then `step` before each weak action. Each state has
    the shape (width,), and may keep the axes of a batch of one.

    Attributes
    ----------
    escalated : bool
        Whether `route`, `step` or `escalate` has fired.
    weight : float
        What to pass to `Bank.add` if the weak agent finishes this episode alone. It is 1, or
        `1 / explore` if the episode was let through, since that one stands for all those like it
        that were escalated.
    """

    def __init__(
        self,
        policy: "Policy",
        seed: int | str | None,
        rules: ShadowRules,
        tracker: Tracker | None,
        explore: float,
    ) -> None:
        self._policy, self._rules, self._tracker, self._explore = policy, rules, tracker, explore
        self._thresholds = policy.thresholds
        if tracker:
            self._thresholds = policy.calibration.thresholds(tracker.aim(policy.budget))
        # Unfamiliar tasks would use up a tracked rate, and leave none for those that need it.
        self._escalate_unfamiliar = policy.escalate_unfamiliar and not (tracker and tracker.gain)
        rng = random.Random(None if seed is None else str(seed))
        self._route_tie_break, self._step_tie_break = rng.random(), rng.random()
        self._exploring = rng.random() < explore
        self._routed: HeadOutputs | None = None
        self._weak_steps = self._strong_steps = self._interventions = self._changes = 0
        self._unfamiliar_task = self._hopeless = self.escalated = False
        self.weight = 1.0

    def route(self, h0: Numbers) -> Decision:
        """Decide whether the strong agent should have this task from the start.

        Parameters
        ----------
        h0 : array-like of shape (width,)
            The state at the last token of the first prompt.
        """
        outputs = self._policy.query.predict(h0)
        if self._weak_steps and outputs != self._routed:
            warnings.warn(
                "route was given a new state after step, which breaks the budget. Route only the "
                "first prompt of an episode, and call policy.start() again for the next episode.",
                stacklevel=2,
            )
        self._routed, self._unfamiliar_task = outputs, outputs.unfamiliar
        score = self._policy.calibration.gain_model.score(outputs)
        return self._decide(outputs, score, self._thresholds.route, self._route_tie_break)

    def step(
        self, ht: Numbers, logprob: float | None = None, repeats: int = 0, unchanged: bool = False
    ) -> Decision:
        """Count a weak step, and decide whether the strong agent takes over in place of it.

        Parameters
        ----------
        ht : array-like of shape (width,)
            The state at the last token of the action.
        logprob, repeats, unchanged : optional
            This step's free signals, as `Bank.add` describes them.
        """
        outputs, calibration = self._policy.action.predict(ht), self._policy.calibration
        if self._unfamiliar_task:
            outputs = outputs._replace(unfamiliar=True)
        scorer, threshold = calibration.step_scorer, self._thresholds.step
        if logprob is None:
            scorer, logprob = calibration.step_scorer_without_logprob, 0
            threshold = self._thresholds.step_without_logprob
        step = self._weak_steps
        signals = _as_signals(repeats=repeats, unchanged=unchanged, step=step, logprob=logprob)
        score = calibration.gain_model.score(outputs, scorer.signal_offset(signals), step)
        self._weak_steps += 1
        return self._decide(outputs, score, threshold, self._step_tie_break)

    def escalate(self, *, broken: bool = False) -> Decision:
        """Decide whether to take over from a weak agent that is stuck, out of steps or `broken`.

        This fires at any budget and counts as any other handoff, unless the policy is the paper's.
        A stall is not handed over if its last step was hopeless, since the strong agent would be
        paid to fail too, or if the episode is let through. A broken model always is.
        """
        fired = not self.as_published and (broken or not (self._hopeless or self._let_through()))
        self.escalated |= fired
        return Decision(math.inf, self._thresholds.step.threshold, fired, self._unfamiliar_task)

    @property
    def as_published(self) -> bool:
        """Whether the policy follows the paper's recipe, to which nothing is added."""
        return self._policy.calibration.plain_quantiles

    def _let_through(self) -> bool:
        """Whether exploration overrules a gate that has fired. If so, this raises `weight`."""
        if self._exploring:
            self.weight = 1 / self._explore
        return self._exploring

    def _decide(
        self, outputs: HeadOutputs, score: float, threshold: Threshold, tie_break: float
    ) -> Decision:
        if self._escalate_unfamiliar and self._unfamiliar_task:
            score, threshold = outputs.risk, UNFAMILIAR_RISK
        score = float(score)
        fired = threshold.fires(score, tie_break) and not self._let_through()
        self.escalated |= fired
        self._hopeless = bool(outputs.hopeless)
        return Decision(score, threshold.threshold, fired, outputs.unfamiliar, self._hopeless)

    def shadow_due(self) -> bool:
        """Advance the counter of strong steps, and say whether the shadow should check this one.

        Call it exactly once for each strong step. `shadow_due_next` asks without advancing.
        """
        due = self.shadow_due_next
        self._strong_steps += 1
        return due

    @property
    def shadow_due_next(self) -> bool:
        """Whether the next call of `shadow_due` will be true. This counts no step."""
        return (self._strong_steps + 1) % self._rules.every == 0 and not self.shadow_spent

    def shadow(self, hs: Numbers) -> Decision:
        """Decide whether the strong agent should reconsider, and count an intervention if so.

        Parameters
        ----------
        hs : array-like of shape (width,)
            The state of the weak model's own draft. The score is its risk.
        """
        outputs, threshold = self._policy.action.predict(hs), self._policy.shadow_threshold
        fired = outputs.risk > threshold and not self.shadow_spent
        self._interventions += fired
        return Decision(outputs.risk, threshold, fired, outputs.unfamiliar)

    def reconsidered(self, changed: bool) -> None:
        """Report whether an intervention changed the strong agent's action."""
        self._changes += bool(changed)

    @property
    def shadow_spent(self) -> bool:
        """Whether the shadow may intervene no more."""
        rules = self._rules
        return self._interventions >= rules.max_interventions or self._changes >= rules.max_changes

    def finish(self) -> None:
        """Tell the tracker, if any, that the episode is over. Only the first call counts."""
        if self._tracker:
            self._tracker.record(self.escalated, target=self._policy.budget)
            self._tracker = None


def _as_signals(**signals: Numbers) -> dict[str, float]:
    try:
        numbers = {name: float(value) for name, value in signals.items()}
    except (TypeError, ValueError) as error:
        raise LeashError(f"Each signal must be one number, but they are {signals}.") from error
    if not math.isfinite(sum(numbers.values())):
        raise LeashError(f"A signal is NaN or infinite: {numbers}. Leave out what is unknown.")
    return numbers
