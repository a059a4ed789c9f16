"""The event sink, meter and strong agent of a replayed episode."""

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
from leash.protocols import BillableT, EventSink, Meter, StrongAgent, StrongProvider, TextModel
from leash.runner.cache.store import CachedAnswer, EpisodePosition, TaskCache
from leash.runs import Run
from leash.runs.transcripts import turn
from leash.transcript import Transcript, Turn

DeferredRequest = Callable[[], Awaitable[object]]


class CachedEpisode:
    """One episode's sink and meter, which answer its model requests from the cache if they can."""

    def __init__(self, cache: TaskCache, run: Run, sink: EventSink, meter: Meter) -> None:
        self._cache, self._run, self._sink, self._meter = cache, run, sink, meter
        self._position = EpisodePosition()
        self._skipped: dict[bool, DeferredRequest] = {}
        """The latest replayed request to a self-hosted model, by whether that is the strong one."""
        self._warming_strong = False

    def agents(self, agents: Agents) -> Agents:
        """The same agents, with a strong agent that looks in the cache first."""
        strong = _CachedProvider(agents.strong, self) if agents.strong else None
        return replace(agents, strong=strong)

    def append(self, event: events.Event) -> None:
        self._position.follow(event)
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
        answer = self._cache.answers.get(self._position.key(role))
        if answer and not (strong or self._has_state(answer)):
            answer = None
        if answer:
            for bill in answer.bills:
                self.append(bill.model_copy(update={"replayed": True, "at": time.time()}))
            if all(bill.usage.self_hosted for bill in answer.bills):
                self._skipped[strong] = request
        elif skipped := self._skipped.pop(strong, None):
            # In a live episode the last request would be in the model's KV cache. Make it now,
            # unbilled, so that the next one costs what it would have cost live.
            await (self._warm_strong(skipped) if strong else skipped())
        return answer

    async def _warm_strong(self, request: DeferredRequest) -> None:
        """Make a replayed request unbilled, although the strong agent sends it through `pay`."""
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
class _CachedProvider:
    live: StrongProvider
    episode: CachedEpisode

    def agent(self, meter: Meter) -> StrongAgent:
        return _CachedAgent(self.live.agent(meter), self.episode)

    def text_model(self) -> TextModel:
        return self.live.text_model()

    async def aclose(self) -> None:
        """The runner closes the real provider."""


@dataclass(frozen=True)
class _CachedAgent:
    live: StrongAgent
    episode: CachedEpisode

    async def propose(self, transcript: Transcript) -> Turn:
        request = partial(self.live.propose, transcript)
        answer = await self.episode.recall("strong", request)
        if not (answer and isinstance(proposed := answer.event, events.Proposed)):
            return await request()
        return replace(turn(proposed), replayed=True)
