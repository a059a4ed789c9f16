"""A conversation with a model that has a computer tool, in no provider's format."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from pydantic import ValidationError

from leash.actions import Action, Hold
from leash.observation import Size
from leash.prompt import Usage
from leash.strong.approval import SafetyCheck
from leash.strong.images import EncodedImage

UNREADABLE = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError)
"""What reading a call raises when its arguments are not as documented."""


@dataclass(frozen=True)
class Call:
    id: str
    actions: tuple[Action, ...] = ()
    problem: str | None = None
    """Why the rest of the call, after `actions`, cannot be read."""
    checks: tuple[SafetyCheck, ...] = ()


@dataclass(frozen=True)
class ModelTurn:
    usage: Usage
    wire: tuple[dict[str, Any], ...] = field(default=(), repr=False)
    """Exactly what the provider sent, since signed reasoning must go back untouched."""
    text: str = ""
    calls: tuple[Call, ...] = ()
    problem: str | None = None
    """Why nothing in the reply may run."""


@dataclass(frozen=True)
class ToolResult:
    call: Call
    error: str | None = None


@dataclass(frozen=True)
class Exchange:
    """What the model was told at one turn, and what it replied."""

    picture: EncodedImage
    screen: Size
    opening: str
    """All that the model needs if this exchange is, or becomes, the first."""
    answers: tuple[ToolResult, ...] = ()
    """One for each call of the reply before."""
    note: str = ""
    same_screen: bool = False
    """Nothing has run since the exchange before."""
    high_effort: bool = False
    reply: ModelTurn | None = None

    def point(self, x: float, y: float) -> tuple[int, int]:
        """From the picture's pixels to the screen's. Its far edge counts as still on it."""
        (width, height), (seen_width, seen_height) = self.screen, self.picture.size
        if not (0 <= x <= seen_width and 0 <= y <= seen_height):
            raise ValueError(f"({x}, {y}) is outside the {seen_width}x{seen_height} screenshot")
        return (
            min(round(x * width / seen_width), width - 1),
            min(round(y * height / seen_height), height - 1),
        )


class ComputerApi(Protocol):
    async def act(self, history: Sequence[Exchange], session: str) -> ModelTurn:
        """The reply to the last exchange. The first one has no answers."""

    def allowed_size(self, size: Size) -> Size: ...

    def image_tokens(self, size: Size) -> int: ...

    def pictures_in(self, exchange: Exchange) -> int:
        """How often, at most, the exchange's picture is sent."""

    def ceiling(self, input_tokens: int, output_tokens: int) -> Usage: ...


def unreadable(error: Exception) -> str:
    """What the model is told about a call that raised one of `UNREADABLE`."""
    why = str(error)
    if isinstance(error, ValidationError):
        why = "; ".join(f"{problem['loc'][0]}: {problem['msg']}" for problem in error.errors())
    elif isinstance(error, KeyError):
        why = f"{error} is missing or unknown"
    return f"The action is not valid: {why:.200}."


def holding(keys: Sequence[str], actions: list[Action]) -> list[Action]:
    """For the actions that have no modifiers of their own."""
    if not keys:
        return actions
    return [Hold(down=True, keys=tuple(keys)), *actions, Hold(down=False, keys=tuple(keys))]
