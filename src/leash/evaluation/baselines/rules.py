"""Cheap rules that are hard to beat."""

from collections import Counter

from leash import events
from leash.evaluation.baselines.reference import (
    BaselineInputs,
    SpecAtRate,
    at_each_step,
    at_the_start,
)
from leash.protocols import Meter
from leash.strategies.base import Draft
from leash.tasks import Task
from leash.transcript import Transcript


async def step_count(reference: BaselineInputs) -> SpecAtRate:
    async def score(draft: Draft, meter: Meter) -> float:
        return len(draft.transcript.steps)

    return at_each_step(([p.step for p in steps] for steps in _steps(reference)), lambda _: score)


async def repeats(reference: BaselineInputs) -> SpecAtRate:
    async def score(draft: Draft, meter: Meter) -> float:
        return draft.repeats

    return at_each_step(
        ([p.repeats for p in steps] for steps in _steps(reference)), lambda _: score
    )


async def family_rate(reference: BaselineInputs) -> SpecAtRate:
    """The family's failure rate, drawn towards the overall one by one imagined task."""
    families = [example.record.task.family for example in reference.training.examples]
    tried = Counter(families)
    lost = Counter(f for f, failed in zip(families, reference.failed, strict=True) if failed)
    overall = float(reference.failed.mean())

    def rate(family: str) -> float:
        return (lost[family] + overall) / (tried[family] + 1)

    async def score(task: Task, transcript: Transcript, meter: Meter) -> float:
        return rate(task.family)

    # A new task gets its family's very score, so these need no holding out to set a rate.
    return at_the_start(list(map(rate, families)), score)


def _steps(reference: BaselineInputs) -> list[list[events.Proposed]]:
    return [example.record.of(events.Proposed) for example in reference.training.examples]
