"""A local HTTP server for MiniWoB++'s pages.

Chromium caches neither local files nor their compiled scripts, so a page from a server loads with
about half the CPU time.
"""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any


class _PageHandler(SimpleHTTPRequestHandler):
    def guess_type(self, path: Any) -> str:
        return f"{super().guess_type(path)}; charset=utf-8"

    def end_headers(self) -> None:
        self.send_header("Cache-Control", "max-age=86400, immutable")
        super().end_headers()

    def log_message(self, *_: Any) -> None:
        """Requests are not logged."""


class PageServer(ThreadingHTTPServer):
    """A server of one folder on a free loopback port, which runs in a background thread."""

    request_queue_size = 128

    def __init__(self, folder: Path) -> None:
        super().__init__(("127.0.0.1", 0), partial(_PageHandler, directory=str(folder)))
        self._folder = folder
        threading.Thread(target=self.serve_forever, args=(0.1,), daemon=True).start()

    def url_of(self, page: Path) -> str:
        return f"http://127.0.0.1:{self.server_port}/{page.relative_to(self._folder).as_posix()}"

    def handle_error(self, *_: Any) -> None:
        """Stay silent, since a tab drops its open requests whenever it navigates."""

    def close(self) -> None:
        self.shutdown()
        self.server_close()
