"""A check for whether the focused program is busy, which its screen may not show."""

import os
from collections.abc import Callable
from contextlib import suppress

import psutil
from Xlib.display import Display
from Xlib.error import XError
from Xlib.ext import res
from Xlib.xobject.drawable import Window

_BUSY = (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)


class ActivityMonitor:
    """A watcher of the process that owns the focused window."""

    def __init__(self, display: Display, focus: Callable[[], Window | None]) -> None:
        self._display, self._focus = display, focus
        self._pid: int | None = None

    def is_busy(self) -> bool:
        """Whether any thread of the program or its children is runnable or waiting for the disk."""
        # A program may close its window before it has saved.
        self._pid = self._focused_pid() or self._pid
        if not self._pid:
            return False
        with suppress(psutil.Error):
            program = psutil.Process(self._pid)
            # On the user's own display, the focus may be on the terminal that started leash.
            own = os.getpid(), os.getppid()
            processes = program, *program.children(recursive=True)
            return any(_is_busy(process) for process in processes if process.pid not in own)
        return False

    def _focused_pid(self) -> int | None:
        if not (focus := self._focus()) or not self._display.has_extension(res.extname):
            return None
        with suppress(XError):
            wanted = {"client": focus.id, "mask": res.LocalClientPIDMask}
            for found in self._display.res_query_client_ids([wanted]).ids:
                return int(found.value[0])
        return None


def _is_busy(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return any(psutil.Process(thread.id).status() in _BUSY for thread in process.threads())
    return False
