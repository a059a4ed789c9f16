"""Canonical names for keyboard keys, whichever way a model spells them.

A canonical name is a single printable character or one of the web's `KeyboardEvent.key` values,
with "Space" for the space bar. Each environment maps them to its own names.
"""

import re
from collections.abc import Iterable

from leash.errors import BadAction

MODIFIERS = ("Control", "Alt", "Shift", "Meta")

# From pyautogui, X11 keysyms, browsers and keyboard caps. Case and separators do not count.
_SPELLINGS = {
    "Control": "ctrl ctl strg controlormeta cmdorctrl ⌃",
    "Alt": "option opt ⌥",
    "Shift": "⇧",
    "Meta": "cmd command super win windows os gui logo ⌘",
    "AltGraph": "altgr isolevel3shift",
    "Enter": "return ret cr newline linefeed ↵ ⏎",
    "Tab": "⇥",
    "Space": "spacebar spc",
    "Backspace": "bksp bs ⌫",
    "Delete": "del forwarddelete ⌦",
    "Escape": "esc ⎋",
    "Insert": "ins",
    "Home": "",
    "End": "",
    "PageUp": "pgup prior",
    "PageDown": "pgdn pgdown pagedn next",
    "ArrowUp": "up uparrow ↑",
    "ArrowDown": "down downarrow ↓",
    "ArrowLeft": "left leftarrow ←",
    "ArrowRight": "right rightarrow →",
    "CapsLock": "caps capital",
    "NumLock": "",
    "ScrollLock": "",
    "PrintScreen": "print prtsc prtscr prtscn prntscrn",
    "Pause": "break",
    "ContextMenu": "menu apps application",
    "BrowserBack": "xf86back",
    "BrowserForward": "xf86forward",
    "BrowserRefresh": "xf86refresh xf86reload",
    "AudioVolumeUp": "volumeup xf86audioraisevolume",
    "AudioVolumeDown": "volumedown xf86audiolowervolume",
    "AudioVolumeMute": "volumemute mute xf86audiomute",
    "MediaPlayPause": "playpause xf86audioplay",
    "MediaTrackNext": "nexttrack xf86audionext",
    "MediaTrackPrevious": "prevtrack xf86audioprev",
    **{f"F{number}": "" for number in range(1, 25)},
    "+": "plus add",
    "-": "minus dash hyphen subtract",
    "*": "asterisk star multiply",
    "/": "slash forwardslash divide",
    "\\": "backslash",
    "=": "equal equals",
    ".": "period dot fullstop decimal",
    ",": "comma",
    ";": "semicolon",
    ":": "colon",
    "'": "apostrophe quote singlequote",
    '"': "quotedbl doublequote",
    "`": "grave backquote backtick",
    "~": "tilde asciitilde",
    "!": "exclam exclamation",
    "?": "question questionmark",
    "@": "at",
    "#": "hash numbersign",
    "$": "dollar",
    "%": "percent",
    "^": "caret asciicircum",
    "&": "ampersand",
    "_": "underscore",
    "|": "bar pipe",
    "<": "less lessthan",
    ">": "greater greaterthan",
    "(": "parenleft leftparen",
    ")": "parenright rightparen",
    "[": "bracketleft leftbracket",
    "]": "bracketright rightbracket",
    "{": "braceleft leftbrace",
    "}": "braceright rightbrace",
}


_NAMES = {
    spelling: name
    for name, others in _SPELLINGS.items()
    for spelling in (name.lower(), *others.split())
} | {" ": "Space", "\n": "Enter", "\r": "Enter", "\t": "Tab", "\\n": "Enter", "\\t": "Tab"}
# "ctrl_r" and "right ctrl" are one key, but "ctrl r" and "alt-left" are two.
_SIDED = re.compile(r"(?:left|right|l|r)[\s_-]?([a-z]+)|([a-z]+?)_?(?:left|right|l|r)")
_FIRST_WORD = re.compile("page|pg|arrow|up|down|left|right|caps|num|print|back", re.IGNORECASE)
_PREFIX = re.compile(r"^(?:keys?|digit|numpad|num|kp|vk|xk)|key$")
_SEPARATOR = re.compile(r"(?<=[^\s+])\s*\+\s*(?=\S)|(?<=\w\w)-(?=\S)|(?<=\S)\s+(?=\S)")


def canonical(key: str) -> str:
    """The canonical name of one key. A single character keeps its case."""
    if name := _find(key):
        return name
    raise BadAction(
        f"There is no key {key!r:.40}. Use one character, or a name such as Enter, Tab or PageUp."
    )


def chord(keys: Iterable[str]) -> tuple[str, ...]:
    """The canonical keys to hold together, from ("CTRL", "S"), ("ctrl+s",) and the like.

    Letters in a chord are made lower case, since a model that writes "ctrl+S" does not mean Shift.
    """
    names = [canonical(part) for key in keys for part in split(key)]
    if len(names) > 1:
        return tuple(name.lower() if len(name) == 1 and name.isascii() else name for name in names)
    return tuple(names)


def split(text: str) -> tuple[str, ...]:
    """The keys of "ctrl+shift+t", "ctrl-c" or "alt page down", still spelt as they were."""
    if _find(text):
        return (text,)
    keys: list[str] = []
    for part in _SEPARATOR.split(text.strip()):
        if keys and len(part) > 1 and _FIRST_WORD.fullmatch(keys[-1]) and _find(keys[-1] + part):
            keys[-1] += part
        else:
            keys.append(part)
    return tuple(keys)


def _find(key: str) -> str | None:
    key = key.strip() or key
    if len(key) == 1 and key.isalnum():
        return key
    word = re.sub(r"(?<=[a-z])[\s_.-](?=[a-z\d])", "", key.lower())
    bare = _PREFIX.sub("", word)
    if name := _NAMES.get(key) or _NAMES.get(word) or _NAMES.get(bare):
        return name
    sided = _SIDED.fullmatch(key.lower())
    if sided and (name := _NAMES.get(sided[1] or sided[2])) in MODIFIERS:
        return name
    if len(key) == 1 and key.isprintable():
        return key
    return bare if bare != word and len(bare) == 1 and bare.isalnum() else None
