"""An environment that shows recorded screens, and opens the real one only to go somewhere new."""

from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from leash.actions import Action
from leash.errors import EnvironmentBroken
from leash.observation import Observation
from leash.protocols import Environment, EnvironmentHost
from leash.runner.cache.store import ActionPath, TaskCache
from leash.runs import Run
from leash.runs.transcripts import observation
from leash.tasks import Task


@dataclass(frozen=True)
class CachedHost:
    host: EnvironmentHost
    tape: TaskCache
    run: Run

    @asynccontextmanager
    async def open(self, task: Task) -> AsyncIterator[Environment]:
        async with AsyncExitStack() as opened:
            yield _CachedEnvironment(self, task, opened)

    async def aclose(self) -> None:
        """The real host is not ours to close."""


class _CachedEnvironment:
    def __init__(self, source: CachedHost, task: Task, opened: AsyncExitStack) -> None:
        self._source, self._task, self._opened = source, task, opened
        self._path: ActionPath = ()
        self._live: Environment | None = None

    async def reset(self) -> Observation:
        if recorded := self._recorded(()):
            return recorded
        self._live = await self._opened.enter_async_context(self._source.host.open(self._task))
        return await self._live.reset()

    async def step(self, actions: Sequence[Action]) -> Observation:
        path = (*self._path, tuple(actions))
        observation = self._recorded(path) or await (await self._catch_up()).step(actions)
        self._path = path
        return observation

    async def score(self) -> float | None:
        if not self._live and self._path in self._source.tape.scores:
            return self._source.tape.scores[self._path]
        return await (await self._catch_up()).score()

    def _recorded(self, path: ActionPath) -> Observation | None:
        seen = None if self._live else self._source.tape.screens.get(path)
        return observation(self._source.run, seen) if seen else None

    async def _catch_up(self) -> Environment:
        if self._live:
            return self._live
        expected = self._recorded(self._path)
        self._live = await self._opened.enter_async_context(self._source.host.open(self._task))
        found = await self._live.reset()
        for actions in self._path:
            found = await self._live.step(actions)
        if expected and not _alike(expected, found):
            raise EnvironmentBroken("The task did not repeat its recording. Run it with --live.")
        return self._live


def _alike(one: Observation, other: Observation) -> bool:
    # Pixels and boxes are left out, because a caret blinks and a ripple fades.
    def content(seen: Observation) -> object:
        return seen.instruction, [(e.role, e.name, e.value, e.state) for e in seen.elements]

    return content(one) == content(other)
