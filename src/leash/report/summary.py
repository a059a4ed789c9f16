"""The few figures that every command prints for a strategy."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from leash.ledger import Spending
from leash.ledger.spending import charges
from leash.report.bootstrap import Bootstrap
from leash.runs.episode_log import EpisodeLog


@dataclass(frozen=True)
class Summary:
    """Means a task, over finished episodes. Broken ones are only counted."""

    episodes: int
    errors: int
    unjudged: int
    success: float | None
    success_interval: tuple[float | None, float | None] | None
    escalation_rate: float | None
    cost_usd: float | None
    model_s: float | None
    spent_usd: float
    """What providers billed in all, broken attempts included."""
    unanswered: int
    unanswered_usd: float
    """The most that those unanswered requests can have cost. The caps count it as spent."""


def summarise(records: Iterable[EpisodeLog]) -> dict[str, Summary]:
    by_strategy = defaultdict(list)
    for record in records:
        by_strategy[record.strategy].append(record)
    return {strategy: _summary(group) for strategy, group in by_strategy.items()}


def _summary(records: Sequence[EpisodeLog]) -> Summary:
    finished = [record for record in records if record.ended]
    judged = [record for record in finished if record.score is not None]
    sample = Bootstrap([record.prompt_id for record in judged])
    success = sample.average(np.array([r.score for r in judged]), "share") if judged else None
    costs = [record.cost_usd for record in finished if record.cost_usd is not None]
    log = [event for record in records for event in record.log]
    spending = Spending.of(log)
    return Summary(
        episodes=len(records),
        errors=len(records) - len(finished),
        unjudged=len(finished) - len(judged),
        success=success.value if success else None,
        success_interval=(success.low, success.high) if success else None,
        escalation_rate=_mean([record.escalated for record in finished]),
        cost_usd=_mean(costs) if len(costs) == len(finished) else None,
        model_s=_mean([record.model_s for record in finished]),
        spent_usd=spending.billed_usd,
        unanswered=sum(not charge.answered for charge in charges(log)),
        unanswered_usd=spending.unanswered_usd,
    )


def _mean(values: Sequence[float]) -> float | None:
    return fmean(values) if values else None
