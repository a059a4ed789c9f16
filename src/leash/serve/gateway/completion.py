"""An answer in the shapes of Chat Completions: whole, or as a stream."""

import re
import time
import uuid
from typing import Any, Literal

from pydantic import BaseModel, Field
from pydantic_core import to_json

from leash.prompt import Generation
from leash.runs.episode_log import total_usd
from leash.serve.gateway import tools
from leash.serve.gateway.matcher import new_call_id
from leash.serve.gateway.request import ChatRequest, ToolCall
from leash.serve.session import StepResult

_FENCED = re.compile(r"```(?:json)?(.*)```", re.DOTALL)


class AssistantMessage(BaseModel):
    role: Literal["assistant"] = "assistant"
    content: str | None
    tool_calls: list[ToolCall] | None = Field(default=None, exclude_if=lambda calls: not calls)


class Choice(BaseModel):
    index: int = 0
    message: AssistantMessage
    finish_reason: Literal["stop", "length", "tool_calls"]


class Counts(BaseModel):
    """Of the reply that was sent. X-Leash-Cost-USD also covers the drafts that were not."""

    prompt_tokens: int
    completion_tokens: int
    total_tokens: int
    prompt_tokens_details: dict[str, int]
    completion_tokens_details: dict[str, int]


class Completion(BaseModel):
    id: str = Field(default_factory=lambda: f"chatcmpl-{uuid.uuid4().hex}")
    object: Literal["chat.completion"] = "chat.completion"
    created: int = Field(default_factory=lambda: int(time.time()))
    model: str
    choices: list[Choice]
    usage: Counts


def complete(generation: Generation, request: ChatRequest) -> Completion:
    usage = generation.usage
    counts = Counts(
        prompt_tokens=usage.input_tokens,
        completion_tokens=usage.output_tokens,
        total_tokens=usage.input_tokens + usage.output_tokens,
        prompt_tokens_details={"cached_tokens": usage.cache_read_tokens},
        completion_tokens_details={"reasoning_tokens": usage.reasoning_tokens},
    )
    return Completion(model=usage.model, choices=[_choice(generation, request)], usage=counts)


def as_stream(completion: Completion, *, with_usage: bool) -> bytes:
    """All events at once: the gate must see a whole reply before the client may see any of it."""
    (choice,) = completion.choices
    deltas: list[dict[str, Any]] = [{"role": "assistant", "content": choice.message.content}]
    for index, call in enumerate(choice.message.tool_calls or ()):
        deltas.append({"tool_calls": [{"index": index, **call.model_dump()}]})
    steps = [*((delta, None) for delta in deltas), ({}, choice.finish_reason)]
    chunks: list[dict[str, Any]] = [
        {"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}
        for delta, reason in steps
    ]
    if with_usage:
        chunks = [chunk | {"usage": None} for chunk in chunks]
        chunks.append({"choices": [], "usage": completion.usage})
    head = completion.model_dump(include={"id", "created", "model"})
    lines = [to_json({**head, "object": "chat.completion.chunk", **chunk}) for chunk in chunks]
    return b"".join(b"data: %s\n\n" % line for line in (*lines, b"[DONE]"))


def headers(name: str, answer: StepResult) -> dict[str, str]:
    assert answer.turn
    told = {"Conversation": name, "Step": str(answer.step), "Actor": answer.turn.actor}
    if answer.gates:
        gated = answer.gates[-1]
        told |= {"Gate": gated.gate, "Score": f"{gated.score:.6g}"}
        told |= {"Threshold": f"{gated.threshold:.6g}", "Fired": str(gated.fired).lower()}
    if (cost := total_usd(answer.bills)) is not None:
        told["Cost-USD"] = f"{cost:.8f}"
    return {f"X-Leash-{key}": value for key, value in told.items()}


def _choice(generation: Generation, request: ChatRequest) -> Choice:
    text = generation.text
    if generation.cut_off:
        return Choice(message=AssistantMessage(content=text), finish_reason="length")
    reading = tools.read(text, request)
    if request.callable_tools and reading.calls and not reading.broken:
        wanted = reading.calls[: 1 if request.parallel_tool_calls is False else None]
        calls = [ToolCall(id=new_call_id(), function=function) for function in wanted]
        reply = AssistantMessage(
            content=_before_stop(reading.prose, request) or None, tool_calls=calls
        )
        return Choice(message=reply, finish_reason="tool_calls")
    text = _before_stop(text, request)
    if request.wants_json and not text.lstrip().startswith("{"):
        text = text.split("</think>", 1)[-1].strip()
        text = fenced[1].strip() if (fenced := _FENCED.fullmatch(text)) else text
    return Choice(message=AssistantMessage(content=text), finish_reason="stop")


def _before_stop(text: str, request: ChatRequest) -> str:
    return text[: min((text.index(stop) for stop in request.stops if stop in text), default=None)]
