"""Key presses and typing on X11, in any script and with any keyboard layout.

A character that the layout lacks is mapped onto an unused key. A program reads the mapping only
when it handles the event, so that key is not mapped again until the program has caught up.
"""

from collections.abc import Callable

from Xlib import XK, X
from Xlib.display import Display
from Xlib.ext.xtest import fake_input

from leash.errors import BadAction

XK.load_keysym_group("xf86")
XK.load_keysym_group("xkb")

# Keys that are not listed here have the same name in X11.
X_NAMES = {
    "Control": "Control_L",
    "Alt": "Alt_L",
    "Shift": "Shift_L",
    "Meta": "Super_L",
    "AltGraph": "ISO_Level3_Shift",
    "Enter": "Return",
    "Space": "space",
    "Backspace": "BackSpace",
    "PageUp": "Prior",
    "PageDown": "Next",
    "ArrowUp": "Up",
    "ArrowDown": "Down",
    "ArrowLeft": "Left",
    "ArrowRight": "Right",
    "CapsLock": "Caps_Lock",
    "NumLock": "Num_Lock",
    "ScrollLock": "Scroll_Lock",
    "PrintScreen": "Print",
    "ContextMenu": "Menu",
    "BrowserBack": "XF86_Back",
    "BrowserForward": "XF86_Forward",
    "BrowserRefresh": "XF86_Reload",
    "AudioVolumeUp": "XF86_AudioRaiseVolume",
    "AudioVolumeDown": "XF86_AudioLowerVolume",
    "AudioVolumeMute": "XF86_AudioMute",
    "MediaPlayPause": "XF86_AudioPlay",
    "MediaTrackNext": "XF86_AudioNext",
    "MediaTrackPrevious": "XF86_AudioPrev",
}
_CONTROLS = {"\n": "Enter", "\r": "Enter", "\t": "Tab"}
UNICODE_KEYSYMS = 0x01000000
KEYS_BETWEEN_PAUSES = 100


def keysym(key: str) -> int:
    """The X11 keysym for a canonical key name or a single character."""
    if len(key) == 1:
        return ord(key) if ord(key) < 0x100 else UNICODE_KEYSYMS + ord(key)
    if symbol := XK.string_to_keysym(X_NAMES.get(key, key)):
        return symbol
    raise BadAction(f"X11 has no key {key!r}.")


class Keyboard:
    """A virtual keyboard that sends events through the XTEST extension."""

    def __init__(self, display: Display, wait_for_program: Callable[[], None]) -> None:
        self._display = display
        self._wait_for_program = wait_for_program
        self.held: dict[str, list[int]] = {}
        """The key codes that are down for each key."""
        first, last = display.display.info.min_keycode, display.display.info.max_keycode
        layout = dict(enumerate(display.get_keyboard_mapping(first, last - first + 1), first))
        self._shift = display.keysym_to_keycode(keysym("Shift"))
        self._codes: dict[int, list[int]] = {}
        for level, prefix in enumerate(([], [self._shift])):
            for code, symbols in layout.items():
                self._codes.setdefault(symbols[level], [*prefix, code])
        # The lowest code is one that Chromium and some toolkits ignore.
        self._spare = [code for code, symbols in layout.items() if not any(symbols)][1:]
        self._remapped: dict[int, int] = {}

    def type(self, text: str) -> None:
        locked = self._display.screen().root.query_pointer().mask & X.LockMask
        keys = [_CONTROLS.get(char, char) for char in text.replace("\r\n", "\n")]
        for count, key in enumerate(["CapsLock", *keys, "CapsLock"] if locked else keys, 1):
            self.set(key, down=True)
            self.set(key, down=False)
            if key == "Enter" or count % KEYS_BETWEEN_PAUSES == 0:
                self._wait_for_program()

    def set(self, key: str, down: bool) -> None:
        if down:
            in_use = {code for codes in self.held.values() for code in codes}
            codes = [code for code in self._codes_for(keysym(key)) if code not in in_use]
            self.held.setdefault(key, []).extend(codes)
        else:
            codes = self.held.pop(key, [])[::-1]
        for code in codes:
            fake_input(self._display, X.KeyPress if down else X.KeyRelease, code)

    def restore(self) -> None:
        """Release all keys, and undo the changes to the layout."""
        for key in reversed(list(self.held)):
            self.set(key, down=False)
        for code in self._spare if self._remapped else ():
            self._display.change_keyboard_mapping(code, [(X.NoSymbol, X.NoSymbol)])

    def _codes_for(self, symbol: int) -> list[int]:
        if symbol in self._codes:
            return self._codes[symbol]
        if symbol not in self._remapped:
            if not self._spare:
                raise BadAction("The keyboard's layout lacks a character, and has no key to spare.")
            if len(self._remapped) == len(self._spare):
                self._wait_for_program()
                self._remapped = {}
            self._remapped[symbol] = code = self._spare[len(self._remapped)]
            # Both shift levels are set, or X would type a lone capital in lower case.
            self._display.change_keyboard_mapping(code, [(symbol, symbol)])
        return [self._remapped[symbol]]
