"""An HTTP client as the loop's environment."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from typing import Self

from leash import events
from leash.actions import Action
from leash.errors import CapReached, EnvironmentBroken, LeashError
from leash.observation import Observation
from leash.prompt import Generation, Role, Usage
from leash.protocols import BillableT, EventSink, Manager, Meter
from leash.serve.errors import ApiError
from leash.serve.gateway.dialect import ChatObservation
from leash.tasks import Task
from leash.transcript import Transcript


@dataclass(frozen=True)
class ClientOutcome:
    """How a client's episode came to its end. With neither score nor error it is unjudged."""

    score: float | None = None
    origin: events.Origin = "checker"
    error: str | None = None
    observation: Observation | None = None


@dataclass(frozen=True)
class StepResult:
    """What the loop did between taking an observation and asking for the next."""

    step: int
    actions: tuple[Action, ...] = ()
    over: bool = False
    """The loop takes no more steps, and waits for the outcome."""
    turn: events.Proposed | None = None
    generation: Generation | None = None
    gates: tuple[events.Gated, ...] = ()
    bills: tuple[events.Billed, ...] = ()
    needs_person: str | None = None
    """Why the loop has paused. It goes on at the next observation, and ends at an outcome."""


class StepCollector:
    """The episode's journal and meter, listening in for what the client is told."""

    def __init__(
        self,
        sink: EventSink,
        meter: Callable[[EventSink], Meter],
        listener: Callable[[events.Event], None],
    ) -> None:
        self._sink, self._listener = sink, listener
        self._meter = meter(self)
        self._events: list[events.Event] = []
        self._generations: dict[str, Generation] = {}
        self.store = sink.store
        self.origin: events.Origin = "checker"
        self.client_prompt = ""
        self.ended = False
        self.weak_failed = False
        """Whether the latest request that failed was the weak agent's, and not at a cap."""

    def append(self, event: events.Event) -> None:
        if isinstance(event, events.Started):
            event = event.model_copy(update={"client_prompt": self.client_prompt})
        elif isinstance(event, events.Ended) and event.origin == "checker":
            # The loop takes any score from its environment for a checker's.
            event = event.model_copy(update={"origin": self.origin})
        self._sink.append(event)
        self.ended |= isinstance(event, events.Ended)
        self._events.append(event)
        self._listener(event)

    async def pay(
        self, role: Role, request: Callable[[], Awaitable[BillableT]], ceiling: Usage | None = None
    ) -> BillableT:
        try:
            reply = await self._meter.pay(role, request, ceiling)
        except LeashError as error:
            self.weak_failed = role == "weak" and not isinstance(error, CapReached)
            raise
        if isinstance(reply, Generation):
            self._generations[role] = replace(reply, state=None)
        return reply

    def explained(self, answer: StepResult) -> StepResult:
        """With what has been logged since the last answer."""
        heard, self._events = self._events, []
        turn = next((e for e in reversed(heard) if isinstance(e, events.Proposed)), None)
        return replace(
            answer,
            turn=turn,
            generation=self._generations.get(turn.actor) if turn else None,
            gates=tuple(event for event in heard if isinstance(event, events.Gated)),
            bills=tuple(event for event in heard if isinstance(event, events.Billed)),
        )


