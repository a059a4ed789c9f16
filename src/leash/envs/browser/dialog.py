"""JavaScript's alert, confirm and prompt dialogs, shown to the agent as they are to a person.

A headless browser draws none of them, and accepting them unseen would confirm every "Delete this?".
"""

import html

import PIL.Image
from playwright.async_api import Browser, Dialog

from leash._util.key_names import chord
from leash.actions import Action, Click, Key, Move, Type
from leash.envs.secrets import Secrets
from leash.errors import BadAction
from leash.observation import Element, Observation, Screenshot, Size

WIDTH, HEIGHT, MARGIN, ROW = 440, 200, 16, 32
MAX_MESSAGE_CHARS = 500

_STYLE = """<style>
html { font: 14px sans-serif; height: 100%; border: 2px solid #555; box-sizing: border-box }
div { position: absolute; overflow: hidden; box-sizing: border-box; white-space: pre-wrap }
.textbox, .button { border: 1px solid #777; border-radius: 4px; padding: 0 8px; line-height: 30px }
.button { text-align: center }
.button:last-child { background: #1a5fd0; color: white }
</style>"""


class OpenDialog:
    """A dialog that waits for the agent's answer, with its elements and its image."""

    def __init__(self, dialog: Dialog, screen: Size) -> None:
        self._dialog = dialog
        self._screen = screen
        self._answer = dialog.default_value
        self._typed = False
        self._width, self._height = min(WIDTH, screen[0]), min(HEIGHT, screen[1])
        self._left = (screen[0] - self._width) // 2

    def elements(self, secrets: Secrets) -> tuple[Element, ...]:
        left, inner = self._left + MARGIN, self._width - 2 * MARGIN
        top, button = self._height - MARGIN - ROW, min(88, inner // 2 - 4)
        message = secrets.scrub(self._dialog.message)[:MAX_MESSAGE_CHARS]
        found = [Element(role="text", name=message, box=(left, MARGIN, inner, 3 * ROW - MARGIN))]
        if self._dialog.type == "prompt":
            value = secrets.scrub(self._answer)[:MAX_MESSAGE_CHARS]
            box = (left, top - ROW - MARGIN, inner, ROW)
            found.append(Element(role="textbox", name="Answer", value=value, box=box))
        if self._dialog.type != "alert":
            box = (left + inner - 2 * button - 8, top, button, ROW)
            found.append(Element(role="button", name="Cancel", box=box))
        box = (left + inner - button, top, button, ROW)
        return (*found, Element(role="button", name="OK", box=box))

    def handle(self, action: Action, secrets: Secrets) -> bool | None:
        """Apply an action. True means accept, False dismiss, and None that it stays open."""
        seen = Observation(instruction="", screen=self._screen, elements=self.elements(secrets))
        match seen.ground(action):
            case Click(element="OK" | "Cancel" as button):
                return button == "OK"
            case Key(keys=keys) if chord(keys) in (("Enter",), ("Escape",)):
                return chord(keys) == ("Enter",)
            case Type(text=text, element=name) if self._dialog.type == "prompt":
                if secrets.reveal(text) != text:
                    raise BadAction("Secrets are not typed into dialogs.")
                # The suggested answer starts out selected, so the first keys replace it.
                kept = self._answer if self._typed and name is None else ""
                line, enter, _ = text.partition("\n")
                self._answer, self._typed = kept + line, True
                return True if enter else None
            case Move() | Click(element="Answer"):
                return None
        raise BadAction("A dialog is open. Answer it first.")

    async def draw(self, image: PIL.Image.Image, browser: Browser, secrets: Secrets) -> None:
        """Paint the dialog onto the image.

        It is rendered in a page of its own, which has fonts for every script and is not blocked.
        """
        scale = image.width / self._screen[0]
        page = await browser.new_page(
            viewport={"width": self._width, "height": self._height}, device_scale_factor=scale
        )
        try:
            await page.set_content(_STYLE + "".join(map(self._html, self.elements(secrets))))
            panel = Screenshot(await page.screenshot()).open()
        finally:
            await page.close()
        image.paste(panel, (round(self._left * scale), 0))

    def _html(self, element: Element) -> str:
        assert element.box
        x, y, width, height = element.box
        position = f"left:{x - self._left}px;top:{y}px;width:{width}px;height:{height}px"
        words = element.value if element.role == "textbox" else element.name
        return f'<div class={element.role} style="{position}">{html.escape(words)}</div>'

    async def close(self, accept: bool) -> None:
        await (self._dialog.accept(self._answer) if accept else self._dialog.dismiss())
