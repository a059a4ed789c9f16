"""Acting on a real page: its dialogs, the browser's shortcuts, and secrets."""

import asyncio
from collections.abc import Mapping

from playwright.async_api import Error, Frame, Page

from leash._util.key_names import chord
from leash.actions import Action, Click, Key, Wait
from leash.envs.browser.window import BrowserWindow
from leash.envs.secrets import Secrets
from leash.envs.stepping import allowance_s
from leash.errors import BadAction
from leash.tasks.sites import Sites

# A headless browser has no shortcuts of its own.
_TRAVEL = {
    "Alt+ArrowLeft": -1,
    "BrowserBack": -1,
    "Alt+ArrowRight": 1,
    "BrowserForward": 1,
    "F5": 0,
    "Control+r": 0,
    "BrowserRefresh": 0,
}
_CYCLE = {"Control+Tab": 1, "Control+PageDown": 1, "Control+Shift+Tab": -1, "Control+PageUp": -1}
_ADDRESS_BAR = ("Control+l", "Control+t", "Control+n", "Control+o", "Alt+d", "F6")


class PageActor:
    def __init__(self, window: BrowserWindow, secrets: Secrets, own_sites: Sites) -> None:
        self._window = window
        self._secrets = secrets
        self._own_sites = own_sites
        self.typed: dict[str, str] = {}
        """What was typed, and how the agent wrote it."""

    async def act(self, action: Action, other_tabs: Mapping[str, Page]) -> None:
        window = self._window
        window.traffic.expect()
        if isinstance(action, Wait):
            await asyncio.sleep(action.seconds)
        elif window.dialog:
            if (accept := window.dialog.verdict(action, self._secrets)) is None:
                return
            await window.answer_dialog(accept)
        elif isinstance(action, Click) and action.element and action.element in other_tabs:
            window.bring_forward(other_tabs[action.element])
        else:
            await window.unless_interrupted(self._on_page(action), allowance_s(action))
        await window.settle()

    async def _on_page(self, action: Action) -> None:
        window, page = self._window, self._window.page
        keys = "+".join(chord(action.keys)) if isinstance(action, Key) else ""
        if isinstance(action, Click) and action.button in ("back", "forward"):
            keys = f"Browser{action.button.title()}"
        try:
            if keys in _TRAVEL:
                await window.travel(_TRAVEL[keys])
            elif keys in _CYCLE:
                window.cycle(_CYCLE[keys])
            elif keys == "Control+w":
                await window.close_tab()
            elif keys in _ADDRESS_BAR:
                raise BadAction("This browser has no address bar or menus. Use the page's links.")
            else:
                await (await window.tab()).act(action, self._write)
        except Error as error:
            # A click may close its own tab, and a frame may go before it is reached.
            if page.is_closed() and window.pages:
                return
            if "was destroyed" in error.message or "was detached" in error.message:
                raise BadAction("The page changed before that could be done.") from error
            raise

    async def _write(self, text: str) -> None:
        pieces = self._secrets.split(text)
        keyboard = self._window.page.keyboard
        for line in text.replace("\t", "\n").split("\n"):
            self.typed[self._secrets.reveal(line)] = line
        for piece, secret in pieces:
            if secret:
                await self._vet_caret()
                # At one stroke, so that the focus cannot move away halfway through.
                await keyboard.insert_text(piece)
                continue
            for index, part in enumerate(piece.split("\t")):
                if index:
                    await keyboard.press("Tab")
                await keyboard.type(part)

    async def _vet_caret(self) -> None:
        document = await (await self._window.tab()).document.with_caret()
        frame: Frame | None = document.frame
        while frame:
            if frame.url not in self._own_sites:
                raise BadAction("Secrets are typed only on the task's own sites.")
            frame = frame.parent_frame
        if not await document.call("guardCaret"):
            raise BadAction("No field has the caret. Click one before typing a secret.")
