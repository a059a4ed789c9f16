"""Screenshots of a display, taken once it has stopped changing."""

import base64
import io
import os
import time
from collections.abc import Callable

from PIL import Image, ImageChops, ImageGrab

# GTK shows a button pressed for 0.25 s before it acts, and twice over for Enter in a file dialog.
QUIET_S, LONG_QUIET_S = 0.35, 0.8
RESTLESS_S, AT_WORK_S, POLL_S = 2.0, 6.0, 0.05
CARET_WIDTH_PX, CARET_HEIGHT_PX = 2, 64


class ScreenCapture:
    def __init__(self, catch_up: Callable[[], None], at_work: Callable[[], bool]) -> None:
        self._catch_up, self._at_work = catch_up, at_work
        self._picture = self._reference = _grab()
        self._changes = 0

    def settle(self, quiet_s: float = QUIET_S) -> None:
        """Wait until the screen and its program have both been still for this long."""
        self._catch_up()
        self._picture = _grab()
        start = stirred = time.monotonic()
        while time.monotonic() < stirred + quiet_s:
            time.sleep(POLL_S)
            # Asked first, since catching up wakes the program.
            at_work = self._at_work()
            self._catch_up()
            before, self._picture = self._picture, _grab()
            changed = _differ(before, self._picture)
            if changed or at_work:
                stirred = time.monotonic()
                # An animation never ends, and neither does some work.
                if stirred > start + (RESTLESS_S if changed else AT_WORK_S):
                    return

    def view(self) -> dict[str, str]:
        if _differ(self._reference, self._picture):
            self._reference = self._picture
            self._changes += 1
        buffer = io.BytesIO()
        self._picture.save(buffer, "PNG", compress_level=1)
        return {
            "png": base64.b64encode(buffer.getvalue()).decode(),
            "signature": str(self._changes),
        }


def _grab() -> Image.Image:
    return ImageGrab.grab(xdisplay=os.environ["DISPLAY"])


def _differ(one: Image.Image, other: Image.Image) -> bool:
    """By more than a blinking caret."""
    if one.size != other.size:
        return True
    left, top, right, bottom = ImageChops.difference(one, other).getbbox() or (0, 0, 0, 0)
    return right - left > CARET_WIDTH_PX or bottom - top > CARET_HEIGHT_PX
