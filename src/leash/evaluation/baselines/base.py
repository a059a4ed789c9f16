"""The code that all baselines share, which turns their scores into a strategy at a given rate."""

import random
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self

import numpy as np

from leash.core import Decision
from leash.core.calibration import Threshold, threshold_for_rate
from leash.core.inputs import Bools, Numbers
from leash.errors import LeashError
from leash.prompt import State
from leash.protocols import Meter
from leash.runs.training_episodes import TrainingEpisodes
from leash.strategies import StrategySpec
from leash.strategies.base import Draft, SelectiveStrategy
from leash.tasks import Task
from leash.transcript import Transcript

DraftScorer = Callable[[Draft, Meter], Awaitable[float]]
"""Scores the steps of one episode."""


class Unavailable(LeashError):
    """This set-up lacks something that one strategy needs, so `eval --all` skips that strategy."""


@contextmanager
def optional() -> Iterator[None]:
    """Turn an error inside the block into `Unavailable`, so that other strategies still run."""
    try:
        yield
    except LeashError as error:
        raise Unavailable(str(error)) from error


def failures(training: TrainingEpisodes) -> Bools:
    """Whether the weak agent failed each reference task."""
    return np.array([not example.record.passed for example in training.examples])


@dataclass(frozen=True)
class FittedBaseline:
    """A baseline that has learnt to score tasks or steps. A high score leads to a handoff."""

    scores: Numbers
    """A held-out score for each reference task. The threshold for a rate is set on these."""
    score_task: Callable[[Task, Transcript, Meter], Awaitable[float]] | None = None
    """Scores a task before any action."""
    step_scorer: Callable[[Threshold], DraftScorer] | None = None
    """Makes the scorer for one episode."""

    @classmethod
    def per_step(
        cls, step_scores: Iterable[Iterable[float]], scorer: Callable[[Threshold], DraftScorer]
    ) -> Self:
        """One step above the threshold hands over, so a task's score is that of its highest."""
        return cls([max(scores, default=-np.inf) for scores in step_scores], step_scorer=scorer)

    def at_rate(self, rate: float) -> StrategySpec:
        threshold = threshold_for_rate(self.scores, rate)
        return StrategySpec("baseline", lambda task: _Scored(self, task, threshold), rate=rate)


class _Scored(SelectiveStrategy):
    """Hands over when a baseline's score passes the threshold."""

    def __init__(self, baseline: FittedBaseline, task: Task, threshold: Threshold) -> None:
        super().__init__()
        self._task, self._threshold = task, threshold
        self._score_task = baseline.score_task
        self._score_step = baseline.step_scorer(threshold) if baseline.step_scorer else None

    async def route(self, transcript: Transcript, query: State, meter: Meter) -> Decision | None:
        if self._score_task is None:
            return None
        return self._decide(await self._score_task(self._task, transcript, meter))

    async def check(self, draft: Draft, meter: Meter) -> Decision | None:
        return self._decide(await self._score_step(draft, meter)) if self._score_step else None

    def _decide(self, score: float) -> Decision:
        tie_break = random.Random(f"tie {self._task.id}").random()
        fired = bool(self._threshold.fires(score, tie_break))
        return Decision(score, self._threshold.threshold, fired)
