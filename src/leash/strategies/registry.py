"""The basic strategies, each ready to be run over many tasks."""

import math
import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from leash.core import Decision, Policy, Tracker
from leash.protocols import Meter
from leash.strategies.base import Draft, SelectiveStrategy, Strategy
from leash.strategies.gated import GatedStrategy, GateSettings
from leash.tasks import Task


@dataclass(frozen=True)
class StrategySpec:
    """A named way to make each task's strategy, and what it needs loaded."""

    name: str
    strategy: Callable[[Task], Strategy]
    weak: bool = True
    strong: bool = True
    policy: Policy | None = None
    """Checked against the weak model before any task starts."""
    collects: bool = False
    """Its episodes are for a bank, so a Manager in "collect" mode takes part."""
    manager: bool | None = None
    """Forces the Manager's planning on or off, whatever the config says."""
    episode: Mapping[str, object] = field(default_factory=dict)
    """Overrides of the [episode] settings."""
    replay: bool = False
    """Whatever the run has already recorded of a repeatable task is not done again."""
    rate: float | None = None
    """The share of tasks that it aims to hand over."""
    fitted_on: str | None = None
    """Names the reference episodes that it learnt from, so that a resume notices other ones."""


WEAK = StrategySpec("weak", lambda task: Strategy("weak"), strong=False)
STRONG = StrategySpec("strong", lambda task: Strategy("strong"), weak=False)


def gated(
    policy: Policy, settings: GateSettings | None = None, tracker: Tracker | None = None
) -> StrategySpec:
    settings = settings or GateSettings()
    return StrategySpec(
        "leash",
        lambda task: GatedStrategy(policy, settings, task.id, tracker),
        policy=policy,
        rate=policy.budget,
    )


def deployed(policy: Policy, settings: GateSettings, policy_path: Path) -> StrategySpec:
    """leash at work. The rate's tracker lives beside the policy, so that it outlasts any run."""
    tracker = Tracker.beside(policy_path) if settings.hold_rate else None
    return gated(policy, settings, tracker)


def at_random(tasks: Sequence[Task], rate: float) -> StrategySpec:
    """Gives that share of the tasks to the strong agent, by lot and from the start."""
    ids = sorted(task.id for task in tasks)
    drawn = set(random.Random(0).sample(ids, len(ids))[: round(rate * len(ids))])
    return StrategySpec("random", lambda task: Strategy("strong" if task.id in drawn else "weak"))


def at_steps(steps: Mapping[str, int], name: str) -> StrategySpec:
    """Hands each listed task over in place of the given step, and leaves the others alone."""
    return StrategySpec(name, lambda task: _AtStep(steps.get(task.id, math.inf)), replay=True)


class _AtStep(SelectiveStrategy):
    def __init__(self, step: float) -> None:
        super().__init__()
        self._step = step

    async def check(self, draft: Draft, meter: Meter) -> Decision | None:
        step = len(draft.transcript.steps)
        return Decision(step, self._step, fired=True) if step >= self._step else None
