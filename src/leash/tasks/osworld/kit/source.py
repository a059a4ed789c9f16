"""The translation of leash's actions into the Python source that OSWorld runs in its machine.

All of the code is written here. A model contributes only numbers, known key names and escaped
literals.
"""

import re
from collections.abc import Iterable, Iterator

from .client import Json

LONGEST_SLEEP_S = 60
"""OSWorld gives up on a command after 90 seconds."""
TYPED_AT_ONCE = 300

_KEYS = {
    "Control": "ctrl",
    "Meta": "win",
    "AltGraph": "altright",
    "Escape": "esc",
    "ContextMenu": "apps",
    **{f"Arrow{way}": way.lower() for way in ("Up", "Down", "Left", "Right")},
    **{f"F{number}": f"f{number}" for number in range(1, 25)},
    **{name: name.lower() for name in ("Alt", "Shift", "Enter", "Tab", "Space", "Backspace")},
    **{name: name.lower() for name in ("Delete", "Insert", "Home", "End", "PageUp", "PageDown")},
    **{name: name.lower() for name in ("CapsLock", "NumLock", "ScrollLock", "PrintScreen")},
    "Pause": "pause",
}
_HISTORY_KEYS = {"back": "ArrowLeft", "forward": "ArrowRight"}

# pyautogui drops what the keyboard has no key for, and the clipboard belongs to the task. So spare
# key codes are bound to those characters for a moment, through the Xlib that pyautogui stands on.
# A program reads a binding only when it gets round to the key, so a ping waits for that first.
_UNICODE = """\
import Xlib.display, Xlib.error, Xlib.ext.xtest, Xlib.protocol.event
give_up_at = time.monotonic() + 45
def answers_ping(x):
    protocols, ping = map(x.intern_atom, ("WM_PROTOCOLS", "_NET_WM_PING"))
    root, window = x.screen().root, x.get_input_focus().focus
    if isinstance(window, int):
        window = root.query_pointer().child
    while window and ping not in (window.get_wm_protocols() or ()):
        window = window.query_tree().parent
    if not window:
        return False
    root.change_attributes(event_mask=Xlib.X.SubstructureNotifyMask)
    mark = int(time.monotonic() * 1000) % 2**31
    window.send_event(Xlib.protocol.event.ClientMessage(
        window=window, client_type=protocols, data=(32, [ping, mark, window.id, 0, 0])))
    x.flush()
    while time.monotonic() < give_up_at:
        if not x.pending_events():
            time.sleep(0.01)
        elif (event := x.next_event()).type == Xlib.X.ClientMessage and event.data[1][1] == mark:
            return True
def type_unicode(text):
    x = Xlib.display.Display()
    low, high = x.display.info.min_keycode, x.display.info.max_keycode
    spare = [low + i for i, bound in enumerate(x.get_keyboard_mapping(low, high - low + 1))
             if not any(bound)]
    for start in range(0, len(text), len(spare)):
        keys = list(zip(spare, map(ord, text[start:start + len(spare)])))
        for code, point in keys:
            x.change_keyboard_mapping(code, [[point if point < 256 else 0x1000000 + point] * 2])
        x.sync(); time.sleep(0.05)
        for code, _ in keys:
            Xlib.ext.xtest.fake_input(x, Xlib.X.KeyPress, code)
            Xlib.ext.xtest.fake_input(x, Xlib.X.KeyRelease, code)
        try:
            answered = answers_ping(x)
        except Xlib.error.XError:
            answered = False
        time.sleep(0.05 if answered else 0.25)
        for code, _ in keys:
            x.change_keyboard_mapping(code, [[0, 0]])
    x.sync(); x.close()"""


class Unsupported(Exception):
    """OSWorld cannot carry this action out. The model is told why."""


def commands(action: Json) -> list[str]:
    """The strings to give `DesktopEnv.step`, one after another."""
    match action:
        case {"kind": "finish"}:
            return ["DONE" if action["success"] else "FAIL"]
        case {"element": str(), "x": None} | {"kind": "type" | "select", "element": str()}:
            raise Unsupported("This screen has no named elements. Aim at a point.")
        case {"kind": "type"}:
            text = action["text"].replace("\r\n", "\n")
            pieces = (text[i : i + TYPED_AT_ONCE] for i in range(0, len(text), TYPED_AT_ONCE))
            return ["\n".join(lines) for piece in pieces if (lines := list(_typing(piece)))]
    return ["\n".join(lines)] if (lines := list(_lines(action))) else []


