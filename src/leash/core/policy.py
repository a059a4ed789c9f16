"""A fitted policy: what it promises, how it is stored, and a gate for each episode."""

import math
from collections.abc import Container, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import compress
from typing import Literal, Self, TypeAlias

import numpy as np

from leash.core import archive
from leash.core.fitting.diagnosis import Diagnosis
from leash.core.gate import Gate, ShadowRules
from leash.core.inputs import as_amount, as_share, as_stamp, differences
from leash.core.linear_heads import LinearHeads
from leash.core.metrics import Estimate
from leash.core.plan import Calibration, Forecast, GainModel, StepScorer, Thresholds
from leash.core.schema import Key, Schema
from leash.core.tracker import Tracker
from leash.errors import LeashError

Budget: TypeAlias = float | Literal["match"]
MATCH_WITHIN = 0.005
"""How far the predicted success of "match" may be below the strong agent's."""
MATCH_MARGIN = 0.05
"""The loss of success that "match" must rule out with 95% confidence."""
WORTHWHILE = 0.05
"""The least saving to count, as a share of the strong agent's cost. Less is within a forecast's
error, and may turn out to be a loss."""
_ONE_SIDED = math.log(0.05) / math.log(0.025)
"""The reach of a one-sided 95% binomial bound, as a share of a two-sided interval's. With it, a
bank that equals the strong agent on every task needs 59 of them, as by the exact test."""


@dataclass(frozen=True, eq=False, repr=False)
class Policy:
    """Made by `fit`. It never changes, so any number of episodes and threads may share it."""

    recipe: str
    stamp: dict[str, str]
    tasks: frozenset[str]
    """The ids that it was fitted on, which no evaluation should include."""
    diagnosis: Diagnosis
    query: LinearHeads
    action: LinearHeads
    calibrations: dict[str, Calibration]
    """The best way to spend a "rate" and, if the bank had costs, the best way to spend a "cost"."""
    shadow_threshold: float
    budget_kind: str = "rate"
    budget: float = 0.0
    """The share of tasks to escalate, stalls included, however the budget was stated."""
    escalate_unfamiliar: bool = False
    """Whether it hands over every unfamiliar task that looks risky, beyond its budget. "match"
    does, since it promises success. A rate, a cost or a tracker promises spending instead."""
    unit: str = ""
    """Of its costs, if the bank named one."""
    strong_models: frozenset[str] = frozenset()
    """Whose outcomes it learnt from, if the bank named them."""
    client_prompts: frozenset[str] | None = None
    """Hashes of the gateway clients' prompts that it was fitted on, if the bank had any."""

    def __repr__(self) -> str:
        return f"<Policy {self.recipe!r} from {len(self.tasks)} tasks, budget {self.budget:g}>"

    @property
    def plan(self) -> Calibration:
        return self.calibrations[self.budget_kind]

    @property
    def frontier(self) -> tuple[Forecast, ...]:
        """Predicted success and cost at each whole percent of escalation that stalls leave open."""
        return self.plan.wary_frontier if self.escalate_unfamiliar else self.plan.frontier

    @property
    def forecast(self) -> Forecast:
        """The point of the frontier nearest to the budget."""
        return min(self.frontier, key=lambda point: abs(point.rate - self.budget))

    def with_budget(self, budget: Budget | None = None, *, cost: float | None = None) -> Self:
        """The same policy at another budget, stated as for `fit`."""
        if (budget is None) == (cost is None):
            raise LeashError('Give one budget: a share such as 0.3, "match", or cost=.')
        if cost is None and budget != "match":
            rate = as_share(budget, 'A budget, if not "match",')
            return replace(self, budget_kind="rate", budget=rate, escalate_unfamiliar=False)
        budget_kind = matching_plan(self.calibrations)
        plan = self.calibrations[budget_kind]
        if cost is not None:
            rate = _within(plan.frontier, as_amount(cost, "cost")).rate
            return replace(self, budget_kind=budget_kind, budget=rate, escalate_unfamiliar=False)
        if (
            self.escalate_unfamiliar
        ):  # It was matched already, and keeps the rate that it was saved with.
            return self
        rate = _matching(plan.wary_frontier or plan.frontier, len(self.tasks)).rate
        # A wary policy starts some tasks on the weak agent, even at a rate of 1.
        return replace(
            self,
            budget_kind=budget_kind,
            budget=rate,
            escalate_unfamiliar=self.recipe != "paper" and rate < 1,
        )

    def start(
        self,
        seed: int | str | None = None,
        *,
        shadow: ShadowRules | None = None,
        tracker: Tracker | None = None,
        explore: float = 0.0,
    ) -> Gate:
        """A gate for one episode. Evaluations leave `tracker` and `explore` off.

        Parameters
        ----------
        seed : for breaking ties and exploring. Give each episode its own.
        tracker : holds the rate to the budget as tasks drift. Call `Gate.finish` at the end.
        explore : the chance of letting the weak agent finish whatever the gates say, so that a
            bank grown from these episodes still holds hard tasks. See `Gate.weight`.
        """
        if not isinstance(tracker, Tracker | None):
            raise LeashError(f'A tracker looks like leash.Tracker("rate.json"), not {tracker!r}.')
        return Gate(
            (self.query, self.action),
            self.plan,
            self.plan.cuts(tracker.aim(self.budget)) if tracker else self._cuts,
            self.shadow_threshold,
            shadow or ShadowRules(),
            seed,
            as_share(explore, "explore"),
            partial(tracker.record, target=self.budget) if tracker else None,
            # Unfamiliar tasks would use up a held rate, and leave none for those that need it.
            self.escalate_unfamiliar and not (tracker and tracker.gain),
        )

    @cached_property
    def _cuts(self) -> Thresholds:
        return self.plan.cuts(self.budget)

    def check(self, stamp: Mapping[str, str]) -> None:
        """Refuse states made by anything but what made the bank's."""
        if mismatch := differences(self.stamp, as_stamp(stamp)):
            raise LeashError(
                f"This policy was fitted on other states: its {mismatch}. "
                "Go back to that set-up, or collect and fit again with this one."
            )

    def save(self, path: archive.FilePath) -> None:
        arrays: dict[str, np.ndarray] = {}
        archive.write(path, "policy", SCHEMA.dump(self, arrays), arrays)

    @classmethod
    def load(cls, path: archive.FilePath, stamp: Mapping[str, str] | None = None) -> "Policy":
        """Read a saved policy and, given a stamp, `check` it."""
        with archive.read(path, "policy") as (header, arrays):
            policy: Policy = SCHEMA.loader(cls)(header, arrays)
        if stamp is not None:
            policy.check(stamp)
        return policy


