"""The environment of a replayed episode."""

from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Self

from leash.actions import Action
from leash.errors import EnvironmentBroken
from leash.observation import Observation
from leash.protocols import Environment, EnvironmentHost
from leash.runner.cache.store import ActionPath, TaskCache
from leash.runs import Run
from leash.runs.transcripts import observation
from leash.tasks import Task


class CachedEnvironment:
    """Shows recorded screens, and opens the real environment only when the actions are new.

    It serves one episode, and is its own host.
    """

    def __init__(self, cache: TaskCache, run: Run, host: EnvironmentHost) -> None:
        self._cache, self._run, self._host = cache, run, host
        self._path: ActionPath = ()
        self._live: Environment | None = None

    @asynccontextmanager
    async def open(self, task: Task) -> AsyncIterator[Self]:
        async with AsyncExitStack() as opened:
            self._task, self._opened = task, opened
            yield self

    async def aclose(self) -> None:
        """The runner closes the real host."""

    async def reset(self) -> Observation:
        if recorded := self._recorded(()):
            return recorded
        self._live = await self._opened.enter_async_context(self._host.open(self._task))
        return await self._live.reset()

    async def step(self, actions: Sequence[Action]) -> Observation:
        path = (*self._path, tuple(actions))
        seen = self._recorded(path) or await (await self._catch_up()).step(actions)
        self._path = path
        return seen

    async def score(self) -> float | None:
        if not self._live and self._path in self._cache.scores:
            return self._cache.scores[self._path]
        return await (await self._catch_up()).score()

    def _recorded(self, path: ActionPath) -> Observation | None:
        seen = None if self._live else self._cache.screens.get(path)
        return observation(self._run, seen) if seen else None

    async def _catch_up(self) -> Environment:
        """The real environment, after it has repeated the actions that were replayed so far."""
        if self._live:
            return self._live
        expected = self._recorded(self._path)
        self._live = await self._opened.enter_async_context(self._host.open(self._task))
        found = await self._live.reset()
        for actions in self._path:
            found = await self._live.step(actions)
        if expected and _content(expected) != _content(found):
            raise EnvironmentBroken("The task did not repeat its recording. Run it with --live.")
        return self._live


def _content(seen: Observation) -> object:
    """What must repeat. Pixels and boxes are left out, since a caret or an animation moves them."""
    return seen.instruction, [(e.role, e.name, e.value, e.state) for e in seen.elements]