def literal(text: str) -> str:
    """A string literal that escapes more than `repr` does.

    OSWorld rewrites commands with regular expressions. Text that looks like a pyautogui call would
    match them, and could be cut out of its quotes.
    """
    escaped = re.sub(r"[^\w ,.:/@+=-]", _escape, text, flags=re.ASCII)
    return f"'{escaped}'"


def _escape(match: re.Match[str]) -> str:
    point = ord(match[0])
    return f"\\x{point:02x}" if point < 256 else f"\\U{point:08x}"


def _lines(action: Json) -> Iterator[str]:
    if action.get("x") is not None and action.get("y") is not None:
        yield _call("moveTo", int(action["x"]), int(action["y"]))
    modifiers = _names(action.get("modifiers", ()))
    yield from (_call("keyDown", key) for key in modifiers)
    match action:
        case {"kind": "click", "button": "back" | "forward" as way}:
            yield _call("hotkey", *_names(["Alt", _HISTORY_KEYS[way]]))
        case {"kind": "click"}:
            yield _call("click", clicks=int(action["count"]), button=action["button"])
        case {"kind": "scroll"}:
            if action["down"]:
                yield _call("scroll", -int(action["down"]))  # In pyautogui, positive is up.
            if action["right"]:
                yield _call("hscroll", int(action["right"]))
        case {"kind": "drag"}:
            yield _call("dragTo", int(action["to_x"]), int(action["to_y"]), duration=0.5)
        case {"kind": "key"}:
            yield from _pressing(action["keys"], int(action["repeat"]), float(action["hold_s"]))
        case {"kind": "hold", "button": None | "left" | "middle" | "right" as button}:
            way = "Down" if action["down"] else "Up"
            yield from (_call(f"key{way}", key) for key in _names(action["keys"]))
            if button:
                yield _call(f"mouse{way}", button=button)
        case {"kind": "wait"}:
            yield _sleep(action["seconds"])
        case {"kind": kind} if kind != "move":
            raise Unsupported(f"OSWorld cannot do this {kind} action.")
    yield from (_call("keyUp", key) for key in reversed(modifiers))


def _pressing(keys: list[str], repeat: int, hold_s: float) -> Iterator[str]:
    if len(keys) == 1 and len(keys[0]) == 1 and not keys[0].isascii():
        yield from _typing(keys[0] * repeat)
    elif hold_s:
        yield from (_call("keyDown", key) for key in _names(keys))
        yield _sleep(hold_s)
        yield from (_call("keyUp", key) for key in reversed(_names(keys)))
    else:
        yield from [_call("hotkey", *_names(keys))] * repeat


def _typing(text: str) -> Iterator[str]:
    if not text.isascii():
        yield _UNICODE
    for plain, less_than, other in re.findall(r"([\n\t -;=-~]+)|(<)|([^\0-\x9f]+)", text):
        if plain:
            yield _call("write", plain, interval=0.005)
        elif less_than:
            yield _call("hotkey", *_names("<"))
        else:
            yield f"type_unicode({literal(other)})"


def _names(keys: Iterable[str]) -> list[str]:
    names = []
    for key in keys:
        if key == "<":  # Asked for by name, pyautogui types ">".
            names += ["shift", ","]
        elif key in _KEYS or re.fullmatch("[!-~]", key):
            names.append(_KEYS.get(key, key))
        else:
            raise Unsupported(f"This keyboard has no key {key!r:.40}.")
    return names


def _sleep(seconds: float) -> str:
    return f"time.sleep({min(float(seconds), LONGEST_SLEEP_S)})"


def _call(name: str, *arguments: str | float, **keywords: str | float) -> str:
    def spelt(value: str | float) -> str:
        return literal(value) if isinstance(value, str) else repr(value)

    given = [*map(spelt, arguments), *(f"{key}={spelt(value)}" for key, value in keywords.items())]
    return f"pyautogui.{name}({', '.join(given)})"
