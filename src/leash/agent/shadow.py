"""The shadow: the weak model monitors the strong agent, and can have it reconsider a turn.

Every few steps the shadow takes a "look", in which a gate scores the weak model's hidden state for
the pending turn. The weak model prefills its prompt while the strong model thinks, so that little
is left to do once that has answered.
"""

import asyncio
import logging
import time
from dataclasses import dataclass, replace

from leash.actions import same_actions
from leash.agent.event_logger import EventLogger
from leash.agent.weak import WeakAgent, WeakRequest
from leash.core import Gate
from leash.errors import LeashError
from leash.events import LookSkipped, Reconsidered, Shadowed, ShadowMode
from leash.prompt import State
from leash.protocols import StrongAgent
from leash.strategies.base import Strategy
from leash.transcript import Transcript, Turn

WAIT_SHARE = 0.05
"""A look may delay an action by this share of the strong model's time since the last look."""
MIN_WAIT_S = 0.2
"""A look may always take this long, so that a fast strong model is monitored too."""

_logger = logging.getLogger(__name__)


@dataclass
class MonitoredStrongAgent:
    """The strong agent together with the shadow that checks its turns."""

    strong: StrongAgent
    weak: WeakAgent | None
    strategy: Strategy
    mode: ShadowMode
    log: EventLogger

    def __post_init__(self) -> None:
        self._requests = _RequestQueue(self.log)
        self._strong_s = 0.0

    async def propose(self, transcript: Transcript) -> Turn:
        """The strong agent's turn. If the shadow fires on it, the agent is asked a second time."""
        gate = self.strategy.shadow
        if self._requests.failed or not (self.weak and gate):
            return await self._ask(transcript)
        if not gate.shadow_due():
            return await self._ask_and_prefill(self.weak, gate, transcript)
        turn, state = await self._ask_and_look(self.weak, gate, transcript)
        if state is None or not self._fires(gate, state):
            return turn
        withheld = self.strategy.shadow_is_control
        second = turn if withheld else await self._ask(replace(transcript, dropped=turn))
        changed = not same_actions(turn.actions, second.actions)
        gate.reconsidered(changed=changed)
        self.log.add(Reconsidered(step=self.log.step, changed=changed, withheld=withheld))
        return second

    async def aclose(self) -> None:
        """Cancel the weak model's pending requests, so that nothing is logged after the end."""
        await self._requests.aclose()

    async def _ask_and_prefill(self, weak: WeakAgent, gate: Gate, transcript: Transcript) -> Turn:
        """The strong agent's turn.

        If the next step has a look, its prompt is prefilled meanwhile.
        """
        if gate.shadow_due_next and not gate.as_published:
            self._requests.submit(weak.prefill_next_request(transcript))
        turn = await self._ask(transcript)
        if turn.replayed:
            self._requests.drop_waiting()  # The look may be cached too, and need no prefill.
        return turn

    async def _ask_and_look(
        self, weak: WeakAgent, gate: Gate, transcript: Transcript
    ) -> tuple[Turn, State | None]:
        """The strong agent's turn, and the weak model's state unless it came late or failed."""
        drafts = self.mode == "draft"
        make_request = weak.draft_request if drafts else weak.feed_request
        look = self._requests.submit(make_request(transcript))
        turn = await self._ask(transcript)
        if not (drafts or self._requests.failed):
            look = self._requests.submit(weak.feed_request(transcript, turn))
        # A cached turn arrives at once, so a time limit would skip looks that a live run takes.
        unlimited = gate.as_published or turn.replayed
        wait_s = max(WAIT_SHARE * self._strong_s, MIN_WAIT_S)
        self._strong_s = 0.0
        await asyncio.wait([look], timeout=None if unlimited else wait_s)
        if not look.done():
            self._requests.drop_waiting()
            self.log.add(LookSkipped(step=self.log.step))
        return turn, look.result() if look.done() and not self._requests.failed else None

    def _fires(self, gate: Gate, state: State) -> bool:
        """Whether the shadow's gate fires on this state."""
        try:
            decision = gate.shadow(state)
        except LeashError as error:
            self._requests.fail(error)
            return False
        blob = self.log.store_state(state)
        self.log.add(Shadowed(step=self.log.step, mode=self.mode, state=blob))
        self.log.gated("shadow", decision)
        return decision.fired

    async def _ask(self, transcript: Transcript) -> Turn:
        start = time.perf_counter()
        turn = await self.strong.propose(transcript)
        self._strong_s += time.perf_counter() - start
        self.log.proposed(turn)
        return turn


class _RequestQueue:
    """A queue that runs the weak model's requests in the background, one at a time.

    A request that has begun is left to finish, which keeps its work in the model's cache. A request
    that is still waiting is cancelled when the next is submitted.
    """

    def __init__(self, log: EventLogger) -> None:
        self._log = log
        self.failed = False
        self._lock = asyncio.Lock()
        self._tasks: list[asyncio.Task[State | None]] = []
        self._waiting: asyncio.Task[State | None] | None = None

    def submit(self, request: WeakRequest) -> asyncio.Task[State | None]:
        self.drop_waiting()
        self._waiting = asyncio.create_task(self._run(request))
        self._tasks = [*(task for task in self._tasks if not task.done()), self._waiting]
        return self._waiting

    def drop_waiting(self) -> None:
        if self._waiting:
            self._waiting.cancel()

    def fail(self, error: Exception) -> None:
        """Turn the shadow off for the rest of the episode."""
        _logger.warning("The shadow failed, so the strong agent goes on unwatched: %s", error)
        self.failed = True
        self.drop_waiting()
        self._log.add(LookSkipped(step=self._log.step, error=str(error)))

    async def aclose(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        # A cancelled task's traceback refers back to this queue, and holds the model's cache.
        self._tasks, self._waiting = [], None

    async def _run(self, request: WeakRequest) -> State | None:
        async with self._lock:
            self._waiting = None
            try:
                return await request()
            except Exception as error:  # No fault of the shadow may break a paid episode.
                self.fail(error)
                return None
