"""Everything an agent can do, as data. Coordinates are pixels of `Observation.screen`."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from leash._util import key_names
from leash.errors import BadAction

Button = Literal["left", "right", "middle", "back", "forward"]

CLICK_TOLERANCE_PX = 12
MAX_WHEEL_CLICKS = 1000
MAX_WAIT_S = 300
WHEEL_CLICK_PX = 100


class _Action(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Pointing(_Action):
    """Aimed at a point, at a named element, or with neither at wherever the pointer is."""

    x: int | None = None
    y: int | None = None
    element: str | None = None


class Click(Pointing):
    kind: Literal["click"] = "click"
    button: Button = "left"
    count: int = Field(default=1, ge=1, le=3)
    modifiers: tuple[str, ...] = ()


class Move(Pointing):
    kind: Literal["move"] = "move"


class Scroll(Pointing):
    """Turn the wheel. Amounts are wheel clicks, and negative ones go up and left."""

    kind: Literal["scroll"] = "scroll"
    down: int = Field(default=0, ge=-MAX_WHEEL_CLICKS, le=MAX_WHEEL_CLICKS)
    right: int = Field(default=0, ge=-MAX_WHEEL_CLICKS, le=MAX_WHEEL_CLICKS)
    modifiers: tuple[str, ...] = ()


class Drag(Pointing):
    kind: Literal["drag"] = "drag"
    to_x: int
    to_y: int


class Type(_Action):
    """Type at the caret, or replace the content of a named field. A line break presses Enter."""

    kind: Literal["type"] = "type"
    text: str
    element: str | None = None


class Select(_Action):
    kind: Literal["select"] = "select"
    element: str
    option: str


class Key(_Action):
    """Press a chord. Names are as the model wrote them; `leash.keys` knows the spellings."""

    kind: Literal["key"] = "key"
    keys: tuple[str, ...] = Field(min_length=1)
    repeat: int = Field(default=1, ge=1, le=100)
    hold_s: float = Field(default=0, ge=0, le=MAX_WAIT_S)


class Hold(_Action):
    """Put keys or a mouse button down, or let them up again."""

    kind: Literal["hold"] = "hold"
    down: bool
    keys: tuple[str, ...] = ()
    button: Button | None = None


class Wait(_Action):
    """Let time pass. With no seconds it only asks for a fresh look."""

    kind: Literal["wait"] = "wait"
    seconds: float = Field(default=1, ge=0, le=MAX_WAIT_S)


class Say(_Action):
    """A reply passed on untouched, to a client that reads its own action format."""

    kind: Literal["say"] = "say"
    text: str


class CallUser(_Action):
    kind: Literal["call_user"] = "call_user"
    question: str = ""


class Finish(_Action):
    """The agent's claim that the task is done or, without `success`, that it cannot be."""

    kind: Literal["finish"] = "finish"
    success: bool = True
    answer: str = ""


Action = Annotated[
    Click | Move | Scroll | Drag | Type | Select | Key | Hold | Wait | Say | CallUser | Finish,
    Field(discriminator="kind"),
]


def same_actions(first: Sequence[Action], second: Sequence[Action]) -> bool:
    """Whether two turns do the same thing, allowing for unsteady aim and other names of keys."""
    return len(first) == len(second) and all(map(_same, first, second))


def describe(action: Action) -> str:
    """One line for a person, or for a model that did not write the action."""
    fields = action.model_dump(exclude_defaults=True)
    return f"{action.kind}({', '.join(f'{name}={value!r}' for name, value in fields.items())})"


def _same(first: Action, second: Action) -> bool:
    if first.kind != second.kind:
        return False
    one, other = first.model_dump(), second.model_dump()
    for x, y in (("x", "y"), ("to_x", "to_y")):
        points = [(fields.pop(x, None), fields.pop(y, None)) for fields in (one, other)]
        if None in points[0] + points[1]:
            if points[0] != points[1]:
                return False
        elif math.dist(*points) > CLICK_TOLERANCE_PX:
            return False
    for fields in (one, other):
        for name in fields.keys() & {"keys", "modifiers"}:
            with suppress(BadAction):
                fields[name] = sorted(key_names.chord(fields[name]))
    return one == other
