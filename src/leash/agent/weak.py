"""The weak agent: a backend that returns hidden states, spoken to in a dialect."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial

from leash.dialects.base import read_turn, restate
from leash.errors import ModelBroken
from leash.models.weak_model import WeakModel
from leash.prompt import Generation, Prompt, Role, State
from leash.protocols import Meter
from leash.strategies.base import Draft
from leash.transcript import Step, Transcript, Turn

WeakRequest = Callable[[], Awaitable[State]]
"""A shadow's request, to be made later. It holds its prompt, which the gateway soon forgets."""


class WeakAgent:
    """The weak model within one episode."""

    def __init__(self, model: WeakModel, meter: Meter) -> None:
        self._session = model.backend.session()
        self._dialect = model.dialect
        self._meter = meter

    async def query(self, transcript: Transcript) -> State:
        """h0. The session keeps this prefill, so the first draft does not pay for it again."""
        return _state(await self._feed("weak", self._dialect.prompt(transcript), ""))

    async def draft(self, transcript: Transcript) -> Draft:
        prompt = self._dialect.prompt(transcript)
        generation = await self._generate("weak", prompt)
        turn = read_turn(self._dialect, generation, transcript.observation.screen, "weak")
        repeats = transcript.repeats(turn.actions)
        state = _state(generation)
        return Draft(transcript, prompt, generation, turn, state, repeats, transcript.unchanged)

    def drafting(self, transcript: Transcript) -> WeakRequest:
        """The request for the state of the weak model's own next turn, which will not run."""
        prompt = self._dialect.prompt(transcript)
        return partial(_state_from, partial(self._generate, "shadow", prompt))

    def reading(self, transcript: Transcript, turn: Turn | None = None) -> WeakRequest:
        """The request for the state that the weak model would be in, had it chosen this turn.

        With no turn it only reads the prompt, which the session then has cached.
        """
        reply = restate(self._dialect, Step(transcript.observation, turn)) if turn else ""
        prompt = self._dialect.prompt(transcript)
        return partial(_state_from, partial(self._feed, "shadow", prompt, reply))

    def reading_ahead(self, transcript: Transcript) -> WeakRequest:
        """The request that caches the next step's prompt, as far as it is known by now."""
        blank = replace(transcript.observation, elements=(), screenshot=None)
        return self.reading(transcript.after(Turn("strong", ()), blank))

    async def _generate(self, role: Role, prompt: Prompt) -> Generation:
        request = partial(self._session.generate, prompt)
        return await self._meter.pay(role, request, self._session.ceiling(prompt))

    async def _feed(self, role: Role, prompt: Prompt, reply: str) -> Generation:
        request = partial(self._session.feed, prompt, reply)
        return await self._meter.pay(role, request, self._session.ceiling(prompt))


async def _state_from(request: Callable[[], Awaitable[Generation]]) -> State:
    return _state(await request())


def _state(generation: Generation) -> State:
    if generation.state is None:
        raise ModelBroken("The weak model returned no hidden state.")
    return generation.state
