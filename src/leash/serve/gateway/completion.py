"""Turns a model's reply into a Chat Completions response: its JSON, its stream and its headers."""

import re
import time
import uuid
from typing import Any

from openai.types.chat import ChatCompletion
from pydantic_core import to_json

from leash.prompt import Generation
from leash.runs.episode_log import total_usd
from leash.serve.gateway import tools
from leash.serve.gateway.matcher import new_call_id
from leash.serve.gateway.request import ChatRequest
from leash.serve.session import StepResult

_FENCED = re.compile(r"```(?:json)?(.*)```", re.DOTALL)


def complete(generation: Generation, request: ChatRequest) -> ChatCompletion:
    """Build the response. Serialise it with `exclude_unset`, since leash sets few of its fields.

    Its usage is that of this reply alone, while X-Leash-Cost-USD also covers dropped drafts.
    """
    usage = generation.usage
    message, finish_reason = _message(generation, request)
    choice = {"index": 0, "message": {"role": "assistant", **message}}
    fields = {
        "id": f"chatcmpl-{uuid.uuid4().hex}",
        "object": "chat.completion",
        "created": int(time.time()),
        "model": usage.model,
        "choices": [{**choice, "finish_reason": finish_reason}],
        "usage": {
            "prompt_tokens": usage.input_tokens,
            "completion_tokens": usage.output_tokens,
            "total_tokens": usage.input_tokens + usage.output_tokens,
            "prompt_tokens_details": {"cached_tokens": usage.cache_read_tokens},
            "completion_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
        },
    }
    return ChatCompletion.model_validate(fields)


def as_stream(completion: ChatCompletion, *, with_usage: bool) -> bytes:
    """Write all server-sent events at once, since the gate must first see the whole reply."""
    (choice,) = completion.choices
    deltas: list[dict[str, Any]] = [{"role": "assistant", "content": choice.message.content}]
    for index, call in enumerate(choice.message.tool_calls or ()):
        deltas.append({"tool_calls": [{"index": index, **call.model_dump()}]})
    steps = [*((delta, None) for delta in deltas), ({}, choice.finish_reason)]
    chunks: list[dict[str, Any]] = [
        {"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}
        for delta, reason in steps
    ]
    if with_usage and completion.usage:
        chunks = [chunk | {"usage": None} for chunk in chunks]
        chunks.append({"choices": [], "usage": completion.usage.to_dict()})
    head = completion.model_dump(include={"id", "created", "model"})
    lines = [to_json({**head, "object": "chat.completion.chunk", **chunk}) for chunk in chunks]
    return b"".join(b"data: %s\n\n" % line for line in (*lines, b"[DONE]"))


def headers(name: str, step: int, result: StepResult) -> dict[str, str]:
    """The X-Leash headers, which tell the client who answered, why, and at what cost."""
    assert result.turn
    values = {"Conversation": name, "Step": str(step), "Actor": result.turn.actor}
    if result.gates:
        gated = result.gates[-1]
        values |= {"Gate": gated.gate, "Score": f"{gated.score:.6g}"}
        values |= {"Threshold": f"{gated.threshold:.6g}", "Fired": str(gated.fired).lower()}
    if (cost := total_usd(result.bills)) is not None:
        values["Cost-USD"] = f"{cost:.8f}"
    return {f"X-Leash-{key}": value for key, value in values.items()}


def _message(generation: Generation, request: ChatRequest) -> tuple[dict[str, Any], str]:
    """The fields of the assistant's message, and its finish reason."""
    text = generation.text
    if generation.cut_off:
        return {"content": text}, "length"
    parsed = tools.read(text, request)
    if request.callable_tools and parsed.calls and not parsed.broken:
        wanted = parsed.calls[:1] if request.parallel_tool_calls is False else parsed.calls
        calls = [{"id": new_call_id(), "type": "function", "function": dict(c)} for c in wanted]
        content = _before_stop(parsed.prose, request) or None
        return {"content": content, "tool_calls": calls}, "tool_calls"
    text = _before_stop(text, request)
    if request.wants_json and not text.lstrip().startswith("{"):
        text = text.split("</think>", 1)[-1].strip()
        text = fenced[1].strip() if (fenced := _FENCED.fullmatch(text)) else text
    return {"content": text}, "stop"


def _before_stop(text: str, request: ChatRequest) -> str:
    return text[: min((text.index(stop) for stop in request.stops if stop in text), default=None)]
