"""A host and a model as the loop knows them, whose work is done by a pool of actors."""

import itertools
import weakref
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any

from leash.actions import Action
from leash.errors import EnvironmentBroken, ModelBroken
from leash.observation import Observation
from leash.prompt import Generation, Prompt
from leash.protocols import Dialect, Meter, StrongAgent
from leash.runner.ray.pool import ActorLost, Member, Pool
from leash.strong.text_agent import TextAgent
from leash.tasks import Task

ATTEMPTS = 4

_keys = itertools.count()


class ClusterHost:
    def __init__(self, pool: Pool, lost: set[str]) -> None:
        """It keeps in `lost` the tasks whose latest environment went down with its actor."""
        self._pool, self._lost = pool, lost

    @asynccontextmanager
    async def open(self, task: Task) -> AsyncIterator["_Environment"]:
        self._lost.discard(task.id)
        member, key = await self._pool.least_busy(), next(_keys)
        member.users.add(key)
        try:
            await self._pool.call(member, "open", key, task)
            yield _Environment(self._pool, member, key)
        except ActorLost as error:
            self._lost.add(task.id)
            raise EnvironmentBroken("The cluster lost the worker that held the screen.") from error
        finally:
            member.users.discard(key)
            with suppress(ActorLost):
                await self._pool.call(member, "close", key)

    async def aclose(self) -> None:
        await self._pool.aclose()


@dataclass(frozen=True)
class _Environment:
    pool: Pool
    member: Member
    key: int

    async def reset(self) -> Observation:
        seen: Observation = await self.pool.call(self.member, "ask", self.key, "reset")
        return seen

    async def step(self, actions: Sequence[Action]) -> Observation:
        seen: Observation = await self.pool.call(self.member, "ask", self.key, "step", actions)
        return seen

    async def score(self) -> float | None:
        score: float | None = await self.pool.call(self.member, "ask", self.key, "score")
        return score


@dataclass(frozen=True)
class ClusterModel:
    """Serves as a weak backend and as a strong provider."""

    pool: Pool
    dialect: Dialect

    @property
    def stamp(self) -> dict[str, str]:
        return dict(self.pool.greeting)

    def session(self) -> "_Session":
        return _Session(self.pool)

    text_model = session

    def agent(self, meter: Meter) -> StrongAgent:
        return TextAgent(self.session(), self.dialect, meter)

    async def aclose(self) -> None:
        await self.pool.aclose()


class _Session:
    """Stays with the replica that has its cache. Prompts are whole, so any other can take over."""

    def __init__(self, pool: Pool) -> None:
        self._pool, self._key = pool, next(_keys)
        self._member: Member | None = None

    async def generate(self, prompt: Prompt, *, high_effort: bool = False) -> Generation:
        return await self._ask("generate", prompt=prompt, high_effort=high_effort)

    async def feed(self, prompt: Prompt, reply: str = "") -> Generation:
        return await self._ask("feed", prompt=prompt, reply=reply)

    def ceiling(self, prompt: Prompt) -> None:
        return None

    async def _ask(self, method: str, **arguments: Any) -> Generation:
        for _ in range(ATTEMPTS):
            member = self._member = self._member or await self._join()
            over, member.over = member.over, []
            try:
                generation: Generation = await self._pool.call(
                    member, "ask", self._key, over, method, **arguments
                )
                return generation
            except ActorLost:
                self._member = None
        raise ModelBroken(f"{ATTEMPTS} replicas in turn died on one request. Do they lack memory?")

    async def _join(self) -> Member:
        member = await self._pool.least_busy()
        member.users.add(self._key)
        weakref.finalize(self, _leave, member, self._key)
        return member


def _leave(member: Member, key: int) -> None:
    # The garbage collector may call this at any moment, when Ray must not be called.
    member.users.discard(key)
    member.over.append(key)
