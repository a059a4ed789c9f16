"""A pool of identical Ray actors."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from leash.errors import LeashError

STOP_TIMEOUT_S = 10


class ActorLost(Exception):
    """An actor's process or node died."""


@dataclass(eq=False)
class Member:
    """An actor of a pool, with the keys of the sessions or environments that use it."""

    actor: Any
    users: set[int] = field(default_factory=set)
    closed: list[int] = field(default_factory=list)
    """The keys of closed sessions that the actor has not yet been told about."""


class Pool:
    """Starts identical actors, hands out the least busy one, and replaces any that is lost."""

    def __init__(
        self, what: str, actor_class: Any, load: Callable[[], object], size: int, timeout_s: float
    ) -> None:
        """Each actor is started with `load`. `what` describes the actors in error messages."""
        self.stamp: Any = None
        """What the first actor's `start` returned."""
        self._what, self._class, self._load, self._timeout_s = what, actor_class, load, timeout_s
        self._members: set[Member] = set()
        self._ready: list[Member] = []
        self._starting: set[asyncio.Task[None]] = set()
        self._failure: Exception = LeashError(f"The cluster keeps losing {what}. See Ray's logs.")
        for _ in range(size):
            self._spawn()

    async def least_busy(self) -> Member:
        """The ready actor with the fewest users. It waits only while none is ready."""
        while not self._ready:
            if not self._starting:
                raise self._failure
            await asyncio.wait(self._starting, return_when=asyncio.FIRST_COMPLETED)
        return min(self._ready, key=lambda member: len(member.users))

    async def call(self, member: Member, method: str, /, *args: Any, **kwargs: Any) -> Any:
        try:
            return await getattr(member.actor, method).remote(*args, **kwargs)
        except RayTaskError as error:
            if isinstance(error.cause, LeashError):
                raise error.cause from None
            raise
        except RayError as error:
            if member in self._ready:
                self._ready.remove(member)
                self._discard(member)
                self._spawn()
            raise ActorLost from error

    async def aclose(self) -> None:
        ready, self._ready = self._ready, []
        for starting in self._starting:
            starting.cancel()
        stops = (asyncio.wait_for(self.call(member, "stop"), STOP_TIMEOUT_S) for member in ready)
        await asyncio.gather(*stops, *self._starting, return_exceptions=True)
        for member in list(self._members):
            self._discard(member)

    def _spawn(self, attempts: int = 3) -> None:
        member = Member(self._class.remote())
        self._members.add(member)
        starting = asyncio.create_task(self._start(member, attempts))
        self._starting.add(starting)
        starting.add_done_callback(self._starting.discard)

    async def _start(self, member: Member, attempts: int) -> None:
        try:
            async with asyncio.timeout(self._timeout_s):
                stamp = await self.call(member, "start", self._load)
            if self.stamp not in (None, stamp):
                raise LeashError(f"Nodes differ in {self._what}: {self.stamp} and {stamp}.")
        except ActorLost:
            if attempts > 1:
                self._spawn(attempts - 1)
        except TimeoutError:
            self._failure = LeashError(
                f"The cluster did not start {self._what} within {self._timeout_s:g} s. See what "
                "`ray status` has free, then ask for less or raise `start_timeout_s` in [cluster]."
            )
        except Exception as error:
            self._failure = error
        else:
            self.stamp = stamp
            self._ready.append(member)
            return
        self._discard(member)

    def _discard(self, member: Member) -> None:
        self._members.discard(member)
        ray.kill(member.actor)
