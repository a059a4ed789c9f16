"""The arguments of an action, in the many shapes that models write them.

Everything here raises `ValueError`, which `VisionDialect.parse` turns into an unreadable reply.
"""

import ast
import re
import warnings
from dataclasses import dataclass
from typing import Any

from leash._util import key_names
from leash._util.text import paired
from leash.actions import (
    MAX_WAIT_S,
    MAX_WHEEL_CLICKS,
    Button,
    Click,
    Finish,
    Pointing,
    Scroll,
    Wait,
)
from leash.dialects.frames import Frame, Point
from leash.errors import BadAction
from leash.observation import Size

MAX_ACTIONS = 500
DEFAULT_WHEEL_CLICKS = 5

CLICKS = {
    "left_click": Click(),
    "right_click": Click(button="right"),
    "middle_click": Click(button="middle"),
    "double_click": Click(count=2),
    "triple_click": Click(count=3),
}

_NUMBER = re.compile(r"(?<![A-Za-z\d.])-?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?")
_BUTTONS: dict[str, Button] = {
    "left": "left",
    "primary": "left",
    "right": "right",
    "secondary": "right",
    "middle": "middle",
    "wheel": "middle",
    "back": "back",
    "forward": "forward",
}
_DIRECTIONS = {"down": (1, 0), "up": (-1, 0), "right": (0, 1), "left": (0, -1)}
_SUCCEEDED = {"success", "succeeded", "successful", "done", "complete", "completed", "true"}
_FAILED = {"failure", "fail", "failed", "infeasible", "impossible", "error", "false"}


@dataclass(frozen=True)
class View:
    """A frame on one screen."""

    frame: Frame
    screen: Size

    def read(self, written: Any) -> Point:
        """The pixel meant by [x, y], "(x, y)", "<point>x y</point>" or a box's two corners."""
        if isinstance(written, dict):
            written = [written.get("x"), written.get("y")]
        match [float(n) for n in _NUMBER.findall(str(written))]:
            case [x, y]:
                return self.frame.to_screen(x, y, self.screen)
            case [left, top, right, bottom]:
                return self.frame.to_screen((left + right) / 2, (top + bottom) / 2, self.screen)
        raise ValueError(f"{written!r:.60} is not a point")

    def aim(self, written: Any) -> dict[str, Any]:
        """The fields of a `Pointing` action; with no point it stays where the pointer is."""
        return {} if written is None else dict(zip("xy", self.read(written), strict=True))

    def write(self, x: int, y: int) -> tuple[float, float]:
        return self.frame.to_model(x, y, self.screen)

    def target(self, action: Pointing) -> tuple[float, float] | None:
        return None if action.x is None or action.y is None else self.write(action.x, action.y)


def python(source: str) -> ast.Module:
    """The syntax tree, which is only ever looked at."""
    # Models write "C:\data", and Python warns of the unknown escape.
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(source)


def literal(source: str) -> Any:
    match python(source.strip()).body:
        case [ast.Expr(value)]:
            return ast.literal_eval(value)
    raise ValueError(f"{source!r:.60} is not a value")


def number(written: Any) -> float:
    match _NUMBER.findall(str(written)):
        case [only]:
            return float(only)
    raise ValueError(f"{written!r:.60} is not a number")


def plain(amount: float) -> float:
    """A number as a model would write it: 2 rather than 2.0."""
    return int(amount) if amount == int(amount) else amount


def text(written: Any) -> str:
    if type(written) not in (str, int, float):
        raise ValueError(f"expected text, got {written!r:.60}")
    return paired(str(written))


def chord(written: Any) -> tuple[str, ...]:
    """The keys of ["ctrl", "s"], "ctrl+s" or a list written inside a string."""
    if isinstance(written, list | tuple):
        return tuple(key for item in written for key in chord(item))
    name = text(written)
    if listed := re.fullmatch(r"\s*(?:keys=)?\[(.+)\]\s*", name, re.DOTALL):
        try:
            return chord(literal(f"[{listed[1]}]"))
        except (SyntaxError, ValueError):
            name = listed[1]
    return tuple(
        key for part in re.split(r"(?<=\w\w), ?(?=.)", name) for key in key_names.split(part)
    )


def modifiers(written: Any) -> tuple[str, ...]:
    """The keys held during a click. Models also put the target's label here, which is no key."""
    names = chord(written) if written else ()
    try:
        return names if set(key_names.chord(names)) <= set(key_names.MODIFIERS) else ()
    except BadAction:
        return ()


def button(written: Any) -> Button:
    if found := _BUTTONS.get(text(written).strip().lower()):
        return found
    raise ValueError(f"there is no mouse button {written!r:.60}")


def click_name(click: Click) -> str:
    """The nearest of `CLICKS`."""
    if click.button in ("right", "middle"):
        return f"{click.button}_click"
    return ("left_click", "double_click", "triple_click")[click.count - 1]


def scroll(direction: Any, amount: Any, **fields: Any) -> Scroll:
    """A negative amount goes against the direction, and no fraction of a click is lost."""
    if (signs := _DIRECTIONS.get(text(direction).strip().lower())) is None:
        raise ValueError(f"{direction!r:.60} is not up, down, left or right")
    wanted = min(max(number(amount), -MAX_WHEEL_CLICKS), MAX_WHEEL_CLICKS)
    clicks = round(wanted) or (wanted > 0) - (wanted < 0)
    return Scroll(down=signs[0] * clicks, right=signs[1] * clicks, **fields)


def wait(seconds: Any) -> Wait:
    return Wait(seconds=min(number(seconds), MAX_WAIT_S))


def finish(status: Any, answer: Any) -> Finish:
    word = str(status).strip(" \n\"'.").lower()
    if word not in _SUCCEEDED | _FAILED:
        raise ValueError(f"the status {status!r:.60} is neither success nor failure")
    return Finish(success=word in _SUCCEEDED, answer="" if answer is None else paired(str(answer)))
