"""Every strategy that learns from reference tasks: leash, its ablations and its peers."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace

from leash import core
from leash.core import Policy
from leash.evaluation.baselines import advantage, router, rules, stepwise
from leash.evaluation.baselines.reference import BaselineInputs, SpecAtRate
from leash.runner.policies import refit_policy
from leash.strategies import StrategySpec, registry


@dataclass(frozen=True)
class FittedStrategy:
    fit: Callable[[BaselineInputs], Awaitable[SpecAtRate]]
    fits: bool = True
    """Whether it needs the reference runs, and not just the saved policy."""
    own_budget: bool = False
    """Whether, unless its name gives a rate, it meets the config's budget in its own way.
    The others take leash's rate."""


def _ours(reference: BaselineInputs) -> Policy:
    if reference.whole:
        return reference.saved
    saved = reference.saved
    return refit_policy(saved, reference.training.bank, reference.config, saved.recipe)


def _paper(reference: BaselineInputs) -> Policy:
    return refit_policy(reference.saved, reference.training.bank, reference.config, recipe="paper")


def _by_risk(reference: BaselineInputs) -> Policy:
    # It takes leash's rate, since "match" and dollars need the outcomes that it leaves out.
    return core.fit(reference.training.without_strong().bank)


def _initial_only(reference: BaselineInputs) -> Policy:
    policy = _ours(reference)
    calibrations = {
        name: replace(plan, query_share=1.0) for name, plan in policy.calibrations.items()
    }
    return replace(policy, calibrations=calibrations)


def _gated(
    policy_of: Callable[[BaselineInputs], Policy] = _ours,
    *,
    gate: Mapping[str, object] = {},
    episode: Mapping[str, object] = {},
    manager: bool | None = None,
    own_budget: bool = False,
) -> FittedStrategy:
    async def fit(reference: BaselineInputs) -> SpecAtRate:
        policy = policy_of(reference)
        settings = reference.config.gate.model_copy(update={"let_through": 0, **gate})

        def calibrated(rate: float) -> StrategySpec:
            # The measure, rate or cost, by which the policy ranks handoffs stays as it is.
            at_rate = (
                policy
                if reference.own_budget
                else replace(policy, budget=rate, escalate_unfamiliar=False)
            )
            return replace(
                registry.gated(at_rate, settings=settings), episode=episode, manager=manager
            )

        return calibrated

    return FittedStrategy(
        fit, fits=policy_of in (_paper, _by_risk), own_budget=own_budget or policy_of is _ours
    )


_NO_SHADOW = {"shadow": False}
_AS_PUBLISHED = {"shadow": "draft"}

RECIPES: dict[str, FittedStrategy] = {
    "leash": _gated(),
    "leash-no-shadow": _gated(gate=_NO_SHADOW),
    "leash-withheld": _gated(gate={"withhold": 0.5}),
    "leash-drafting": _gated(episode={"shadow": "draft"}),
    "leash-by-risk": _gated(_by_risk),
    "leash-give-up": _gated(episode={"when_hopeless": "give_up"}),
    "initial-only": _gated(_initial_only),
    "paper": _gated(_paper, episode=_AS_PUBLISHED),
    "paper-own-budget": _gated(_paper, episode=_AS_PUBLISHED, own_budget=True),
    "paper-no-shadow": _gated(_paper, gate=_NO_SHADOW, episode=_AS_PUBLISHED),
    "step-count": FittedStrategy(rules.step_count),
    "repeats": FittedStrategy(rules.repeats),
    "family-rate": FittedStrategy(rules.family_rate),
    "prompt-router": FittedStrategy(router.fit),
    "progress-advantage": FittedStrategy(advantage.fit),
    "stepwise": FittedStrategy(stepwise.fit),
    "manager-escalation": _gated(gate=_NO_SHADOW, manager=True),
    "manager-escalation-shadow": _gated(manager=True),
}
