"""Reads and writes the tool calls in a reply's text, as JSON or as Qwen3.5's XML.

Both are read whichever was asked for, since models of these families slip from one to the other.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from leash.dialects.values import literal

TOOL = "computer_use"

Arguments = dict[str, Any]

_TAGGED = re.compile(r"<tool_call>\s*(?:```\w*\s*)?|(?=<function=)")
_BARE = re.compile(r"""(?=\{\s*["'](?:name|action|arguments)["'])""")
_FUNCTION = re.compile(r"""<function=["']?([\w.-]+)["']?>""")
_PARAMETER = re.compile(r"""\s*<parameter(?:=| name=)["']?(\w+)["']?>(\r?\n)?""")
# A closing tag counts only where markup follows it, and models sometimes leave it out.
_VALUE_END = re.compile(
    r"</parameter>(?=\s*(?:<parameter[= ]|</function>|</tool_call>|\Z))"
    r"|(?<=\n)(?=<parameter=|</function>)"
)
_CALL_END = re.compile(r"\s*</(?:function|tool_call)>")
_NEXT_OBJECT = re.compile(r"[\s,]*(?=\{)")
_JSON = json.JSONDecoder(strict=False)


def read(answer: str) -> Iterator[Arguments]:
    """Each call's arguments, with its "action" among them. A broken call raises `ValueError`."""
    call_start = _TAGGED if _TAGGED.search(answer) else _BARE
    position = 0
    while start := call_start.search(answer, position):
        reader = read_xml if answer.startswith("<function=", start.end()) else _read_json
        calls, position = reader(answer, start.end())
        yield from map(_arguments, calls)


def as_text(name: str, arguments: str) -> str:
    """Write a call of any tool. `arguments` is JSON text, and is not checked."""
    call = f'{{"name": {json.dumps(name, ensure_ascii=False)}, "arguments": {arguments}}}'
    return f"<tool_call>\n{call}\n</tool_call>"


def as_json(arguments: Arguments) -> str:
    return as_text(TOOL, json.dumps(arguments, ensure_ascii=False))


def as_xml(arguments: Arguments) -> str:
    values = {
        name: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for name, value in arguments.items()
    }
    # The XML has no escapes, so a value that contains a closing tag must be written as JSON.
    if any(_VALUE_END.search(f"\n{value}") for value in values.values()):
        return as_json(arguments)
    body = "".join(f"<parameter={name}>\n{value}\n</parameter>\n" for name, value in values.items())
    return f"<tool_call>\n<function={TOOL}>\n{body}</function>\n</tool_call>"


def read_xml(answer: str, position: int) -> tuple[list[Any], int]:
    """Parse the XML call at `position`. Return it in a list, with the position after it."""
    if not (function := _FUNCTION.match(answer, position)):
        raise ValueError("a function tag is malformed")
    arguments, position = {}, function.end()
    while parameter := _PARAMETER.match(answer, position):
        if not (end := _VALUE_END.search(answer, parameter.end())):
            break
        # One line break at each end frames the value. All other white space belongs to it.
        value = answer[parameter.end() : end.start()]
        arguments[parameter[1]] = value.removesuffix(parameter[2] or "\n")
        position = end.end()
    if not (end := _CALL_END.match(answer, position)):
        raise ValueError("a tool call is unfinished")
    return [{"name": function[1], "arguments": arguments}], end.end()


def _read_json(answer: str, position: int) -> tuple[list[Any], int]:
    calls: list[Any] = []
    while True:
        value, position = _decode(answer, position)
        calls += value if isinstance(value, list) else [value]
        if not (another := _NEXT_OBJECT.match(answer, position)):
            return calls, position
        position = another.end()


def _decode(answer: str, position: int) -> tuple[Any, int]:
    with suppress(ValueError):
        return _JSON.raw_decode(answer, position)
    # Only a closing tag proves that the call was not cut short, which makes it safe to fix.
    end = answer.find("</tool_call>", position)
    if end < 0:
        raise ValueError("a tool call is unfinished")
    body = answer[position:end].strip().removesuffix("```")
    for attempt in (body, body + "}"):
        for decode in (_JSON.decode, literal):
            with suppress(ValueError, SyntaxError):
                return decode(attempt), end
    raise ValueError("a tool call is not valid JSON")


def _arguments(call: Any) -> Arguments:
    match call:
        case {"function": dict(inner)}:
            return _arguments(inner)
        case {"arguments": str(encoded)}:
            return _arguments({**call, "arguments": _JSON.decode(encoded)})
        case {"arguments": dict(arguments)} | {"parameters": dict(arguments)}:
            name = str(call.get("name", TOOL))
            if name.startswith("computer"):
                return arguments
            if arguments.get("action", name) == name:
                return {**arguments, "action": name}
            raise ValueError(f"there is no tool {name!r:.60}")
        case {"action": _}:
            return dict(call)
    raise ValueError("a tool call has no arguments")
