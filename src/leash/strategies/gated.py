"""leash's own strategy, which hands over when a policy's gate fires."""

import random

from pydantic import Field

from leash._util.settings import Settings
from leash.core import Decision, Policy, ShadowRules, Tracker
from leash.dialects.variants import check_page
from leash.observation import Observation
from leash.prompt import State
from leash.protocols import Meter
from leash.strategies.base import Draft, Strategy
from leash.transcript import Transcript


class GateSettings(Settings):
    """The [gate] section of the config."""

    shadow: bool = True
    """Whether the weak model monitors the strong agent after a handoff."""
    shadow_every: int = Field(default=3, ge=1)
    max_interventions: int = Field(default=6, ge=0)
    max_changes: int = Field(default=2, ge=0)
    withhold: float = Field(default=0, ge=0, le=1)
    """The share of episodes in which the shadow fires without effect, to measure its worth."""
    hold_rate: bool = False
    """Move the thresholds so that the share of escalated episodes stays at the budget."""
    let_through: float = Field(default=0, ge=0, le=1)
    """The share of episodes that stay with the weak agent whatever the gate says. Without any,
    gated episodes cannot grow a bank, since it would never learn how flagged tasks end."""


class GatedStrategy(Strategy):
    """A strategy that passes each of the loop's questions to a policy's gate."""

    def __init__(
        self, policy: Policy, settings: GateSettings, seed: str, tracker: Tracker | None = None
    ) -> None:
        """The same `seed` breaks ties the same way, whatever the order of tasks or the worker."""
        super().__init__()
        rules = ShadowRules(settings.shadow_every, settings.max_interventions, settings.max_changes)
        self._gate = policy.start(seed, shadow=rules, tracker=tracker, explore=settings.let_through)
        self._policy = policy
        self._unbiased = settings.let_through > 0
        self.shadow = self._gate if settings.shadow else None
        self.shadow_is_control = random.Random(f"withhold {seed}").random() < settings.withhold
        if policy.budget == 1 and self._gate.escalate().fired:
            # A policy that hands over every task should cost no more than the strong agent alone.
            self.first, self.shadow = "strong", None

    @property
    def weight(self) -> float:
        return self._gate.weight if self._unbiased else 0.0

    def begin(self, first: Observation) -> None:
        if not first.done:
            check_page(self._policy, first.url)

    def finish(self) -> None:
        self._gate.finish()

    def escalate(self, *, broken: bool) -> bool:
        return self._gate.escalate(broken=broken).fired

    async def route(self, transcript: Transcript, query: State, meter: Meter) -> Decision | None:
        return self._gate.route(query)

    async def check(self, draft: Draft, meter: Meter) -> Decision:
        return self._gate.step(
            draft.state,
            logprob=draft.generation.logprob,
            repeats=draft.repeats,
            unchanged=draft.unchanged,
        )
