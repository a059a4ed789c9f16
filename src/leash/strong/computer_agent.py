"""A strong agent that acts through its provider's computer tool.

The transcript says what happened. The agent keeps only what the transcript cannot: the provider's
own replies, and the pictures as they were sent.
"""

import uuid
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from leash.actions import Action, CallUser
from leash.observation import Observation, Size
from leash.prompt import Usage
from leash.protocols import Meter, StrongAgent
from leash.strong import images, prompts
from leash.strong.approval import Approver
from leash.strong.billing import pay
from leash.strong.conversation import Call, ComputerApi, Exchange, ModelTurn, ToolResult
from leash.strong.settings import StrongSettings
from leash.transcript import RECONSIDER, Transcript, Turn

TOOL_TOKENS, EXCHANGE_TOKENS, ANSWER_TOKENS = 7000, 128, 96
"""More than a provider adds for the tool's description, for each exchange and for each result."""

NOT_RUN = "Not carried out."
HALTED = "Not executed: an earlier computer action in this turn failed."  # Anthropic fixes this.


class ComputerAgent:
    def __init__(
        self,
        api: ComputerApi,
        settings: StrongSettings,
        meter: Meter,
        blind: StrongAgent,
        approve: Approver | None = None,
    ) -> None:
        """`blind` takes the turns whose observation has no screenshot to point at."""
        self._api, self._settings, self._meter = api, settings, meter
        self._blind, self._approve = blind, approve
        self._session = uuid.uuid4().hex
        self._history: list[Exchange] = []
        self._asked: Transcript | None = None
        self._turn = Turn("strong", ())

    async def propose(self, transcript: Transcript) -> Turn:
        if transcript.observation.screenshot is None:
            return await self._blind.propose(transcript)
        if transcript.dropped == self._turn and self._turn.actions and self._turn.problem:
            return self._turn  # Asking again must not be a way round a refused safety check.
        history = self._trimmed([*self._history, await self._next(transcript)])
        request = partial(self._api.act, history, self._session)
        reply = await pay(self._meter, "strong", request, self._ceiling(history))
        turn = await self._read(reply, transcript)
        if turn.problem and (turn.actions or not reply.calls):
            # A call that is half written, or flagged and not approved, has no valid answer.
            # The model hears why at its next turn.
            reply = ModelTurn(reply.usage.model_copy(update={"output_tokens": 0}))
        self._history = [*history[:-1], replace(history[-1], reply=reply)]
        self._asked, self._turn = transcript, turn
        return turn

    async def _next(self, transcript: Transcript) -> Exchange:
        observation, asked = transcript.observation, self._asked
        assert observation.screenshot
        if asked and asked.observation.screenshot == observation.screenshot:
            picture = self._history[-1].picture
        else:
            picture = await images.encode(observation.screenshot, self._sized)
        scale = picture.size[0] / observation.screen[0]
        opening = prompts.opening(transcript, scale)
        exchange = Exchange(
            picture, observation.screen, opening, high_effort=bool(transcript.dropped)
        )
        if asked is None:
            return exchange
        reply = self._history[-1].reply
        assert reply
        outcome = self._outcome(asked, transcript)
        return replace(
            exchange,
            answers=tuple(_answers(reply.calls, outcome)),
            note="\n".join(self._news(asked, transcript, ran=outcome is not None, scale=scale)),
            same_screen=len(transcript.steps) == len(asked.steps)
            and picture is self._history[-1].picture,
        )

    def _outcome(self, asked: Transcript, transcript: Transcript) -> Observation | None:
        """What the last proposal led to, or None if it was dropped or another took its place."""
        since = transcript.steps[len(asked.steps) :]
        if since and (since[0].turn.actor, since[0].turn.actions) == ("strong", self._turn.actions):
            return since[1].observation if since[1:] else transcript.observation
        return None

    def _news(
        self, asked: Transcript, transcript: Transcript, *, ran: bool, scale: float
    ) -> Iterator[str]:
        last = self._history[-1].reply
        if self._turn.problem and not (last and last.wire):
            yield f"Nothing in your last reply was carried out. {self._turn.problem}"
        if others := prompts.steps_since(transcript, len(asked.steps) + ran, scale):
            yield from ("Steps since then:", *others)
        if transcript.instruction != asked.instruction:
            yield f"The task is now: {transcript.instruction}"
        if transcript.subgoal != asked.subgoal:
            yield prompts.subgoal(transcript)
        if transcript.dropped:
            yield RECONSIDER

    def _trimmed(self, history: list[Exchange]) -> list[Exchange]:
        """Whole exchanges go, so that no call loses its result. The new first one sums them up."""
        if len(history) > self._settings.screenshots + self._settings.screenshot_batch:
            history = history[-self._settings.screenshots :]
        first = history[0]
        return [replace(first, answers=(), note=first.opening, same_screen=False), *history[1:]]

    async def _read(self, reply: ModelTurn, transcript: Transcript) -> Turn:
        if reply.problem or not (reply.calls or reply.text.strip()):
            return Turn("strong", (), reply.text, problem=reply.problem or "The reply was empty.")
        if not reply.calls:
            return Turn("strong", (prompts.ending(reply.text),), reply.text)
        actions, problem = _readable(reply.calls)
        words = reply.text
        if checks := [check for call in reply.calls for check in call.checks]:
            listed = "; ".join(map(str, checks))
            if not (self._approve and await self._approve(checks, actions, transcript) is True):
                why = f"No person approved the provider's safety check {listed}"
                return Turn("strong", (CallUser(question=why),), words, problem=why)
            words = f"{words}\n[A person approved the safety check {listed}]".strip()
        return Turn("strong", actions, words, problem=None if actions else problem)

    def _sized(self, size: Size) -> Size:
        return self._api.allowed_size(images.fit(size, self._settings.screenshot_px))

    def _ceiling(self, history: Sequence[Exchange]) -> Usage:
        """No token is shorter than a byte, and a reply comes back no longer than it was billed."""
        tokens = TOOL_TOKENS + len(prompts.SYSTEM.encode())
        for exchange in history:
            errors = "".join(answer.error or "" for answer in exchange.answers)
            tokens += (
                EXCHANGE_TOKENS
                + len((exchange.note + errors).encode())
                + ANSWER_TOKENS * len(exchange.answers)
                + self._api.image_tokens(exchange.picture.size) * self._api.pictures_in(exchange)
                + (exchange.reply.usage.output_tokens if exchange.reply else 0)
            )
        return self._api.ceiling(tokens, self._settings.turn_tokens)


def _readable(calls: Sequence[Call]) -> tuple[tuple[Action, ...], str | None]:
    """The actions before the first that cannot be read. Later ones were planned to follow it."""
    actions: tuple[Action, ...] = ()
    for call in calls:
        actions += call.actions
        if call.problem:
            return actions, call.problem
    return actions, None


def _answers(calls: Sequence[Call], outcome: Observation | None) -> Iterator[ToolResult]:
    if outcome is None:
        yield from (ToolResult(call, NOT_RUN) for call in calls)
        return
    ran, halted = outcome.executed, False
    for call in calls:
        error = call.problem
        if halted:
            error = HALTED
        elif ran < len(call.actions):
            error = outcome.error or NOT_RUN
            error += f" The {ran} actions before that one ran." if ran else ""
        ran, halted = ran - len(call.actions), error is not None
        yield ToolResult(call, error)
