"""The loop over a turn's actions, and the checks on them, that all environments share."""

from collections.abc import Awaitable, Callable, Sequence

from leash.actions import Action, CallUser, Drag, Finish, Hold, Key, Pointing, Say, Type
from leash.errors import BadAction
from leash.observation import Size

MAX_TYPED_CHARS = 20_000
KEY_PRESS_S = 0.05


async def run_actions(
    actions: Sequence[Action], screen: Size, act: Callable[[Action], Awaitable[bool | None]]
) -> tuple[int, str | None]:
    """Run the actions in order, and return how many ran and why the next one was refused.

    `act` carries out one action, and returns True if that ended the episode.
    """
    for executed, action in enumerate(actions):
        try:
            _refuse_impossible(action, screen)
            if await act(action) or isinstance(action, Finish):
                return executed + 1, None
        except BadAction as refusal:
            return executed, str(refusal)
    return len(actions), None


def extra_time_s(action: Action) -> float:
    """A generous time for an action's key presses, so that a long action is no timeout."""
    if isinstance(action, Key):
        return action.hold_s + KEY_PRESS_S * action.repeat
    return KEY_PRESS_S * len(action.text) if isinstance(action, Type) else 0


def _refuse_impossible(action: Action, screen: Size) -> None:
    if isinstance(action, Say | CallUser):
        raise BadAction("Nobody is here to read that. Act on the screen, or finish.")
    if isinstance(action, Hold) and not (action.keys or action.button):
        raise BadAction("Name the keys or the mouse button to hold.")
    if isinstance(action, Type):
        _refuse_untypable(action.text)
    if isinstance(action, Pointing) and (action.x, action.y) != (None, None):
        _refuse_off_screen(action.x, action.y, screen)
    if isinstance(action, Drag):
        _refuse_off_screen(action.to_x, action.to_y, screen)


def _refuse_untypable(text: str) -> None:
    if len(text) > MAX_TYPED_CHARS:
        raise BadAction(f"Type at most {MAX_TYPED_CHARS:,} characters at a time.")
    for char in text:
        if (char < " " and char not in "\t\n\r") or "\ud800" <= char <= "\udfff":
            raise BadAction(f"The character {char!a} cannot be typed.")


def _refuse_off_screen(x: int | None, y: int | None, screen: Size) -> None:
    if x is None or y is None:
        raise BadAction("A point needs both x and y.")
    if not (0 <= x < screen[0] and 0 <= y < screen[1]):
        raise BadAction(f"({x}, {y}) is off the screen, which is {screen[0]}x{screen[1]}.")
