"""The worker process behind an `X11Client`, which answers each JSON line with another."""

import json
import select
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import Any

from pydantic import TypeAdapter
from Xlib import X
from Xlib.display import Display
from Xlib.ext.xtest import fake_input

from leash._util.key_names import chord
from leash.actions import Action, Click, Drag, Hold, Key, Move, Pointing, Scroll, Type
from leash.envs.desktop.keyboard import Keyboard
from leash.envs.desktop.screen_capture import LONG_QUIET_S, QUIET_S, ScreenCapture
from leash.envs.desktop.window_manager import WindowManager
from leash.errors import BadAction

BUTTONS = {"left": 1, "middle": 2, "right": 3, "back": 8, "forward": 9}
WHEEL_UP, WHEEL_DOWN, WHEEL_LEFT, WHEEL_RIGHT = 4, 5, 6, 7
DRAG_STEPS, DRAG_STEP_S = 8, 0.015


class X11Worker:
    """The owner of the X connection, which carries out actions and takes screenshots."""

    def __init__(self, private: bool) -> None:
        self._display = Display()
        # Windows close whenever they like, and requests about them then fail.
        self._display.set_error_handler(lambda *_: None)
        self._windows = WindowManager(self._display, manage=private)
        self._keyboard = Keyboard(self._display, self._windows.wait_for_program)
        self._capture = ScreenCapture(self._windows)
        self._actions: TypeAdapter[Action] = TypeAdapter(Action)
        self._pressed: set[int] = set()
        self._quiet_s = 0.0
        """How long the screen must be still before the last action counts as having had its
        effect."""

    def answer(self, request: str, argument: Any) -> dict[str, Any]:
        """Handle one request: "windows", "settle", "observe" or "act"."""
        if request == "windows":
            return {"count": self._windows.arrange()}
        if request == "settle":
            self._capture.settle(LONG_QUIET_S)
            return {}
        if request == "observe":
            self._capture.settle(self._quiet_s or QUIET_S)
            self._quiet_s = 0
            return self._capture.view()
        # Within one turn, typing may follow the shortcut that opens its dialog.
        if self._quiet_s:
            self._capture.settle(self._quiet_s)
        action = self._actions.validate_python(argument)
        try:
            self._quiet_s = _quiet_after(action)
            self._act(action)
        except BadAction as refusal:
            return {"refusal": str(refusal)}
        finally:
            self._display.sync()
        return {}

    def close(self) -> None:
        """Leave the display as it was found, which matters when it is the user's own."""
        for button in list(self._pressed):
            self._button(button, down=False)
        self._keyboard.restore()
        self._display.sync()

    def _act(self, action: Action) -> None:
        modifiers = chord(getattr(action, "modifiers", ()))
        if isinstance(action, Pointing) and action.x is not None and action.y is not None:
            self._move(action.x, action.y)
        match action:
            case Click():
                self._windows.focus_under_pointer()
                with self._holding(modifiers):
                    self._click(BUTTONS[action.button], action.count)
            case Scroll():
                with self._holding(modifiers):
                    self._click(WHEEL_DOWN if action.down > 0 else WHEEL_UP, abs(action.down))
                    self._click(WHEEL_RIGHT if action.right > 0 else WHEEL_LEFT, abs(action.right))
            case Drag():
                self._drag(action.to_x, action.to_y)
            case Type():
                self._type(action.text)
            case Key():
                for _ in range(action.repeat):
                    with self._holding(chord(action.keys)):
                        self._pause(action.hold_s / action.repeat)
            case Hold():
                keys = chord(action.keys)
                for key in keys if action.down else reversed(keys):
                    self._keyboard.set(key, action.down)
                if action.button:
                    self._button(BUTTONS[action.button], action.down)

    @contextmanager
    def _holding(self, keys: Sequence[str]) -> Iterator[None]:
        new = [key for key in keys if key not in self._keyboard.held]
        try:
            for key in new:
                self._keyboard.set(key, down=True)
            yield
        finally:
            for key in reversed(new):
                self._keyboard.set(key, down=False)

    def _type(self, text: str) -> None:
        body = text.rstrip("\r\n")
        self._keyboard.type(body)
        if body != text:
            # A dialog ignores Enter until it has checked what was typed.
            self._capture.settle()
            self._keyboard.type(text[len(body) :])

    def _drag(self, x: int, y: int) -> None:
        start = self._display.screen().root.query_pointer()
        self._windows.focus_under_pointer()
        self._button(BUTTONS["left"], down=True)
        # Toolkits tell a drag from a click by seeing the pointer travel.
        for step in range(1, DRAG_STEPS + 1):
            self._pause(DRAG_STEP_S)
            self._move(
                start.root_x + (x - start.root_x) * step // DRAG_STEPS,
                start.root_y + (y - start.root_y) * step // DRAG_STEPS,
            )
        self._windows.wait_for_program()
        self._button(BUTTONS["left"], down=False)

    def _move(self, x: int, y: int) -> None:
        fake_input(self._display, X.MotionNotify, x=x, y=y)

    def _click(self, button: int, count: int) -> None:
        for _ in range(count):
            self._button(button, down=True)
            self._button(button, down=False)

    def _button(self, button: int, down: bool) -> None:
        fake_input(self._display, X.ButtonPress if down else X.ButtonRelease, button)
        (self._pressed.add if down else self._pressed.discard)(button)

    def _pause(self, seconds: float) -> None:
        """Sleep, but wake early if leash exits, so that no key stays down."""
        self._display.sync()
        select.select([sys.stdin], [], [], seconds)


def _quiet_after(action: Action) -> float:
    match action:
        case Move() | Hold():
            return 0
        case Type() if action.text.endswith(("\r", "\n")):
            return LONG_QUIET_S
        case Key() if "Enter" in chord(action.keys):
            return LONG_QUIET_S
    return QUIET_S


def main() -> None:
    replies = sys.stdout
    # python-xlib prints its warnings.
    with redirect_stdout(sys.stderr):
        worker = X11Worker(private=sys.argv[1] == "private")
        try:
            for line in sys.stdin:
                print(json.dumps(worker.answer(*json.loads(line))), file=replies, flush=True)
        finally:
            worker.close()


if __name__ == "__main__":
    main()
