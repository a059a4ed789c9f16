"""Chat requests as the steps of episodes."""

import asyncio
import hashlib
import uuid
from collections.abc import Awaitable
from dataclasses import dataclass, field, replace

from leash import events
from leash.prompt import Prompt
from leash.serve.errors import ApiError
from leash.serve.gateway import completion, dialect
from leash.serve.gateway.drift import PromptDrift, prompt_hash
from leash.serve.gateway.matcher import ConversationMatcher, RequestFingerprint
from leash.serve.gateway.request import ChatRequest
from leash.serve.resumable import ResumableGatedStrategy
from leash.serve.schema import StatusResponse
from leash.serve.session import ClientOutcome, Session, StepResult
from leash.serve.session_manager import SessionManager
from leash.strategies.base import Strategy
from leash.tasks import Task


@dataclass(frozen=True)
class Sent:
    completion: completion.Completion
    headers: dict[str, str]


@dataclass(frozen=True)
class _Exchange:
    request: bytes
    key: str | None
    sent: asyncio.Task[Sent] = field(repr=False)


class Conversations:
    def __init__(self, sessions: SessionManager) -> None:
        self._sessions = sessions
        self._recogniser = ConversationMatcher()
        fitted_on = sessions.spec.policy.client_prompts if sessions.spec.policy else None
        self._drift = PromptDrift(fitted_on, sessions.metrics.changed_prompts)
        self._latest: dict[Session, _Exchange] = {}

    async def answer(
        self, clues: RequestFingerprint, name: str | None, *, retry: bool, key: str | None
    ) -> Sent:
        """`retry` and `key`, an idempotency key, are how a client marks a repeated request.

        An unmarked repeat is a new step, since an agent may well ask the same thing twice.
        """
        if name is not None:
            return await self._exchange(name, clues, retry, key)
        name = self._recogniser.name(clues, retry=retry or key is not None) or _new_name(clues, key)
        self._recogniser.asked(name, clues)
        sent = await self._exchange(name, clues, retry, key)
        reply = sent.completion.choices[0].message
        call_ids = [call.id for call in reply.tool_calls or ()]
        self._recogniser.answered(name, reply.content or "", call_ids)
        return sent

    async def report(self, name: str, outcome: ClientOutcome) -> StatusResponse:
        record = await self._sessions.report(_task_id(name), outcome)
        self._recogniser.forget(name)
        return StatusResponse.of(name, record)

    async def _exchange(
        self,
        name: str,
        clues: RequestFingerprint,
        retry: bool,
        key: str | None,
        *,
        alone: bool = False,
    ) -> Sent:
        while (session := await self._sessions.find(_task_id(name))) and session in self._latest:
            latest = self._latest[session]
            marked = key == latest.key if key else retry or not latest.sent.done()
            if marked and latest.request == clues.digest:
                return await asyncio.shield(latest.sent)
            if latest.sent.done():
                break
            await asyncio.wait([latest.sent])
        prompt = dialect.as_prompt(clues.request, clues.messages)
        session = session or self._open(name, clues, prompt, alone=alone)
        asked = dialect.observe(prompt, session.task.instruction)
        sent = asyncio.create_task(_step(name, session, session.ask(asked), clues.request))
        self._latest[session] = _Exchange(clues.digest, key, sent)
        try:
            return await asyncio.shield(sent)
        except ApiError:
            if alone or not (session.tap.weak_failed and self._sessions.spec.strong):
                raise
        # The loop does not hand over under `random` or the paper's recipe, nor for a prompt that
        # the weak model refuses, such as one with images. The client still needs an answer.
        return await self._exchange(name, clues, retry, key, alone=True)

    def _open(
        self, name: str, clues: RequestFingerprint, prompt: Prompt, *, alone: bool
    ) -> Session:
        """A conversation that expired, broke or outlived the server goes on as a new attempt.

        `alone` gives it to the strong model, whatever the gate said.
        """
        past = self._sessions.record(_task_id(name))
        if past and past.score is not None:
            raise ApiError(409, "finished", "That conversation has its outcome. Use a new name.")
        handed_over = alone or (past is not None and past.handed_over)
        asked = dialect.text_of([m for m in clues.messages if m.role == "user"])
        task = Task(
            id=_task_id(name),
            instruction=past.task.instruction if past else asked[-dialect.LOGGED_CHARACTERS :],
            setup={"resumed_by": "strong" if handed_over else "weak"} if past else {},
        )
        strategy = self._sessions.spec.strategy(task)
        if past and isinstance(strategy, ResumableGatedStrategy):
            strategy.resume(past, self._sessions.run, handed_over=handed_over)
        elif handed_over:
            strategy = Strategy("strong")
        session = self._sessions.open(self._sessions.endpoints.gateway, task, past, strategy)
        session.tap.client_prompt = prompt_hash(prompt)
        if not past:  # A bank holds the hashes of first requests, and later ones may differ.
            self._drift.check(name, session.tap.client_prompt)
        session.earlier_steps = len(past.of(events.Acted)) if past else 0
        session.closed.add_done_callback(lambda _: self._latest.pop(session, None))
        return session


async def _step(
    name: str, session: Session, coming: Awaitable[StepResult], request: ChatRequest
) -> Sent:
    answer = await coming
    if answer.over or not answer.generation:
        session.close(session.silence)
        raise ApiError(503, "stopped", "The conversation's log is full. Send the request again.")
    headers = completion.headers(name, replace(answer, step=session.earlier_steps + answer.step))
    return Sent(completion.complete(answer.generation, request), headers)


def _task_id(name: str) -> str:
    """No id at the episode door has a colon, so the two doors never meet in one log."""
    return f"chat:{name}"


def _new_name(clues: RequestFingerprint, key: str | None) -> str:
    if key is None:
        return uuid.uuid4().hex
    return hashlib.sha256(clues.digest + key.encode()).hexdigest()[:32]
