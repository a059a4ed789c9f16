"""The fitting, on the reference runs, of the baselines and of the policies that leash varies."""

from dataclasses import replace

from leash.config import Config
from leash.core import Policy, fit
from leash.evaluation.baselines import advantage, router, rules, stepwise
from leash.runner.policies import refit_policy
from leash.runs.training_episodes import TrainingEpisodes
from leash.strategies.registry import StrategyInfo

BASELINES = {
    "step-count": rules.step_count,
    "repeats": rules.repeats,
    "family-rate": rules.family_rate,
    "prompt-router": router.fit,
    "progress-advantage": advantage.fit,
    "stepwise": stepwise.fit,
}
"""The function that fits each strategy whose kind in the registry is "baseline"."""


def policy_for(
    info: StrategyInfo, saved: Policy, training: TrainingEpisodes | None, config: Config
) -> Policy:
    """The policy that a gated strategy asks. Without `training`, it is based on the saved one."""
    if training is None:
        policy = saved
    elif info.policy == "by-risk":
        policy = fit(training.without_strong().bank)
    else:
        recipe = "paper" if info.policy == "paper" else saved.recipe
        policy = refit_policy(saved, training.bank, config, recipe)
    if info.policy != "initial-only":
        return policy
    calibrations = {
        name: replace(calibration, query_share=1.0)
        for name, calibration in policy.calibrations.items()
    }
    return replace(policy, calibrations=calibrations)
