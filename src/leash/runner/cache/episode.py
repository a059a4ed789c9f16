"""Answers one episode's requests from a tape. It is that episode's journal and its meter."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

from leash import events
from leash.agent.episode import Agents
from leash.dialects.base import CUT_OFF
from leash.errors import LeashError
from leash.prompt import Generation, Role, Usage
from leash.protocols import (
    BillableT,
    EnvironmentHost,
    EventSink,
    Meter,
    StrongAgent,
    StrongProvider,
    TextModel,
)
from leash.runner.cache.environment import CachedHost
from leash.runner.cache.store import CachedAnswer, EpisodePosition, TaskCache
from leash.runs import Run
from leash.runs.transcripts import turn
from leash.transcript import Transcript, Turn

DeferredRequest = Callable[[], Awaitable[object]]


class CachedEpisode:
    def __init__(self, tape: TaskCache, run: Run, sink: EventSink, meter: Meter) -> None:
        self._tape, self._run, self._sink, self._meter = tape, run, sink, meter
        self._cursor = EpisodePosition()
        self._skipped: dict[bool, DeferredRequest] = {}
        self._warming_strong = False

    def agents(self, agents: Agents) -> Agents:
        return replace(agents, strong=agents.strong and _Provider(agents.strong, self))

    def host(self, host: EnvironmentHost) -> EnvironmentHost:
        return CachedHost(host, self._tape, self._run)

    def append(self, event: events.Event) -> None:
        self._cursor.follow(event)
        self._sink.append(event)

    def store(self, content: bytes, suffix: str) -> str:
        return self._sink.store(content, suffix)

    async def pay(
        self, role: Role, request: Callable[[], Awaitable[BillableT]], ceiling: Usage | None = None
    ) -> BillableT:
        if self._warming_strong and role == "strong":
            return await request()
        if role in ("weak", "shadow") and (answer := await self.recall(role, request)):
            return cast(BillableT, self._generation(answer))
        return await self._meter.pay(role, request, ceiling)

    async def recall(self, role: Role, request: DeferredRequest) -> CachedAnswer | None:
        """The recorded answer, billed as replayed, or None if `request` has to be made."""
        strong = role == "strong"
        answer = self._tape.answers.get(self._cursor.point(role))
        if answer and not (strong or self._has_state(answer)):
            answer = None
        if answer:
            for bill in answer.bills:
                self.append(bill.model_copy(update={"replayed": True, "at": time.time()}))
            if all(bill.usage.self_hosted for bill in answer.bills):
                self._skipped[strong] = request
        elif skipped := self._skipped.pop(strong, None):
            # A live model would have the last request cached, and be that much cheaper now.
            await (self._warm_strong(skipped) if strong else skipped())
        return answer

    async def _warm_strong(self, request: DeferredRequest) -> None:
        """The strong agent pays for its own requests, and this one must not be billed again."""
        self._warming_strong = True
        try:
            await request()
        finally:
            self._warming_strong = False

    def _has_state(self, answer: CachedAnswer) -> bool:
        """Whether the answer's hidden state can still be read. If not, the model is asked again."""
        try:
            self._run.state(answer.event.state or "")
        except LeashError:
            return False
        return True

    def _generation(self, answer: CachedAnswer) -> Generation:
        event, usage = answer.event, answer.bills[-1].usage
        state = self._run.state(event.state or "")
        if not isinstance(event, events.Proposed):
            return Generation("", usage, state)
        cut_off = event.problem == CUT_OFF
        return Generation(event.reply, usage, state, event.logprob, event.entropy, cut_off)


@dataclass(frozen=True)
class _Provider:
    live: StrongProvider
    player: CachedEpisode

    def agent(self, meter: Meter) -> StrongAgent:
        return _Agent(self.live.agent(meter), self.player)

    def text_model(self) -> TextModel:
        return self.live.text_model()

    async def aclose(self) -> None:
        """The real provider is not ours to close."""


@dataclass(frozen=True)
class _Agent:
    live: StrongAgent
    player: CachedEpisode

    async def propose(self, transcript: Transcript) -> Turn:
        request = partial(self.live.propose, transcript)
        answer = await self.player.recall("strong", request)
        if not (answer and isinstance(said := answer.event, events.Proposed)):
            return await request()
        return replace(turn(said), replayed=True)
