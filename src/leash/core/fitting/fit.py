"""From a bank to a policy."""

from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

from leash.core.bank import Bank, as_bank
from leash.core.fitting import paper, value
from leash.core.fitting.diagnosis import diagnose
from leash.core.fitting.handoffs import Handoffs
from leash.core.fitting.simulator import PolicySimulator
from leash.core.fitting.training_data import TrainingData
from leash.core.plan import GainModel
from leash.core.policy import Budget, Policy, matching_plan
from leash.errors import LeashError, suggestion

RECIPES = ("value", "paper")
DEFAULT_BUDGET = 0.3
SHADOW_QUANTILE = 0.9


def fit(
    bank: Bank,
    budget: Budget | None = None,
    *,
    cost: float | None = None,
    recipe: str = "value",
    seed: int = 0,
) -> Policy:
    """Learn when to hand over.

    Parameters
    ----------
    budget : the share of tasks to escalate, 0.3 unless given; or "match", for the strong agent's
        success at the least cost, with a loss of 5 points ruled out. A bank too small to rule that
        out gives a policy that hands over every task.
    cost : in place of `budget`, the mean cost a task to stay within, in the bank's unit.
    recipe : "value" ranks handoffs by expected gain, or by risk if the bank has no outcomes of
        the strong agent. "paper" is the published method.
    seed : for the folds.
    """
    bank = as_bank(bank, "fit")
    if recipe not in RECIPES:
        raise LeashError(f"Unknown recipe {recipe!r}. {suggestion(str(recipe), RECIPES)}")
    # A fit is thousands of small products, and on a busy machine threads stall on each of them.
    with threadpool_limits(1, "blas"):
        policy = _fit(bank, recipe, seed)
    return policy.with_budget(DEFAULT_BUDGET if budget is cost is None else budget, cost=cost)


def _fit(bank: Bank, recipe: str, seed: int) -> Policy:
    table = TrainingData(bank, seed)
    handoffs = Handoffs(table)
    if recipe == "paper":
        query, action, held_out = paper.fit_readers(table)
        calibrations = {
            "rate": paper.plan(table, PolicySimulator(table, handoffs, held_out), held_out)
        }
    else:
        query, action, held_out = value.fit_readers(table, handoffs)
        replay = PolicySimulator(table, handoffs, held_out)
        worths = {"rate": handoffs.worth if handoffs.informed else GainModel()}
        if handoffs.priced:
            worths["cost"] = replace(handoffs.worth, per_cost=True)
        matching = matching_plan(worths) if handoffs.informed else None
        calibrations = {
            name: value.Calibrator(table, replay, held_out, worth).plan(
                escalate_unfamiliar=name == matching
            )
            for name, worth in worths.items()
        }
    step_risks = held_out.risk[len(bank) :]
    return Policy(
        recipe=recipe,
        stamp=dict(bank.stamp),
        tasks=bank.tasks,
        diagnosis=diagnose(table, handoffs, held_out),
        query=query,
        action=action,
        calibrations=calibrations,
        unit=bank.unit,
        strong_models=frozenset(bank.strong_models),
        client_prompts=frozenset(bank.client_prompts) or None,
        shadow_threshold=float(np.quantile(step_risks, SHADOW_QUANTILE)) if len(step_risks) else 1,
    )
