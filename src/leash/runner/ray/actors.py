"""What runs on the cluster's nodes. Sessions and environments are known by the caller's keys."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AsyncExitStack
from typing import Any

from leash.models.weak_model import WeakModel
from leash.protocols import Environment, EnvironmentHost, StrongProvider, TextModel
from leash.tasks import Task


class ModelActor:
    async def start(self, load: Callable[[], Awaitable[WeakModel | StrongProvider]]) -> Any:
        """Returns the stamp of a weak model."""
        model = await load()
        self._sessions: dict[int, TextModel] = {}
        self._new_session: Callable[[], TextModel]
        stamp: Mapping[str, str] = {}
        if isinstance(model, WeakModel):
            self._new_session, stamp = model.backend.session, model.backend.stamp
        else:
            self._new_session = model.text_model
        return dict(stamp)

    async def ask(self, key: int, over: Sequence[int], method: str, **arguments: Any) -> Any:
        """Call on one session, and free the caches of those that are `over`."""
        for old in over:
            self._sessions.pop(old, None)
        if key not in self._sessions:
            self._sessions[key] = self._new_session()
        return await getattr(self._sessions[key], method)(**arguments)

    async def stop(self) -> None:
        self._sessions.clear()


class HostActor:
    async def start(self, load: Callable[[], EnvironmentHost]) -> None:
        self._host = load()
        self._open: dict[int, tuple[Environment, AsyncExitStack]] = {}

    async def open(self, key: int, task: Task) -> None:
        stack = AsyncExitStack()
        self._open[key] = await stack.enter_async_context(self._host.open(task)), stack

    async def ask(self, key: int, method: str, *arguments: Any) -> Any:
        environment, stack = self._open[key]
        try:
            return await getattr(environment, method)(*arguments)
        except Exception:
            # The host's own block must see the error, to discard the page and name the fault.
            del self._open[key]
            async with stack:
                raise

    async def close(self, key: int) -> None:
        if opened := self._open.pop(key, None):
            await opened[1].aclose()

    async def stop(self) -> None:
        for key in list(self._open):
            await self.close(key)
        await self._host.aclose()
