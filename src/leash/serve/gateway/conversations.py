"""Runs each gateway conversation as an episode, with one step for each chat request."""

import asyncio
import hashlib
import uuid
from collections.abc import Awaitable
from dataclasses import dataclass, field, replace
from functools import partial

from openai.types.chat import ChatCompletion

from leash import events
from leash.agent.episode import Agents
from leash.prompt import Prompt
from leash.serve.errors import ApiError
from leash.serve.gateway import completion, dialect
from leash.serve.gateway.drift import PromptDrift, prompt_hash
from leash.serve.gateway.matcher import ConversationMatcher, RequestFingerprint
from leash.serve.gateway.observations import LOGGED_CHARACTERS, ConversationSink, observe
from leash.serve.gateway.provider import GatewayProvider
from leash.serve.gateway.request import ChatRequest
from leash.serve.resumable import ResumableGatedStrategy
from leash.serve.schema import StatusResponse
from leash.serve.session import ClientOutcome, Session, StepResult
from leash.serve.session_manager import SessionManager
from leash.strategies.base import Strategy
from leash.tasks import Task


@dataclass(frozen=True)
class ChatResponse:
    """The body and headers that answer a chat request."""

    completion: ChatCompletion
    headers: dict[str, str]


@dataclass
class _Conversation:
    """An open conversation, with its latest request and response, which are kept for a retry."""

    name: str
    session: Session
    pending: dialect.PendingPrompt
    earlier_steps: int
    """How many steps it took before it was resumed."""
    digest: bytes = b""
    key: str | None = None
    response: asyncio.Task[ChatResponse] = field(init=False)

    def ask(self, incoming: RequestFingerprint, prompt: Prompt, key: str | None) -> None:
        self.pending.prompt, self.digest, self.key = prompt, incoming.digest, key
        step = self.session.ask(observe(prompt))
        self.response = asyncio.create_task(self._respond(step, incoming.request))

    async def _respond(self, step: Awaitable[StepResult], request: ChatRequest) -> ChatResponse:
        result = await step
        self.pending.prompt = None
        assert result.generation
        headers = completion.headers(self.name, self.earlier_steps + result.step, result)
        return ChatResponse(completion.complete(result.generation, request), headers)


class Conversations:
    """The gateway's conversations, which answer chat requests and take their outcomes."""

    def __init__(self, sessions: SessionManager) -> None:
        self._sessions = sessions
        self._matcher = ConversationMatcher()
        fitted_on = sessions.spec.policy.client_prompts if sessions.spec.policy else None
        self._drift = PromptDrift(fitted_on, sessions.metrics.changed_prompts)
        self._by_session: dict[Session, _Conversation] = {}

    async def answer(
        self, incoming: RequestFingerprint, name: str | None, *, retry: bool, key: str | None
    ) -> ChatResponse:
        """Answer a request in the conversation `name`, or else in the one that it matches.

        A client marks a repeated request with `retry` or with an idempotency `key`.
        An unmarked repeat is a new step, since an agent may well ask the same thing twice.
        """
        if name is not None:
            return await self._exchange(name, incoming, retry, key)
        matched = self._matcher.match(incoming, retry=retry or key is not None)
        name = matched or _new_name(incoming, key)
        self._matcher.record_request(name, incoming)
        response = await self._exchange(name, incoming, retry, key)
        reply = response.completion.choices[0].message
        call_ids = [call.id for call in reply.tool_calls or ()]
        self._matcher.record_reply(name, reply.content or "", call_ids)
        return response

    async def report(self, name: str, outcome: ClientOutcome) -> StatusResponse:
        record = await self._sessions.report(_task_id(name), outcome)
        self._matcher.remove(name)
        return StatusResponse.of(name, record)

    async def _exchange(
        self, name: str, incoming: RequestFingerprint, retry: bool, key: str | None
    ) -> ChatResponse:
        """Take a step, and take it again with the strong model if the weak one failed."""
        strong_only = False
        while True:
            while session := await self._sessions.find(_task_id(name)):
                latest = self._by_session[session]
                marked = key == latest.key if key else retry or not latest.response.done()
                if marked and latest.digest == incoming.digest:
                    return await asyncio.shield(latest.response)
                if latest.response.done():
                    break
                await asyncio.wait([latest.response])
            prompt = dialect.as_prompt(incoming.request, incoming.messages)
            conversation = latest if session else self._open(name, incoming, prompt, strong_only)
            conversation.ask(incoming, prompt, key)
            try:
                return await asyncio.shield(conversation.response)
            except ApiError:
                weak_failed = conversation.session.collector.weak_failed
                if strong_only or not (weak_failed and self._sessions.spec.strong):
                    raise
            # The loop does not hand over under `random` or the paper's recipe, nor for a prompt
            # that the weak model refuses, such as one with images. The client still needs a reply.
            strong_only = True

    def _open(
        self, name: str, incoming: RequestFingerprint, prompt: Prompt, strong_only: bool
    ) -> _Conversation:
        """Start a conversation, or resume one that expired, broke or outlived the server.

        `strong_only` gives it to the strong model, whatever the gate said.
        """
        past = self._sessions.record(_task_id(name))
        if past and past.score is not None:
            raise ApiError(409, "finished", "That conversation has its outcome. Use a new name.")
        handed_over = strong_only or (past is not None and past.handed_over)
        asked = dialect.text_of([m for m in incoming.messages if m.role == "user"])
        task = Task(
            id=_task_id(name),
            instruction=past.task.instruction if past else asked[-LOGGED_CHARACTERS:],
            # Readers of the log use this key to join the attempts. See `EpisodeLog.resumed`.
            setup={"resumed_by": "strong" if handed_over else "weak"} if past else {},
        )
        strategy = self._sessions.spec.strategy(task)
        if past and isinstance(strategy, ResumableGatedStrategy):
            strategy.resume(past, self._sessions.run, handed_over=handed_over)
        elif handed_over:
            strategy = Strategy("strong")
        pending, hashed = dialect.PendingPrompt(), prompt_hash(prompt)
        gateway = self._sessions.endpoints.gateway
        gateway = replace(gateway, agents=_answering(gateway.agents, pending))
        wrap_sink = partial(ConversationSink, pending, hashed)
        session = self._sessions.open(gateway, task, past, strategy, wrap_sink)
        if not past:  # A bank holds the hashes of first requests, and later ones may differ.
            self._drift.check(name, hashed)
        earlier_steps = len(past.of(events.Acted)) if past else 0
        self._by_session[session] = _Conversation(name, session, pending, earlier_steps)
        session.loop.add_done_callback(lambda _: self._by_session.pop(session))
        return self._by_session[session]


def _answering(agents: Agents, pending: dialect.PendingPrompt) -> Agents:
    """The same models, taking their prompts from one conversation."""
    weak = replace(agents.weak, dialect=dialect.PassThrough(pending)) if agents.weak else None
    return Agents(weak, GatewayProvider(agents.strong, pending) if agents.strong else None)


def _task_id(name: str) -> str:
    """A conversation's task id. The episode API allows no colon, so the two never share a log."""
    return f"chat:{name}"


def _new_name(incoming: RequestFingerprint, key: str | None) -> str:
    """A random name, or with an idempotency key, one that a retry of the request gets too."""
    if key is None:
        return uuid.uuid4().hex
    return hashlib.sha256(incoming.digest + key.encode()).hexdigest()[:32]
