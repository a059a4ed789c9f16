"""Waiting for what a page has asked the network for."""

import asyncio
import math
from contextlib import suppress

from playwright.async_api import BrowserContext, Error, Page, Request

PATIENCE_S = 5
"""For all that a page asks for after one action, since some pages never stop asking."""

_SHARE = {"document": 1, "xhr": 1, "fetch": 1, "script": 1, "stylesheet": 1, "image": 0.2}


class Traffic:
    def __init__(self, context: BrowserContext, timeout_s: float) -> None:
        self._timeout_s = timeout_s
        self._deadlines: dict[Request, float] = {}
        self._loading: dict[Page, Request] = {}
        self._changed = asyncio.Event()
        self._cutoff = math.inf
        context.on("request", self._began)
        context.on("requestfinished", self._ended)
        context.on("requestfailed", self._ended)

    def expect(self) -> None:
        """An action begins. Requests that are open from before it are not its doing."""
        self._cutoff = math.inf
        self._deadlines = {r: t for r, t in self._deadlines.items() if r in self._loading.values()}

    def start_clock(self) -> None:
        self._cutoff = asyncio.get_running_loop().time() + PATIENCE_S

    def awaited(self) -> set[Request]:
        now = asyncio.get_running_loop().time()
        self._deadlines = {r: until for r, until in self._deadlines.items() if until > now}
        return set(self._deadlines)

    async def drain(self) -> None:
        """Wait for the requests that are open now. Later ones could come for ever."""
        requests = self.awaited()
        while requests := requests & self.awaited():
            self._changed.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout_at(max(self._deadlines[r] for r in requests)):
                    await self._changed.wait()

    def overdue(self, page: Page) -> bool:
        """Whether the page's own document has used up its time. Says so only once."""
        if page in self._loading and self._loading[page] not in self.awaited():
            del self._loading[page]
            return True
        return False

    def forget(self, page: Page) -> None:
        """A page that is closed or replaced does not report the end of its requests."""
        for request in list(self._deadlines):
            if _page_of(request) is page:
                self._ended(request)

    def _began(self, request: Request) -> None:
        now = asyncio.get_running_loop().time()
        deadline = min(now + PATIENCE_S * _SHARE.get(request.resource_type, 0), self._cutoff)
        page = _page_of(request)
        if page and request.is_navigation_request() and request.frame is page.main_frame:
            self.forget(page)
            self._cutoff = math.inf
            self._loading[page], deadline = request, now + self._timeout_s
        self._deadlines[request] = deadline

    def _ended(self, request: Request) -> None:
        self._deadlines.pop(request, None)
        if request in self._loading.values():
            self.start_clock()
        self._loading = {page: r for page, r in self._loading.items() if r is not request}
        self._changed.set()


def _page_of(request: Request) -> Page | None:
    # Neither a service worker nor a tab that is still opening has a frame.
    with suppress(Error):
        return request.frame.page
    return None
