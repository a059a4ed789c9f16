"""Writes tools and tool calls as text and parses calls back, so that any model can use tools.

Unlike `dialects.tool_calls`, it takes any tool's name and never repairs a malformed call.
"""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from leash.dialects.tool_calls import as_text, read_xml
from leash.serve.gateway.request import ChatRequest, Function, Tool

OFFER = """\
You can call these tools:
<tools>
{tools}
</tools>
To call one, write this with its name and arguments, and the result will follow:
<tool_call>
{{"name": "NAME", "arguments": {{"ARGUMENT": "VALUE"}}}}
</tool_call>"""
MUST_CALL = "Your reply must call {tool}."
ONE_CALL = "Make at most one call in a reply."
JSON_ONLY = "Unless you call a tool, reply with one JSON object and nothing else."
JSON_SCHEMA = "It must follow this JSON Schema: {schema}"
WORDING = (OFFER, MUST_CALL, ONE_CALL, JSON_ONLY, JSON_SCHEMA)

_TAG = re.compile(r"<tool_call>\s*|</think>")
_CLOSE = re.compile(r"\s*(?:</tool_call>)?")
_JSON = json.JSONDecoder(strict=False)


def instructions(request: ChatRequest) -> str:
    """The text that tells a model the request's tools and response format."""
    lines = []
    if tools := request.callable_tools:
        specs = (tool.function.model_dump_json(exclude_none=True) for tool in tools)
        lines.append(OFFER.format(tools="\n".join(specs)))
        if isinstance(request.tool_choice, Tool):
            lines.append(MUST_CALL.format(tool=request.tool_choice.function.name))
        elif request.tool_choice == "required":
            lines.append(MUST_CALL.format(tool="a tool"))
        if request.parallel_tool_calls is False:
            lines.append(ONE_CALL)
    if request.response_format and request.wants_json:
        lines.append(JSON_ONLY)
        if schema := (request.response_format.json_schema or {}).get("schema"):
            lines.append(JSON_SCHEMA.format(schema=_dump(schema)))
    return "\n".join(lines)


def write(call: Function) -> str:
    """Write a call as text, with its arguments unchanged even if they are not valid JSON."""
    return as_text(call.name, call.arguments or "{}")


@dataclass
class ParsedReply:
    """A model's reply, split into its prose and its tool calls."""

    prose: str = ""
    calls: list[Function] = field(default_factory=list)
    broken: bool = False
    """Whether a call is unfinished or malformed. A client would act on a repaired one."""


def read(reply: str, request: ChatRequest | None = None) -> ParsedReply:
    """Split a reply into prose and calls. `request` has the types for arguments given as XML."""
    parsed, prose, position = ParsedReply(), list[str](), 0
    while tag := _TAG.search(reply, position):
        if tag[0] == "</think>":  # Everything so far was reasoning, calls included.
            parsed, prose, position = ParsedReply(), [], tag.end()
            continue
        prose.append(reply[position : tag.start()])
        try:
            call, position = _read_call(reply, tag.end(), request)
            parsed.calls.append(call)
        except (ValueError, RecursionError):
            parsed.broken = True
            if (position := reply.find("</think>", tag.end())) < 0:
                return parsed
    parsed.prose = "".join([*prose, reply[position:]]).strip()
    return parsed


def _read_call(reply: str, position: int, request: ChatRequest | None) -> tuple[Function, int]:
    """Parse the call that starts at `position`, and return it with the position after it."""
    if reply.startswith("<function=", position):
        (call,), position = read_xml(reply, position)
        call["arguments"] = _typed(call["name"], call["arguments"], request)
    else:
        call, position = _JSON.raw_decode(reply, position)
    match call:
        case {"name": str(name), **rest} if isinstance(given := rest.get("arguments", {}), dict):
            _dump(call).encode()  # Raises on half of a surrogate pair, which no log can hold.
            close = _CLOSE.match(reply, position)
            assert close
            return Function(name=name, arguments=_dump(given)), close.end()
    raise ValueError("a tool call needs a name and an object of arguments")


def _typed(name: str, texts: dict[str, str], request: ChatRequest | None) -> dict[str, Any]:
    """Convert XML arguments to the types in the tool's schema, since XML writes 7 as "7"."""
    tools = request.callable_tools if request else ()
    schema = next((tool.function.parameters for tool in tools if tool.function.name == name), None)
    arguments: dict[str, Any] = dict(texts)
    for key, text in texts.items():
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            declared = (schema or {})["properties"][key]
            types = [option["type"] for option in declared.get("anyOf", [declared])]
            if '"string"' not in _dump(types):
                arguments[key] = json.loads(text)
    return arguments


def _dump(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False)
