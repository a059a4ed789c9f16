"""A minimal window manager, so that programs on a bare display get a position and the focus."""

import select
import time
from contextlib import suppress

from Xlib import X
from Xlib.display import Display
from Xlib.error import XError
from Xlib.ext import res
from Xlib.protocol.event import ClientMessage
from Xlib.xobject.drawable import Window

PING_TIMEOUT_S = 3
UNPINGABLE_WAIT_S = 0.05


class WindowManager:
    """A tracker of a display's windows, which also positions and focuses them if `manage`."""

    def __init__(self, display: Display, manage: bool) -> None:
        self._display = display
        self._root = display.screen().root
        self._manage = manage
        self._placed: set[int] = set()
        self._pings = 0
        # Answers to pings are sent to the root.
        self._root.change_attributes(event_mask=X.SubstructureNotifyMask)

    def arrange(self) -> int:
        """Place and focus what has opened since the last call, and count the windows."""
        windows = self._visible()
        if self._is_managing():
            new = [window for window in windows if window.id not in self._placed]
            self._placed = {window.id for window in windows}
            for window in new:
                with suppress(XError):
                    self._position(window, fill=window is windows[0])
            if windows and (new or self._focus() is None):
                self._activate((new or windows)[-1])
        return len(windows)

    def focus_under_pointer(self) -> None:
        window = self._root.query_pointer().child
        if window and window.id in self._placed and self._is_managing():
            with suppress(XError):
                # A dialog would be lost behind its parent, which takes no input meanwhile.
                if all(other.get_wm_transient_for() != window for other in self._visible()):
                    self._activate(window)

    def focused_pid(self) -> int | None:
        """The process that owns the focused window, if the server can tell."""
        if not (focus := self._focus()) or not self._display.has_extension(res.extname):
            return None
        with suppress(XError):
            wanted = {"client": focus.id, "mask": res.LocalClientPIDMask}
            for found in self._display.res_query_client_ids([wanted]).ids:
                return int(found.value[0])
        return None

    def wait_for_program(self) -> None:
        """Wait until the focused program has handled all that was sent to it."""
        self.arrange()
        protocols, ping = map(self._display.get_atom, ("WM_PROTOCOLS", "_NET_WM_PING"))
        window = self._focus()
        with suppress(XError):
            while window and window != self._root and ping not in window.get_wm_protocols():
                window = window.query_tree().parent
            if window and window != self._root:
                self._pings += 1
                data = (32, [ping, self._pings, window.id, 0, 0])
                window.send_event(ClientMessage(window=window, client_type=protocols, data=data))
                return self._await_answer(window, protocols)
        while self._display.pending_events():
            self._display.next_event()
        return time.sleep(UNPINGABLE_WAIT_S)

    def _await_answer(self, window: Window, protocols: int) -> None:
        deadline = time.monotonic() + PING_TIMEOUT_S
        self._display.flush()
        while time.monotonic() < deadline:
            while self._display.pending_events():
                event = self._display.next_event()
                if event.type == X.ClientMessage and event.client_type == protocols:
                    if event.data[1][1] == self._pings:
                        return
                elif event.type in (X.UnmapNotify, X.DestroyNotify) and event.window == window:
                    return
            select.select([self._display], [], [], 0.05)

    def _visible(self) -> list[Window]:
        """The visible windows from the bottom up, without menus and tooltips."""
        visible = []
        for window in self._root.query_tree().children:
            with suppress(XError):
                state = window.get_attributes()
                if state.map_state == X.IsViewable and not state.override_redirect:
                    visible.append(window)
        return visible

    def _is_managing(self) -> bool:
        """False on the user's display, or if the task's command started a real window manager."""
        redirected = self._root.get_attributes().all_event_masks & X.SubstructureRedirectMask
        return self._manage and not redirected

    def _focus(self) -> Window | None:
        focus = self._display.get_input_focus().focus
        return None if isinstance(focus, int) or focus == self._root else focus

    def _activate(self, window: Window) -> None:
        window.configure(stack_mode=X.Above)
        window.set_input_focus(X.RevertToParent, X.CurrentTime)

    def _position(self, window: Window, fill: bool) -> None:
        """The first window fills the screen, and later ones are centred over it."""
        screen, wanted = self._root.get_geometry(), window.get_geometry()
        width = screen.width if fill else min(wanted.width, screen.width)
        height = screen.height if fill else min(wanted.height, screen.height)
        x, y = (screen.width - width) // 2, (screen.height - height) // 2
        window.configure(x=x, y=y, width=width, height=height)
