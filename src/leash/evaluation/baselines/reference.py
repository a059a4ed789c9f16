"""What a strategy is fitted on, and how a peer's scores become a strategy at some rate."""

import random
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from leash.config import Config
from leash.core import Decision, Policy
from leash.core.calibration import Threshold, cut
from leash.core.inputs import Numbers
from leash.errors import LeashError
from leash.prompt import State
from leash.protocols import Meter
from leash.runner import Runner
from leash.runs.training_episodes import TrainingEpisodes
from leash.strategies import StrategySpec
from leash.strategies.base import Draft, SelectiveStrategy
from leash.tasks import Task
from leash.transcript import Transcript

SpecAtRate = Callable[[float], StrategySpec]
"""Gives the strategy at an escalation rate."""
Scorer = Callable[[Draft, Meter], Awaitable[float]]
"""Scores the steps of one episode. Higher speaks for handing over."""


class Unavailable(LeashError):
    """This set-up lacks something that a peer needs."""


@contextmanager
def optional() -> Iterator[None]:
    """For what only one peer needs, without which the other strategies can still run."""
    try:
        yield
    except LeashError as error:
        raise Unavailable(str(error)) from error


@dataclass(frozen=True)
class BaselineInputs:
    runner: Runner
    gather: Callable[[], TrainingEpisodes]
    saved: Policy
    """The user's policy."""
    whole: bool
    """Whether no family is held out, so that `saved` may stand for a fit on this harvest."""
    own_budget: bool
    """Whether a policy meets the config's budget in its own way, and ignores the rate it gets."""

    @property
    def config(self) -> Config:
        return self.runner.config

    @cached_property
    def training(self) -> TrainingEpisodes:
        return self.gather()

    @cached_property
    def failed(self) -> np.ndarray:
        return np.array([not example.record.passed for example in self.training.examples])

    @cached_property
    def prompts(self) -> list[str]:
        return [example.record.prompt_id for example in self.training.examples]


def at_the_start(
    scores: Numbers, score: Callable[[Task, Transcript, Meter], Awaitable[float]]
) -> SpecAtRate:
    """Routes a task before any action. `scores` are held-out ones of the reference tasks."""

    def calibrated(rate: float) -> StrategySpec:
        line = cut(scores, rate)
        return StrategySpec("peer", lambda task: _Routed(task, line, score), rate=rate)

    return calibrated


def at_each_step(
    step_scores: Iterable[Iterable[float]], scorer: Callable[[Threshold], Scorer]
) -> SpecAtRate:
    """One step over the line hands over the task, so the line is set on each task's maximum."""
    maxima = [max(scores, default=-np.inf) for scores in step_scores]

    def calibrated(rate: float) -> StrategySpec:
        line = cut(maxima, rate)
        return StrategySpec("peer", lambda task: _Watched(task, line, scorer(line)), rate=rate)

    return calibrated


def _decide(task: Task, line: Threshold, score: float) -> Decision:
    lot = random.Random(f"tie {task.id}").random()
    return Decision(score, line.threshold, bool(line.fires(score, lot)))


class _Routed(SelectiveStrategy):
    def __init__(
        self,
        task: Task,
        line: Threshold,
        score: Callable[[Task, Transcript, Meter], Awaitable[float]],
    ) -> None:
        super().__init__()
        self._task, self._line, self._score = task, line, score

    async def route(self, transcript: Transcript, query: State, meter: Meter) -> Decision:
        return _decide(self._task, self._line, await self._score(self._task, transcript, meter))


class _Watched(SelectiveStrategy):
    def __init__(self, task: Task, line: Threshold, score: Scorer) -> None:
        super().__init__()
        self._task, self._line, self._score = task, line, score

    async def check(self, draft: Draft, meter: Meter) -> Decision:
        return _decide(self._task, self._line, await self._score(draft, meter))
