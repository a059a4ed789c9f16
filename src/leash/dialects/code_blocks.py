"""The dialects of Nemotron Omni and EvoCUA's S1 style, which reply with pyautogui code."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from leash.actions import Action
from leash.dialects import pyautogui_reader, pyautogui_writer
from leash.dialects.frames import Fractions, Resized
from leash.dialects.pyautogui_calls import AllowedCalls
from leash.dialects.values import View
from leash.dialects.vision import VisionDialect, Window

_INSTRUCTIONS = """\
You operate a computer to carry out the user's task. Each turn brings a new screenshot.

{reasoning} Then reply in this layout:

## Action:
One sentence on what you will do.
## Code:
```python
pyautogui.click({example})
```

{coordinates} The code may hold only pyautogui calls with literal arguments, or one of these:

- computer.wait(), to give a slow program time
- computer.terminate(status="success", answer="..."), once the screen shows that the task is \
done; the answer is optional
- computer.terminate(status="failure"), if the task cannot be done"""

# Nemotron's checkpoint sometimes writes a line break as a backslash and an n.
_HEADING = re.compile(r"(?:^|\\n)[ \t]*(?:#{1,4}|\*\*) ?Code\b[:*]*", re.MULTILINE | re.IGNORECASE)
_FENCES = re.compile(r"^[ \t]*```", re.MULTILINE), re.compile("```")
_LANGUAGE = re.compile(r"\A(?:python3?|py|code|json)\b", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class CodeBlocks(VisionDialect):
    """A dialect whose replies are Markdown headings followed by a block of pyautogui code."""

    _reminder = 'End with "## Code:" and one fenced block of pyautogui calls.'

    def _read(self, answer: str, view: View) -> Iterator[Action]:
        code = _code(answer)
        if not code.lstrip().startswith("{"):
            return pyautogui_reader.read(code, view)
        match json.loads(code):
            case {"name": str(name), "arguments": dict(keywords)}:
                return iter(AllowedCalls(view).to_actions(name, (), keywords))
            case {"name": str(name), "parameters": dict(keywords)}:
                return iter(AllowedCalls(view).to_actions(name, (), keywords))
            case {"name": "computer.wait"}:
                return iter(AllowedCalls(view).to_actions("computer.wait", (), {}))
        raise ValueError("the call lacks a name or arguments")

    def _write(self, summary: str, actions: Sequence[Action], view: View) -> str:
        lines = [line for action in actions for line in pyautogui_writer.write(action, view)]
        code = "\n".join(lines) or "computer.wait()"
        return f"## Action:\n{summary}\n## Code:\n```python\n{code}\n```"


def _code(answer: str) -> str:
    """The last fenced block after the Code heading. Either of the two may be missing."""
    heading = _HEADING.search(answer)
    section = answer[heading.end() :] if heading else answer
    # Fences that start a line come first, since text to type can hold backticks too.
    for fence in _FENCES:
        pieces = fence.split(section)
        if len(pieces) > 1 and len(pieces) % 2:
            return _LANGUAGE.sub("", pieces[-2])
    if len(pieces) > 1:
        raise ValueError("a code block is unfinished")
    if heading or section.lstrip().startswith(("pyautogui.", "computer.", "import ", "time.")):
        return section
    raise ValueError("it has no code")


NEMOTRON = CodeBlocks(
    name="nemotron",
    instructions=_INSTRUCTIONS.format(
        reasoning="Think about what the screen shows and what is left to do.",
        example="x=0.024, y=0.061",
        coordinates="Coordinates are fractions of the screen's width and height, from 0 to 1.",
    ),
    frame=Fractions(),
    images=Window(3, 2),
    turns=Window(3, 2),
    max_tokens=4096,
)
EVOCUA_S1 = CodeBlocks(
    name="evocua-s1",
    instructions=_INSTRUCTIONS.format(
        reasoning='Under "## Thought:", say whether the last step worked and plan the next.',
        example="x=46, y=66",
        coordinates="Coordinates are pixels of the screenshot.",
    ),
    frame=Resized(factor=28, min_pixels=3136, max_pixels=12_845_056),
    images=Window(4, 2),
    turns=Window(4, 2),
)
