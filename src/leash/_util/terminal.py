"""A line from the person at the terminal, while other episodes go on."""

import asyncio
import sys
import threading
from concurrent.futures import Future


async def read_line() -> str:
    # The interpreter waits for a pool's threads at exit, so Ctrl-C would hang on one.
    line: Future[str] = Future()

    def read() -> None:
        try:
            line.set_result(sys.stdin.readline())
        except (OSError, UnicodeError):
            line.set_result("")

    line.set_running_or_notify_cancel()
    threading.Thread(target=read, daemon=True).start()
    return await asyncio.wrap_future(line)
