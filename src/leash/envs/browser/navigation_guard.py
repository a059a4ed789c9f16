"""Keeps every tab on its task's sites.

Playwright's own routing misses redirects, and turns the cache off. This pauses documents alone,
for the whole browser, so it also sees the first request of a new tab.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, Self

from playwright.async_api import Browser, CDPSession, Error

from leash.tasks.sites import Sites


@dataclass
class AllowedSites:
    """Where one episode may go, and what came of that."""

    sites: Sites
    refused: list[str] = field(default_factory=list)
    tabs: set[str] = field(default_factory=set)
    """Those that have asked for a page and got it."""


class NavigationGuard:
    def __init__(self, browser: Browser, session: CDPSession) -> None:
        self.browser = browser
        self._session = session
        self._territories: dict[str, AllowedSites] = {}

    @classmethod
    async def around(cls, browser: Browser) -> Self:
        session = await browser.new_browser_cdp_session()
        border = cls(browser, session)
        session.on("Fetch.requestPaused", border._inspect)
        await session.send("Fetch.enable", {"patterns": [{"resourceType": "Document"}]})
        return border

    @contextmanager
    def guarding(self, profile: str, territory: AllowedSites) -> Iterator[None]:
        self._territories[profile] = territory
        try:
            yield
        finally:
            del self._territories[profile]

    async def _inspect(self, paused: dict[str, Any]) -> None:
        url, request = paused["request"]["url"], {"requestId": paused["requestId"]}
        tab = await self._tab(paused["frameId"])
        territory = self._territories.get(tab["browserContextId"]) if tab else None
        if tab is None:
            # A page may embed what it likes from the web, as it does its pictures.
            sites = (territory.sites for territory in self._territories.values())
            allowed = not url.startswith("file:") or any(url in own for own in sites)
        else:
            allowed = territory is not None and url in territory.sites
        if tab and territory:
            if allowed:
                territory.tabs.add(tab["targetId"])
            else:
                territory.refused.append(url)
        with suppress(Error):  # The tab may have closed meanwhile.
            if allowed:
                await self._session.send("Fetch.continueRequest", request)
                return
            # An aborted request leaves the tab as it was, with no error page.
            await self._session.send("Fetch.failRequest", request | {"errorReason": "Aborted"})
            if tab and territory and tab["targetId"] not in territory.tabs and tab.get("openerId"):
                await self._session.send("Target.closeTarget", {"targetId": tab["targetId"]})

    async def _tab(self, frame: str) -> dict[str, Any] | None:
        """The tab that this is the main frame of, if any. The two share their id."""
        with suppress(Error):
            reply = await self._session.send("Target.getTargetInfo", {"targetId": frame})
            target: dict[str, Any] = reply["targetInfo"]
            return target if target["type"] == "page" else None
        return None
