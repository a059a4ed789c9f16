"""The element list that an agent gets for a real page, which is short and has no secrets."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from leash.envs.browser.controls import Controls
from leash.envs.browser.document import Box, Listing, Node, RawElement
from leash.envs.secrets import Secrets
from leash.observation import Element

MAX_ELEMENTS, MAX_CHARS = 150, 6000
CONTROLS_SHARE = 0.8
MAX_NAME_CHARS, MAX_VALUE_CHARS, MAX_TEXT_CHARS, MAX_OPTIONS = 80, 300, 1000, 30
DOTS = "\N{BULLET}" * 8

ListedNode = tuple[RawElement, Node]


@dataclass
class ElementList:
    """A filter that scrubs a page's listing and fits it within the size limits."""

    secrets: Secrets
    typed: Mapping[str, str] = field(repr=False)
    """Each text that was typed in this episode, mapped to how the agent wrote it."""

    def controls(self, listing: Listing) -> Controls:
        """The elements to show. Controls get room before text, since the agent acts on them."""
        found = [
            (item, node)
            for item, node in _paragraphs(listing)
            if not item.covered and item.role != "canvas"
            if item.role != "text" or item.name.strip("|·•/()[],.:;- ")
        ]
        shown = [self._scrub_and_shorten(item) for item, _ in found]
        kept: set[int] = set()
        chars = 0
        for is_text, share in ((False, CONTROLS_SHARE), (True, 1), (False, 1)):
            for index, item in enumerate(shown):
                size = sum(map(len, (item.name, item.value, *item.options)))
                fits = len(kept) < share * MAX_ELEMENTS and chars + size <= share * MAX_CHARS
                if fits and (item.role == "text") == is_text and index not in kept:
                    kept.add(index)
                    chars += size
        controls = Controls()
        for index in sorted(kept):
            item, node = found[index]
            controls.add(shown[index], node, tuple(map(self.secrets.scrub, item.options)))
        sides = [("above", listing.more_above), ("below", listing.more_below)]
        notes = [f"more {side}" for side, more in sides if more]
        if len(kept) < len(found):
            notes.append(f"{len(found) - len(kept)} items not listed")
        if notes:
            controls.elements.append(Element(role="text", name=f"({', '.join(notes)})"))
        return controls

    def sensitive_boxes(self, listing: Listing) -> Iterator[Box]:
        """The parts of the screen that show a secret or an unmasked password."""
        for item, _ in _paragraphs(listing):
            legible = "" if item.masked else item.value
            exposed = item.sensitive and legible and self.typed.get(legible) != legible
            texts = item.name, legible, item.text
            if item.box and (exposed or any(map(self.secrets.appear_in, texts))):
                yield item.box

    def _scrub_and_shorten(self, item: RawElement) -> RawElement:
        scrub, value = self.secrets.scrub, item.value
        if item.sensitive and value:
            # What is left of a secret after Backspace is no longer recognised as one.
            value = self.typed.get(value, DOTS)
        longest = MAX_TEXT_CHARS if item.role == "text" else MAX_NAME_CHARS
        short = {
            "name": shorten(scrub(item.name)[item.scrolled_chars :], longest),
            "value": shorten(scrub(value), MAX_VALUE_CHARS),
            "options": tuple(shorten(scrub(o), MAX_NAME_CHARS) for o in item.options[:MAX_OPTIONS]),
        }
        return item.model_copy(update=short)


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit - 1]}…"


def _paragraphs(listing: Listing) -> list[ListedNode]:
    """The listing's items, with text that bold or italic words split up joined again."""
    found: list[ListedNode] = []
    for item, node in listing.found:
        last = found[-1][0] if found else None
        if item.continues and last and last.box and item.box and last.covered == item.covered:
            joined = {"name": f"{last.name} {item.name}", "box": _bounding_box(last.box, item.box)}
            found[-1] = last.model_copy(update=joined), node
        else:
            found.append((item, node))
    return found


def _bounding_box(a: Box, b: Box) -> Box:
    left, top = min(a[0], b[0]), min(a[1], b[1])
    return left, top, max(a[0] + a[2], b[0] + b[2]) - left, max(a[1] + a[3], b[1] + b[3]) - top
