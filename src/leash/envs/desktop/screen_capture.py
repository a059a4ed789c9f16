"""Screenshots of a display, taken once it has stopped changing."""

import base64
import os
import time
from contextlib import suppress

import psutil
from PIL import Image, ImageChops, ImageGrab

from leash.envs.desktop.window_manager import WindowManager
from leash.observation import Screenshot

# GTK shows a button pressed for 0.25 s before it acts, and twice over for Enter in a file dialog.
QUIET_S, LONG_QUIET_S = 0.35, 0.8
MAX_CHANGING_S, MAX_BUSY_S, POLL_S = 2.0, 6.0, 0.05
CARET_WIDTH_PX, CARET_HEIGHT_PX = 2, 64
_BUSY = (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)


class ScreenCapture:
    """A screen grabber that waits for the display to settle, and counts its changes."""

    def __init__(self, windows: WindowManager) -> None:
        self._windows = windows
        self._pid: int | None = None
        self._image = self._reference = _grab()
        self._changes = 0

    def settle(self, quiet_s: float = QUIET_S) -> None:
        """Wait until the screen and its program have both been still for this long."""
        self._windows.wait_for_program()
        self._image = _grab()
        start = last_activity = time.monotonic()
        while time.monotonic() < last_activity + quiet_s:
            time.sleep(POLL_S)
            # This is asked first, since the ping that follows wakes the program.
            is_busy = self._is_busy()
            self._windows.wait_for_program()
            before, self._image = self._image, _grab()
            changed = _differ(before, self._image)
            if changed or is_busy:
                last_activity = time.monotonic()
                # The wait has a limit, since animations and some work never end.
                if last_activity > start + (MAX_CHANGING_S if changed else MAX_BUSY_S):
                    return

    def view(self) -> dict[str, str]:
        """The last image, and a signature that changes whenever the screen has changed."""
        if _differ(self._reference, self._image):
            self._reference = self._image
            self._changes += 1
        png = Screenshot.from_image(self._image).content
        return {"png": base64.b64encode(png).decode(), "signature": str(self._changes)}

    def _is_busy(self) -> bool:
        """Whether the focused program or a child of it is at work, which may not show on screen."""
        # A program may close its window before it has saved.
        self._pid = self._windows.focused_pid() or self._pid
        if not self._pid:
            return False
        with suppress(psutil.Error):
            program = psutil.Process(self._pid)
            # On the user's own display, the focus may be on the terminal that started leash.
            own = os.getpid(), os.getppid()
            processes = program, *program.children(recursive=True)
            return any(_has_busy_thread(process) for process in processes if process.pid not in own)
        return False


def _has_busy_thread(process: psutil.Process) -> bool:
    """Whether any of its threads is runnable or waiting for the disk."""
    with suppress(psutil.Error):
        return any(psutil.Process(thread.id).status() in _BUSY for thread in process.threads())
    return False


def _grab() -> Image.Image:
    return ImageGrab.grab(xdisplay=os.environ["DISPLAY"])


def _differ(one: Image.Image, other: Image.Image) -> bool:
    """Whether two images differ by more than a blinking caret."""
    if one.size != other.size:
        return True
    left, top, right, bottom = ImageChops.difference(one, other).getbbox() or (0, 0, 0, 0)
    return right - left > CARET_WIDTH_PX or bottom - top > CARET_HEIGHT_PX
