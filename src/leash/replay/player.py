"""Answers one episode's requests from a tape. It is that episode's journal and its meter."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

from leash import events
from leash.dialects.base import CUT_OFF
from leash.episode import Team
from leash.errors import LeashError
from leash.prompt import Generation
from leash.protocols import Host, Journal, Meter, Reply, StrongAgent, StrongProvider, TextModel
from leash.replay.screen import RecordedHost
from leash.replay.tape import Answer, Cursor, Tape
from leash.runs import Run
from leash.runs.rebuild import turn
from leash.transcript import Transcript, Turn
from leash.usage import Role, Usage

Request = Callable[[], Awaitable[object]]


class Player:
    def __init__(self, tape: Tape, run: Run, journal: Journal, meter: Meter) -> None:
        self._tape, self._run, self._journal, self._meter = tape, run, journal, meter
        self._cursor = Cursor()
        self._skipped: dict[bool, Request] = {}
        self._warming_strong = False

    def team(self, team: Team) -> Team:
        return replace(team, strong=team.strong and _Provider(team.strong, self))

    def host(self, host: Host) -> Host:
        return RecordedHost(host, self._tape, self._run)

    def append(self, event: events.Event) -> None:
        self._cursor.follow(event)
        self._journal.append(event)

    def store(self, content: bytes, suffix: str) -> str:
        return self._journal.store(content, suffix)

    async def pay(
        self, role: Role, request: Callable[[], Awaitable[Reply]], ceiling: Usage | None = None
    ) -> Reply:
        if self._warming_strong and role == "strong":
            return await request()
        if role in ("weak", "shadow") and (answer := await self.recall(role, request)):
            return cast(Reply, self._generation(answer))
        return await self._meter.pay(role, request, ceiling)

    async def recall(self, role: Role, request: Request) -> Answer | None:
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

    async def _warm_strong(self, request: Request) -> None:
        """The strong agent pays for its own requests, and this one must not be billed again."""
        self._warming_strong = True
        try:
            await request()
        finally:
            self._warming_strong = False

    def _has_state(self, answer: Answer) -> bool:
        """Whether the answer's hidden state can still be read. If not, the model is asked again."""
        try:
            self._run.state(answer.event.state or "")
        except LeashError:
            return False
        return True

    def _generation(self, answer: Answer) -> Generation:
        event, usage = answer.event, answer.bills[-1].usage
        state = self._run.state(event.state or "")
        if not isinstance(event, events.Proposed):
            return Generation("", usage, state)
        cut_off = event.problem == CUT_OFF
        return Generation(event.reply, usage, state, event.logprob, event.entropy, cut_off)


@dataclass(frozen=True)
class _Provider:
    live: StrongProvider
    player: Player

    def agent(self, meter: Meter) -> StrongAgent:
        return _Agent(self.live.agent(meter), self.player)

    def text_model(self) -> TextModel:
        return self.live.text_model()

    async def aclose(self) -> None:
        """The real provider is not ours to close."""


@dataclass(frozen=True)
class _Agent:
    live: StrongAgent
    player: Player

    async def propose(self, transcript: Transcript) -> Turn:
        request = partial(self.live.propose, transcript)
        answer = await self.player.recall("strong", request)
        if not (answer and isinstance(said := answer.event, events.Proposed)):
            return await request()
        return replace(turn(said), replayed=True)
