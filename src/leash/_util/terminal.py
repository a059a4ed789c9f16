"""Reading a line from the terminal without blocking other episodes."""

import asyncio
import sys
import threading
from concurrent.futures import Future


async def read_line() -> str:
    # This uses a daemon thread, because Python waits for a pool's threads at exit and Ctrl-C would
    # hang.
    line: Future[str] = Future()

    def read() -> None:
        try:
            line.set_result(sys.stdin.readline())
        except (OSError, UnicodeError):
            line.set_result("")

    line.set_running_or_notify_cancel()
    threading.Thread(target=read, daemon=True).start()
    return await asyncio.wrap_future(line)
