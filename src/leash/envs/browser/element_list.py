"""What an agent is told of a real page: short, and with nothing secret in it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from leash.envs.browser.controls import Controls
from leash.envs.browser.document import Box, Item, Listing, Node
from leash.envs.secrets import Secrets
from leash.observation import Element

MAX_ELEMENTS, MAX_CHARS = 150, 6000
CONTROLS_SHARE = 0.8
MAX_NAME_CHARS, MAX_VALUE_CHARS, MAX_TEXT_CHARS, MAX_OPTIONS = 80, 300, 1000, 30
DOTS = "\N{BULLET}" * 8

Found = tuple[Item, Node]


@dataclass
class ElementList:
    secrets: Secrets
    typed: Mapping[str, str] = field(repr=False)
    """What was typed in this episode, and how the agent wrote it."""

    def controls(self, listing: Listing) -> Controls:
        """Controls get their room first, since a page cannot be worked without them."""
        found = [
            (item, node)
            for item, node in _paragraphs(listing)
            if not item.covered and item.role != "canvas"
            if item.role != "text" or item.name.strip("|·•/()[],.:;- ")
        ]
        shown = [self._presentable(item) for item, _ in found]
        kept: set[int] = set()
        chars = 0
        for texts, share in ((False, CONTROLS_SHARE), (True, 1), (False, 1)):
            for index, item in enumerate(shown):
                size = sum(map(len, (item.name, item.value, *item.options)))
                fits = len(kept) < share * MAX_ELEMENTS and chars + size <= share * MAX_CHARS
                if fits and (item.role == "text") == texts and index not in kept:
                    kept.add(index)
                    chars += size
        controls = Controls()
        for index in sorted(kept):
            item, node = found[index]
            controls.add(shown[index], node, tuple(map(self.secrets.scrub, item.options)))
        sides = [("above", listing.more_above), ("below", listing.more_below)]
        notes = [f"more {side}" for side, more in sides if more]
        notes += [f"{len(found) - len(kept)} items not listed"] * (len(kept) < len(found))
        if notes:
            controls.elements.append(Element(role="text", name=f"({', '.join(notes)})"))
        return controls

    def sensitive(self, listing: Listing) -> Iterator[Box]:
        """The parts of the screen that show a secret or an unmasked password."""
        for item, _ in _paragraphs(listing):
            legible = "" if item.dotted else item.value
            exposed = item.guarded and legible and self.typed.get(legible) != legible
            if item.box and (
                exposed or any(map(self.secrets.show_in, (item.name, legible, item.drawn)))
            ):
                yield item.box

    def _presentable(self, item: Item) -> Item:
        scrub, value = self.secrets.scrub, item.value
        if item.guarded and value:
            # What is left of a secret after Backspace is no longer recognised as one.
            value = self.typed.get(value, DOTS)
        longest = MAX_TEXT_CHARS if item.role == "text" else MAX_NAME_CHARS
        short = {
            "name": shorten(scrub(item.name)[item.passed :], longest),
            "value": shorten(scrub(value), MAX_VALUE_CHARS),
            "options": tuple(shorten(scrub(o), MAX_NAME_CHARS) for o in item.options[:MAX_OPTIONS]),
        }
        return item.model_copy(update=short)


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit - 1]}…"


def _paragraphs(listing: Listing) -> list[Found]:
    """With the pieces of text that bold or italic words split up joined again."""
    found: list[Found] = []
    for item, node in listing.found:
        last = found[-1][0] if found else None
        if item.continues and last and last.box and item.box and last.covered == item.covered:
            joined = {"name": f"{last.name} {item.name}", "box": _around(last.box, item.box)}
            found[-1] = last.model_copy(update=joined), node
        else:
            found.append((item, node))
    return found


def _around(a: Box, b: Box) -> Box:
    left, top = min(a[0], b[0]), min(a[1], b[1])
    return left, top, max(a[0] + a[2], b[0] + b[2]) - left, max(a[1] + a[3], b[1] + b[3]) - top
