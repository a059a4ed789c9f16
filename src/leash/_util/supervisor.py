"""A script that runs a command, and ends it and its descendants once standard input closes.

The pipe closes however leash ends, even when it is killed. It is run as:

    python supervisor.py FOLDER_TO_REMOVE COMMAND...

The command's exit status goes to standard output, and all that it prints to standard error.
"""

import ctypes
import os
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import suppress

import psutil

PR_SET_CHILD_SUBREAPER = 36
GRACE_S = 1


def main(folder: str, *command: str) -> None:
    if sys.platform == "linux":
        # Orphaned daemons then become children of this process, so that they can be found.
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=sys.stderr)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    threading.Thread(target=_report, args=(child,), daemon=True).start()
    try:
        sys.stdin.read()
    finally:
        _end_descendants()
        if folder:
            shutil.rmtree(folder, ignore_errors=True)


def _report(child: "subprocess.Popen[bytes]") -> None:
    with suppress(BrokenPipeError):
        os.write(sys.stdout.fileno(), b"%d\n" % child.wait())


def _end_descendants() -> None:
    for ending in (signal.SIGTERM, signal.SIGKILL, signal.SIGKILL):
        descendants = psutil.Process().children(recursive=True)
        if not descendants:
            return
        for process in descendants:
            with suppress(psutil.Error):
                process.send_signal(ending)
        psutil.wait_procs(descendants, timeout=GRACE_S)


if __name__ == "__main__":
    main(*sys.argv[1:])
