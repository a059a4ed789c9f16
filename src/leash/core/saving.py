"""Whether a policy is predicted to save anything, in one sentence."""

from dataclasses import astuple
from typing import Literal, NamedTuple

from leash.core.fitting.training_data import NEARLY_ALL
from leash.core.metrics import Estimate
from leash.core.policy import MATCH_MARGIN, WORTHWHILE, Policy, level_with_strong, relative_cost

AMPLE_TASKS = 200
"""From this many tasks, "match" is seldom held back by the size of the bank."""
_MEASURES = {"usd": "money", "s": "model time"}


class Saving(NamedTuple):
    saves: Literal["yes", "no", "unknown"]
    summary: str


def predict_saving(policy: Policy) -> Saving:
    """Compares the policy, at its budget, with the strong model alone."""
    forecast, measure = policy.forecast, _MEASURES.get(policy.unit, "cost")
    if (share := forecast.cost_share) and forecast.gap and share.value <= 1 - WORTHWHILE:
        saved = Estimate(1 - share.value, 1 - share.high, 1 - share.low)
        points = Estimate(*(100 * figure for figure in astuple(forecast.gap)))
        doubt = "" if saved.low > 0 else ", but more tasks are needed to be sure of a saving"
        return Saving(
            "yes" if saved.low > 0 else "unknown",
            f"leash is predicted to save {saved:.0%} in {measure} against the strong model alone, "
            f"with success changed by {points:+.1f} points{doubt}.",
        )
    if not forecast.gap:
        return _without_strong_outcomes(policy)
    if forecast.rate != policy.with_budget("match").forecast.rate and (share or forecast.rate == 1):
        spent = (
            f"costs {share.value:.0%} of the strong model alone"
            if share
            else "hands over every task"
        )
        return Saving("no", f"leash saves next to nothing at this budget, where it {spent}.")
    if share or forecast.rate == 1:
        return _why_matching_saves_nothing(policy)
    return Saving(
        "unknown",
        f"leash hands over {forecast.rate:.0%} of tasks, but cannot tell what that saves: "
        "give the strong model a price under [prices] and fit on the runs again.",
    )


def _without_strong_outcomes(policy: Policy) -> Saving:
    return _weak_model_fails(policy) or Saving(
        "unknown",
        "leash cannot tell yet whether it saves anything: record the strong model on the "
        "reference tasks with `leash collect --strong 1`, and fit again.",
    )


def _weak_model_fails(policy: Policy) -> Saving | None:
    failures, runs = policy.diagnosis.failures, policy.diagnosis.runs
    if failures < NEARLY_ALL * runs:
        return None
    return Saving(
        "no",
        f"leash saves next to nothing at the strong model's success, since the weak model failed "
        f"{failures} of {runs} runs: try a more capable weak model.",
    )


def _why_matching_saves_nothing(policy: Policy) -> Saving:
    if hopeless := _weak_model_fails(policy):
        return hopeless
    if (least := policy.frontier[0].cost_share) and least.value > 1 - WORTHWHILE:
        return Saving(
            "no",
            f"leash saves nothing, since even with the fewest handoffs it costs {least.value:.0%} "
            "of the strong model alone.",
        )
    tasks, diagnosis = len(policy.tasks), policy.diagnosis
    hoped = min(map(relative_cost, level_with_strong(policy.frontier, tasks)))
    if tasks >= AMPLE_TASKS and hoped > 1 - WORTHWHILE:
        return Saving(
            "no",
            "leash saves next to nothing, since its gates find too few tasks that the weak model "
            "can keep without a loss of success.",
        )
    remedy = f"about {max(AMPLE_TASKS, round(2 * tasks, -2))} tasks"
    if diagnosis.strong_runs < diagnosis.runs:
        remedy += ", with the strong model on all of them (`--strong 1`)"
    return Saving(
        "unknown",
        f"leash cannot tell yet whether it can save anything, since a bank of {tasks} tasks is too "
        f"small to rule out losing {100 * MATCH_MARGIN:.0f} points of success, so it hands over "
        f"every task: collect {remedy}.",
    )
