"""Provider-neutral types for a conversation with a model that has a computer tool."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError

from leash.actions import Action, Hold
from leash.dialects.frames import clamp
from leash.observation import Size
from leash.prompt import Usage
from leash.strong.api_client import Json
from leash.strong.approval import SafetyCheck
from leash.strong.images import EncodedImage

UNREADABLE = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError)
"""What reading a call raises when its arguments are not as documented."""


@dataclass(frozen=True)
class Call:
    """One call of the computer tool, parsed into actions."""

    id: str
    actions: tuple[Action, ...] = ()
    problem: str | None = None
    """Why the rest of the call, after `actions`, cannot be read."""
    checks: tuple[SafetyCheck, ...] = ()


@dataclass(frozen=True)
class ModelTurn:
    """One reply of the model, with its text and its tool calls."""

    usage: Usage
    raw: tuple[Json, ...] = field(default=(), repr=False)
    """Exactly what the provider sent, since signed reasoning must go back untouched."""
    text: str = ""
    calls: tuple[Call, ...] = ()
    problem: str | None = None
    """Why nothing in the reply may run."""


@dataclass(frozen=True)
class ToolResult:
    """The result of a call as the model is told it: success, or an error."""

    call: Call
    error: str | None = None


@dataclass(frozen=True)
class Exchange:
    """One turn of the conversation: what the model was sent, and what it replied."""

    image: EncodedImage
    screen: Size
    handoff: str
    """The task and all earlier steps, which are sent if this exchange is or becomes the first."""
    results: tuple[ToolResult, ...] = ()
    """One result for each call in the previous reply."""
    note: str = ""
    same_screen: bool = False
    """Whether nothing has run since the previous exchange."""
    high_effort: bool = False
    reply: ModelTurn | None = None

    def position(self, x: float, y: float) -> dict[str, Any]:
        """An action's `x` and `y` for a point in the image, whose far edges count as inside."""
        (width, height), (image_width, image_height) = self.screen, self.image.size
        if not (0 <= x <= image_width and 0 <= y <= image_height):
            raise ValueError(f"({x}, {y}) is outside the {image_width}x{image_height} screenshot")
        x, y = clamp(round(x * width / image_width), round(y * height / image_height), self.screen)
        return {"x": x, "y": y}


def unreadable(error: Exception) -> str:
    """What the model is told about a call that raised one of `UNREADABLE`."""
    why = str(error)
    if isinstance(error, ValidationError):
        why = "; ".join(f"{problem['loc'][0]}: {problem['msg']}" for problem in error.errors())
    elif isinstance(error, KeyError):
        why = f"{error} is missing or unknown"
    return f"The action is not valid: {why:.200}."


def with_keys_held(keys: Sequence[str], actions: list[Action]) -> list[Action]:
    """Hold `keys` down around actions that have no `modifiers` field."""
    if not keys:
        return actions
    return [Hold(down=True, keys=tuple(keys)), *actions, Hold(down=False, keys=tuple(keys))]
