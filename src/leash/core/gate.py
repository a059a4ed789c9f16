"""One episode's decisions."""

import math
import random
import warnings
from collections.abc import Callable
from dataclasses import dataclass

from leash.core.calibration import Threshold
from leash.core.inputs import Numbers
from leash.core.linear_heads import HeadOutputs, LinearHeads
from leash.core.plan import WARY_CUT, Calibration, Thresholds
from leash.errors import LeashError

HOPELESS_FROM = 0.75


@dataclass(frozen=True)
class Decision:
    score: float
    """Higher speaks for handing over. Comparable only with `threshold`."""
    threshold: float
    fired: bool
    unfamiliar: bool = False
    """This state, or the task's first, lies far from all that the policy was fitted on."""
    hopeless: bool = False
    """Neither agent is likely to succeed. Never set without outcomes of the strong agent."""

    def __bool__(self) -> bool:
        # Any object is true, so `if gate.step(ht):` would hand over every task.
        raise LeashError("A decision is neither true nor false. Test its `fired`.")


@dataclass(frozen=True)
class ShadowRules:
    every: int = 3
    """Strong steps from one look to the next."""
    max_interventions: int = 6
    max_changes: int = 2
    """Interventions that changed the strong agent's action, after which the shadow stops."""

    def __post_init__(self) -> None:
        if self.every < 1 or min(self.max_interventions, self.max_changes) < 0:
            raise LeashError(f"In {self}, `every` must be 1 or more and the limits 0 or more.")


class Gate:
    """Made by `Policy.start`. Ask `route` once, then `step` before each weak action."""

    def __init__(
        self,
        readers: tuple[LinearHeads, LinearHeads],
        plan: Calibration,
        cuts: Thresholds,
        shadow_threshold: float,
        rules: ShadowRules,
        seed: int | str | None,
        explore: float,
        on_finish: Callable[[bool], None] | None,
        escalate_unfamiliar: bool,
    ) -> None:
        self._query, self._action = readers
        self._plan, self._cuts = plan, cuts
        self._shadow_threshold, self._rules = shadow_threshold, rules
        self._explore, self._on_finish, self._escalate_unfamiliar = (
            explore,
            on_finish,
            escalate_unfamiliar,
        )
        lots = random.Random(None if seed is None else str(seed))
        self._route_lot, self._step_lot = lots.random(), lots.random()
        self._let_through = lots.random() < explore
        self._task: HeadOutputs | None = None
        self._weak_steps = self._strong_steps = self._interventions = self._changes = 0
        self.escalated = False
        self.weight = 1.0
        """What to pass to `Bank.add` if the weak agent finishes this episode alone.

        An episode that was let through stands for all those like it that were escalated.
        """

    def route(self, h0: Numbers) -> Decision:
        """Should the strong agent have this task from the start?"""
        reading = self._query.read(h0)
        if self._weak_steps and reading != self._task:
            warnings.warn(
                "route was given a new state after step, which breaks the budget. Route only the "
                "first prompt of an episode, and call policy.start() again for the next episode.",
                stacklevel=2,
            )
        self._task = reading
        score = self._plan.worth.score(reading)
        return self._decide(reading, score, self._cuts.route, self._route_lot)

    def step(
        self, ht: Numbers, logprob: float | None = None, repeats: int = 0, unchanged: bool = False
    ) -> Decision:
        """Should it take over in place of this action? `Bank.add` describes the signals."""
        reading = self._action.read(ht)
        if self._unfamiliar_task:
            reading = reading._replace(unfamiliar=True)
        signals = {"repeats": repeats, "unchanged": unchanged, "step": self._weak_steps}
        if logprob is None:
            watch, cut = self._plan.watch_without_logprob, self._cuts.step_without_logprob
        else:
            watch, cut = self._plan.watch, self._cuts.step
        nudge = watch.nudge(_as_signals(signals | {"logprob": 0 if logprob is None else logprob}))
        score = self._plan.worth.score(reading, nudge, self._weak_steps)
        self._weak_steps += 1
        return self._decide(reading, score, cut, self._step_lot)

    def escalate(self, *, broken: bool = False) -> Decision:
        """Should it take over from a weak agent that is stuck, out of steps or `broken`?

        This fires at any budget and counts as any other handoff, unless the episode is let through
        or the policy is the paper's. A broken episode has no label, so it is never let through.
        """
        fired = not self.as_published and (broken or not self._lets_through())
        self.escalated |= fired
        return Decision(math.inf, self._cuts.step.threshold, fired, self._unfamiliar_task)

    @property
    def as_published(self) -> bool:
        """Whether the policy follows the paper's recipe, to which nothing is added."""
        return self._plan.plain_quantiles

    def _lets_through(self) -> bool:
        """Asked when a gate fires. If so, the episode stands for those that were escalated."""
        if self._let_through:
            self.weight = 1 / self._explore
        return self._let_through

    @property
    def _unfamiliar_task(self) -> bool:
        return self._task is not None and self._task.unfamiliar

    def _decide(self, reading: HeadOutputs, score: float, cut: Threshold, lot: float) -> Decision:
        if self._escalate_unfamiliar and self._unfamiliar_task:
            score, cut = reading.risk, WARY_CUT
        score = float(score)
        fired = cut.fires(score, lot) and not self._lets_through()
        self.escalated |= fired
        hopeless = reading.doom >= HOPELESS_FROM and not reading.unfamiliar
        return Decision(score, cut.threshold, fired, reading.unfamiliar, hopeless)

    def shadow_due(self) -> bool:
        """Count a strong step, and say whether the weak model should look at this one."""
        due = self.shadow_due_next
        self._strong_steps += 1
        return due

    @property
    def shadow_due_next(self) -> bool:
        """Whether the next call of `shadow_due` will be true. This counts no step."""
        return (self._strong_steps + 1) % self._rules.every == 0 and not self.shadow_spent

    def shadow(self, hs: Numbers) -> Decision:
        """Should the strong agent reconsider? `hs` is the state of the weak model's own draft."""
        reading = self._action.read(hs)
        fired = reading.risk > self._shadow_threshold and not self.shadow_spent
        self._interventions += fired
        return Decision(reading.risk, self._shadow_threshold, fired, reading.unfamiliar)

    def reconsidered(self, changed: bool) -> None:
        """Say whether an intervention changed the strong agent's action."""
        self._changes += bool(changed)

    @property
    def shadow_spent(self) -> bool:
        """Whether the shadow may intervene no more."""
        rules = self._rules
        return self._interventions >= rules.max_interventions or self._changes >= rules.max_changes

    def finish(self) -> None:
        """Tell the tracker, if any, that the episode is over. Only the first call counts."""
        if self._on_finish:
            self._on_finish(self.escalated)
            self._on_finish = None


def _as_signals(signals: dict[str, Numbers]) -> dict[str, float]:
    try:
        numbers = {name: float(value) for name, value in signals.items()}
    except (TypeError, ValueError) as error:
        raise LeashError(f"Each signal must be one number, but they are {signals}.") from error
    if not math.isfinite(sum(numbers.values())):
        raise LeashError(f"A signal is NaN or infinite: {numbers}. Leave out what is unknown.")
    return numbers
