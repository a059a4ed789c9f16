"""Baselines that follow a simple rule and need no model."""

from collections import Counter
from itertools import compress

from leash import events
from leash.evaluation.baselines.base import FittedBaseline, failures
from leash.protocols import Meter
from leash.runner import Runner
from leash.runs.training_episodes import TrainingEpisodes
from leash.strategies.base import Draft
from leash.tasks import Task
from leash.transcript import Transcript


async def step_count(training: TrainingEpisodes, runner: Runner) -> FittedBaseline:
    """Score a step by the number of steps before it."""

    async def score(draft: Draft, meter: Meter) -> float:
        return len(draft.transcript.steps)

    counts = ([proposed.step for proposed in steps] for steps in _steps(training))
    return FittedBaseline.per_step(counts, lambda _: score)


async def repeats(training: TrainingEpisodes, runner: Runner) -> FittedBaseline:
    """Score a step by how often its action was recently repeated."""

    async def score(draft: Draft, meter: Meter) -> float:
        return draft.repeats

    counts = ([proposed.repeats for proposed in steps] for steps in _steps(training))
    return FittedBaseline.per_step(counts, lambda _: score)


async def family_rate(training: TrainingEpisodes, runner: Runner) -> FittedBaseline:
    """Score a task by its family's failure rate, smoothed with one task at the overall rate."""
    families = [example.record.task.family for example in training.examples]
    failed = failures(training)
    tried, lost = Counter(families), Counter(compress(families, failed))
    overall = float(failed.mean())

    def rate(family: str) -> float:
        return (lost[family] + overall) / (tried[family] + 1)

    async def score(task: Task, transcript: Transcript, meter: Meter) -> float:
        return rate(task.family)

    # A new task gets the same score as its family's reference tasks, so none need be held out.
    return FittedBaseline(list(map(rate, families)), score)


def _steps(training: TrainingEpisodes) -> list[list[events.Proposed]]:
    return [example.record.of(events.Proposed) for example in training.examples]
