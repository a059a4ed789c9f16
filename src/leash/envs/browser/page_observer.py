"""Looking at a real page."""

import hashlib
import io
from collections.abc import Iterable
from dataclasses import replace

import PIL.Image
from playwright.async_api import Error, Page

from leash.envs.browser.document import Box
from leash.envs.browser.element_list import MAX_NAME_CHARS, ElementList, shorten
from leash.envs.browser.window import BrowserWindow
from leash.envs.settings import EnvironmentSettings
from leash.errors import BadAction, EnvironmentBroken
from leash.observation import Element, Observation, Screenshot

MAX_URL_CHARS = 2000
ATTEMPTS = 3


class PageObserver:
    def __init__(
        self, window: BrowserWindow, outline: ElementList, settings: EnvironmentSettings
    ) -> None:
        self._window = window
        self._outline = outline
        self._secrets = outline.secrets
        self._settings = settings
        self._last: Screenshot | None = None
        self.other_tabs: dict[str, Page] = {}
        """By the names that they were last listed under."""

    async def look(self, blank: Observation) -> Observation:
        """Fill in what the screen shows."""
        seen = None
        for attempts_left in reversed(range(ATTEMPTS)):
            try:
                if not self._window.dialog:
                    seen = await self._window.unless_interrupted(self._page(blank))
                break
            except (Error, EnvironmentBroken) as error:
                # A page may leave by itself while it is being read.
                if not (attempts_left and (isinstance(error, Error) or self._window.astray)):
                    raise
                try:
                    await self._window.settle()
                except BadAction as refusal:
                    blank = replace(blank, error=blank.error or str(refusal))
        seen = seen or await self._dialog(blank)
        url = shorten(self._secrets.scrub(self._window.page.url), MAX_URL_CHARS)
        return replace(seen, url=url, error=seen.error and self._secrets.scrub(seen.error))

    async def _page(self, blank: Observation) -> Observation:
        tab = await self._window.tab()
        listing = await tab.listing()
        if self._window.astray:
            raise EnvironmentBroken("The task's site cannot be reached any more.")
        digest = listing.digest
        digest.update(tab.page.url.encode())
        if self._settings.screenshots:
            shot = await tab.screenshot(self._settings.scale)
            hidden = set(self._outline.sensitive(listing))
            if self._secrets:
                # The page may have changed between the listing and the screenshot.
                hidden |= set(self._outline.sensitive(await tab.listing()))
            self._last = self._blacked_out(shot, hidden) if hidden else shot
            # What a canvas shows is in no element.
            if canvases := [i.box for i, _ in listing.found if i.role == "canvas" and i.box]:
                picture = shot.open()
                for box in canvases:
                    digest.update(picture.crop(self._pixels(box, picture)).tobytes())
        tab.controls = self._outline.controls(listing)
        elements = (*tab.controls.elements, *await self._tabs())
        return replace(
            blank, elements=elements, screenshot=self._last, signature=digest.hexdigest()
        )

    async def _tabs(self) -> list[Element]:
        self.other_tabs = {}
        for number, page in enumerate(self._window.pages[:-1], start=1):
            title = shorten(self._secrets.scrub(await page.title() or page.url), MAX_NAME_CHARS)
            self.other_tabs[f"Browser tab {number}: {title}"] = page
        return [Element(role="tab", name=name) for name in self.other_tabs]

    async def _dialog(self, blank: Observation) -> Observation:
        dialog = self._window.dialog
        assert dialog
        elements = dialog.elements(self._secrets)
        signature = hashlib.sha256(repr(elements).encode()).hexdigest()
        if not self._settings.screenshots:
            return replace(blank, elements=elements, signature=signature)
        width, height = (round(side * self._settings.scale) for side in blank.screen)
        behind = self._last.open() if self._last else PIL.Image.new("RGB", (width, height), "white")
        picture = behind.convert("RGB").point(lambda level: level * 3 // 4)
        browser = self._window.page.context.browser
        assert browser
        await dialog.draw(picture, browser, self._secrets)
        return replace(blank, elements=elements, screenshot=_encode(picture), signature=signature)

    def _blacked_out(self, shot: Screenshot, boxes: Iterable[Box]) -> Screenshot:
        picture = shot.open().convert("RGB")
        for box in boxes:
            picture.paste("black", self._pixels(box, picture))
        return _encode(picture)

    def _pixels(self, box: Box, picture: PIL.Image.Image) -> tuple[int, int, int, int]:
        """Left, top, right and bottom within the picture, with a pixel to spare for rounding."""
        scale = picture.width / self._settings.screen[0]
        x, y, width, height = box
        left, right = (min(max(int(n * scale), 0), picture.width) for n in (x - 1, x + width + 1))
        top, bottom = (min(max(int(n * scale), 0), picture.height) for n in (y - 1, y + height + 1))
        return left, top, right, bottom


def _encode(picture: PIL.Image.Image) -> Screenshot:
    buffer = io.BytesIO()
    picture.save(buffer, "PNG", compress_level=1)
    return Screenshot(buffer.getvalue())