class Session:
    """One open episode: `ask` and `close` face the client, and the rest faces the loop.

    The loop runs apart from any request, so a dropped connection loses nothing. Its retry
    finds the answer waiting.
    """

    def __init__(
        self, task: Task, tap: StepCollector, idle_s: float, silence: ClientOutcome
    ) -> None:
        self.task, self.tap = task, tap
        self.silence = silence
        """What it means when the client is never heard from again."""
        self.outcome: ClientOutcome | None = None
        self.earlier_steps = 0
        """How many steps a resumed conversation took before its pause."""
        self.heard_at = time.monotonic()
        self.closed: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._idle_s = idle_s
        self._inbox: asyncio.Queue[Observation | None] = asyncio.Queue()
        self._answers: list[asyncio.Future[StepResult | ApiError]] = []
        self._screen = (1, 1)
        self._over = False
        self._after_help: Observation | None = None
        self._shown: Observation | None = None
        """The observation that the loop is working on."""

    @property
    def steps(self) -> int:
        return len(self._answers)

    @property
    def busy(self) -> bool:
        return bool(self._answers) and not self._answers[-1].done()

    def ask(self, observation: Observation) -> Awaitable[StepResult]:
        """Begin the next step, which the caller may do only while the session is not busy."""
        self._answers.append(asyncio.get_running_loop().create_future())
        self._screen = observation.screen
        if self._over:
            self._reply((), over=True)
        else:
            self._inbox.put_nowait(observation)
        return self.answer(self.steps - 1)

    async def answer(self, step: int) -> StepResult:
        answer = await asyncio.shield(self._answers[step])
        if isinstance(answer, ApiError):
            raise answer
        return answer

    def close(self, outcome: ClientOutcome) -> None:
        if self.outcome is None:
            self.outcome, self.tap.origin = outcome, outcome.origin
            self._inbox.put_nowait(None)

    def finish(self, refusal: ApiError) -> None:
        """The loop has stopped. Whoever still waits for a step gets `refusal`."""
        if self.busy:
            self._answers[-1].set_result(refusal)
        self.closed.set_result(None)

    @asynccontextmanager
    async def open(self, task: Task) -> AsyncIterator[Self]:
        yield self

    async def aclose(self) -> None:
        self.close(self.silence)

    async def reset(self) -> Observation:
        self._shown = await self._hear() or self._last_look(0)
        return self._shown

    async def step(self, actions: Sequence[Action]) -> Observation:
        observation, self._after_help = self._after_help, None
        if observation is None:
            self._reply(actions, over=False)
            observation = await self._hear() or self._last_look(len(actions))
        ran = len(actions) if observation.error is None else observation.executed
        self._shown = replace(observation, executed=min(ran, len(actions)))
        return self._shown

    async def ask_person(self, transcript: Transcript, reason: str) -> Sequence[Action] | None:
        """The person is at the client's screen, so their work arrives as its next observation."""
        self._reply((), over=False, needs_person=reason)
        self._after_help = await self._hear()
        return () if self._after_help else None

    async def score(self) -> float | None:
        self._over = True
        self._reply((), over=True)
        while self.outcome is None:
            await self._hear()
        return self._verdict().score

    def _reply(
        self, actions: Sequence[Action], *, over: bool, needs_person: str | None = None
    ) -> None:
        if self.busy:
            self.heard_at = time.monotonic()
            answer = StepResult(self.steps - 1, tuple(actions), over, needs_person=needs_person)
            self._answers[-1].set_result(self.tap.explained(answer))
            if isinstance(self._shown, ChatObservation):
                self._shown.release()

    async def _hear(self) -> Observation | None:
        expiry = asyncio.get_running_loop().call_later(self._idle_s, self.close, self.silence)
        try:
            return await self._inbox.get()
        finally:
            expiry.cancel()

    def _verdict(self) -> ClientOutcome:
        assert self.outcome
        if self.outcome.error is not None:
            raise EnvironmentBroken(self.outcome.error)
        return self.outcome

    def _last_look(self, executed: int) -> Observation:
        blank = Observation(instruction=self.task.instruction, screen=self._screen)
        return replace(self._verdict().observation or blank, done=True, executed=executed)


@dataclass(frozen=True)
class ManagerRequiringScreen:
    """Gives no verdict on an episode whose client did not send its last screen."""

    manager: Manager

    async def direct(self, transcript: Transcript) -> str | None:
        return await self.manager.direct(transcript)

    async def conclude(self, transcript: Transcript) -> None:
        if _visible(transcript.observation):
            await self.manager.conclude(transcript)

    async def judge(self, transcript: Transcript) -> bool | None:
        return await self.manager.judge(transcript) if _visible(transcript.observation) else None


def _visible(observation: Observation) -> bool:
    return bool(observation.screenshot or observation.elements)
