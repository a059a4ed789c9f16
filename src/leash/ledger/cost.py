"""What requests cost, and the one rule for whether costs are compared in dollars or seconds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

from leash import events
from leash.prompt import Usage
from leash.runs.episode_log import total_s, total_usd

CostUnit = Literal["usd", "s", ""]
"""Dollars, seconds of model time, or the empty string where costs have no common unit."""


def in_process(usage: Usage) -> bool:
    """Whether the model ran in leash's own process, which is all that the provider "local" means.

    Whether anyone charges for it is another question, which `Usage.self_hosted` answers.
    """
    return usage.provider == "local"


@dataclass(frozen=True, slots=True)
class Cost:
    """What some requests cost, in money and in time."""

    usd: float | None
    model_s: float
    served: bool
    """Part of that time is a wait for a server."""
    computed: bool
    """Part of that time is computing in leash's own process."""
    unpriced: tuple[str, ...]
    """The models whose price is unknown."""
    paid: bool
    """A provider charged, or may have at a price that is unknown."""

    @classmethod
    def of(cls, bills: Sequence[events.Billed]) -> Self:
        return cls(
            usd=total_usd(bills),
            model_s=total_s(bills),
            served=not all(in_process(bill.usage) for bill in bills),
            computed=any(in_process(bill.usage) for bill in bills),
            unpriced=tuple({bill.usage.model for bill in bills if bill.cost_usd is None}),
            paid=any(bill.cost_usd != 0 and not bill.usage.self_hosted for bill in bills),
        )


def cost_unit(costs: Sequence[Cost], *, allow_latency: bool = False) -> CostUnit:
    """The unit in which these costs can be compared.

    It is dollars if a provider charged, or if every price is known and not all are zero. Otherwise
    it is seconds, if all the models ran in this process. With `allow_latency` it is also seconds if
    all of them were served. The wait for a server is never compared with computing time.
    """
    prices = [cost.usd for cost in costs]
    if any(cost.paid for cost in costs) or (None not in prices and any(prices)):
        return "usd"
    served, computed = any(cost.served for cost in costs), any(cost.computed for cost in costs)
    return "s" if not served or (allow_latency and not computed) else ""
