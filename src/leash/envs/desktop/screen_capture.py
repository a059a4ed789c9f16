"""Screenshots of a display, taken once it has stopped changing."""

import base64
import os
import time
from collections.abc import Callable

from PIL import Image, ImageChops, ImageGrab

from leash.observation import Screenshot

# GTK shows a button pressed for 0.25 s before it acts, and twice over for Enter in a file dialog.
QUIET_S, LONG_QUIET_S = 0.35, 0.8
MAX_CHANGING_S, MAX_BUSY_S, POLL_S = 2.0, 6.0, 0.05
CARET_WIDTH_PX, CARET_HEIGHT_PX = 2, 64


class ScreenCapture:
    """A screen grabber that waits for the display to settle, and counts its changes."""

    def __init__(self, wait_for_program: Callable[[], None], is_busy: Callable[[], bool]) -> None:
        self._wait_for_program, self._is_busy = wait_for_program, is_busy
        self._image = self._reference = _grab()
        self._changes = 0

    def settle(self, quiet_s: float = QUIET_S) -> None:
        """Wait until the screen and its program have both been still for this long."""
        self._wait_for_program()
        self._image = _grab()
        start = last_activity = time.monotonic()
        while time.monotonic() < last_activity + quiet_s:
            time.sleep(POLL_S)
            # This is asked first, since the ping that follows wakes the program.
            is_busy = self._is_busy()
            self._wait_for_program()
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


def _grab() -> Image.Image:
    return ImageGrab.grab(xdisplay=os.environ["DISPLAY"])


def _differ(one: Image.Image, other: Image.Image) -> bool:
    """Whether two images differ by more than a blinking caret."""
    if one.size != other.size:
        return True
    left, top, right, bottom = ImageChops.difference(one, other).getbbox() or (0, 0, 0, 0)
    return right - left > CARET_WIDTH_PX or bottom - top > CARET_HEIGHT_PX