# These strings are the file format. After renaming a field, write Key("stored key", "new_name").
SCHEMA = Schema(
    {
        Policy: (
            *("recipe", "stamp", "tasks", "diagnosis", "query", "action"),
            Key("plans", "calibrations"),
            "shadow_threshold",
            Key("spends", "budget_kind"),
            "budget",
            Key("wary", "escalate_unfamiliar"),
            *("unit", "strong_models"),
            Key("client_prompts", "client_prompts", added_later=True),
        ),
        Diagnosis: (
            *("runs", "failures", "strong_runs", "origins"),
            *("auroc", "has_signal", "verdicts"),
        ),
        LinearHeads: ("centre", "scale", "directions", "biases", "familiar_within"),
        Calibration: (
            *("worth", "query_share", "query_scores", "weights", "watch", "watch_without_logprob"),
            *("plain_quantiles", "frontier", "wary_frontier"),
            Key("stalled", "stalled", added_later=True),
        ),
        GainModel: ("rescue", "harm", "fade", "per_cost"),
        StepScorer: ("slopes", "offset", "maxima"),
        Forecast: ("rate", "success", "gap", "cost", "cost_share"),
        Estimate: ("value", "low", "high"),
    }
)


def matching_plan(names: Container[str]) -> str:
    """The plan that "match" and a cost follow."""
    return "cost" if "cost" in names else "rate"


def level_with_strong(frontier: tuple[Forecast, ...], tasks: int) -> list[Forecast]:
    """The points whose predicted success is the strong agent's, however unsure that is."""
    gaps = [point.gap.value for point in frontier if point.gap]
    if not gaps:
        raise LeashError(
            "To match the strong agent, the bank needs its outcomes (strong_passed) on at least "
            "5 tasks that the weak agent failed. Add them, or give a share such as 0.3."
        )
    # A threshold set on so many tasks misses its rate by about `spread`. Averaging over that
    # keeps the choice off the very edge of a cliff, and off one lucky point.
    rates = np.array([point.rate for point in frontier])
    spread = np.sqrt(rates * (1 - rates) / tasks) + 1e-9
    nearness = np.exp(-0.5 * ((rates - rates[:, None]) / spread[:, None]) ** 2)
    return list(compress(frontier, nearness @ gaps / nearness.sum(axis=1) >= -MATCH_WITHIN))


def relative_cost(point: Forecast) -> float:
    """The share of the strong agent's cost or, where costs are unknown, of its tasks."""
    return point.cost_share.value if point.cost_share else point.rate


def _matching(frontier: tuple[Forecast, ...], tasks: int) -> Forecast:
    """The cheapest level point that passes a test of non-inferiority, if its saving counts."""
    safe = [
        point
        for point in level_with_strong(frontier, tasks)
        if (gap := point.gap) and gap.value - _ONE_SIDED * (gap.value - gap.low) >= -MATCH_MARGIN
    ]
    saving = [point for point in safe if relative_cost(point) <= 1 - WORTHWHILE]
    return min(saving, key=relative_cost, default=frontier[-1])


def _within(frontier: tuple[Forecast, ...], cost: float) -> Forecast:
    priced = [(point.cost.value, point) for point in frontier if point.cost]
    if not priced:
        raise LeashError(
            "A budget in cost needs the strong agent's outcomes and costs (strong_passed and "
            "strong_cost) in the bank. Add them, or give a share such as 0.3."
        )
    if not (affordable := [point for price, point in priced if price <= cost]):
        least = min(price for price, _ in priced)
        raise LeashError(
            f"No policy costs as little as {cost:g} a task. Allow {least:.3g} or more."
        )
    return max(affordable, key=lambda point: point.success.value if point.success else 0)
