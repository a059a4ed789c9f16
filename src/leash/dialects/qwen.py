"""The dialects of Qwen3-VL, Qwen3.5 and EvoCUA, which call the `computer_use` tool."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from leash.actions import Action
from leash.dialects import computer_use, tool_calls
from leash.dialects.frames import Grid
from leash.dialects.values import CLICKS, View
from leash.dialects.vision import VisionDialect, Window
from leash.prompt import Image, Message

_ACTIONS = {
    **dict.fromkeys(CLICKS, "at `coordinate`, holding any modifier keys named in `text`"),
    "mouse_move": "to `coordinate`",
    "left_click_drag": "from where the pointer is to `coordinate`",
    "scroll": "by `pixels` wheel clicks; positive is up",
    "hscroll": "by `pixels` wheel clicks; positive is right",
    "type": "`text` at the caret; a line break presses Enter",
    "key": "press `keys` together",
    "key_down": "hold `keys`",
    "key_up": "release `keys`",
    "wait": "for `time` seconds",
    "terminate": "end with a `status`, and an `answer` if the task asks a question",
}
_PARAMETERS = {
    "action": {
        "type": "string",
        "enum": list(_ACTIONS),
        "description": "\n".join(f"{action}: {use}" for action, use in _ACTIONS.items()),
    },
    "coordinate": {"type": "array", "description": "[x, y]"},
    "text": {"type": "string"},
    "keys": {"type": "array"},
    "pixels": {"type": "number"},
    "time": {"type": "number"},
    "status": {"type": "string", "enum": ["success", "failure"]},
    "answer": {"type": "string"},
}
_FUNCTION = {
    "name": tool_calls.TOOL,
    "description": "Work the mouse and keyboard. The screen is 1000x1000, from the top left.",
    "parameters": {"type": "object", "properties": _PARAMETERS, "required": ["action"]},
}
_TOOL = json.dumps({"type": "function", "function": _FUNCTION})
_EXAMPLE = {"action": "left_click", "coordinate": [24, 61]}
_INSTRUCTIONS = """\
You operate a computer to carry out the user's task. Each turn brings a new screenshot.

# Tools

<tools>
{tool}
</tools>

# Replies

Write "Action:" and one short sentence on what you will do, then one call, like this:

Action: Open the File menu.
{example}

Aim at the middle of a control. If a step changed nothing, try another way. Use terminate once \
the screen shows that the task is done, or with status failure if it cannot be done."""
_GRID = Grid(factor=32, min_pixels=65_536, max_pixels=13_107_200)


@dataclass(frozen=True, kw_only=True)
class Qwen(VisionDialect):
    """A dialect whose replies are one sentence followed by a tool call, in JSON or in XML."""

    xml: bool = False
    _reminder = f"Reply with one complete <tool_call> to {tool_calls.TOOL}."

    def _read(self, answer: str, view: View) -> Iterator[Action]:
        return (computer_use.read(arguments, view) for arguments in tool_calls.read(answer))

    def _write(self, summary: str, actions: Sequence[Action], view: View) -> str:
        calls = [call for action in actions for call in computer_use.write(action, view)]
        render = tool_calls.as_xml if self.xml else tool_calls.as_json
        return "\n".join([f"Action: {summary}", *map(render, calls or [{"action": "wait"}])])

    def _follow_up(self, parts: tuple[str | Image, ...]) -> Message:
        if self.xml:
            parts = ("<tool_response>\n", *parts, "\n</tool_response>")
        return Message("user", parts)


QWEN3_VL = Qwen(
    name="qwen3-vl",
    instructions=_INSTRUCTIONS.format(tool=_TOOL, example=tool_calls.as_json(_EXAMPLE)),
    frame=_GRID,
    images=Window(5, 3),
    turns=Window(5, 3),
)
EVOCUA = replace(QWEN3_VL, name="evocua")
QWEN3_5 = Qwen(
    name="qwen3.5",
    instructions=_INSTRUCTIONS.format(tool=_TOOL, example=tool_calls.as_xml(_EXAMPLE)),
    frame=_GRID,
    images=Window(20, 10),
    turns=Window(100, 50),
    max_tokens=4096,
    xml=True,
)
