"""Reads the log that the `dom` dialect sends, and writes its actions."""

import json
import re
from dataclasses import dataclass, field
from functools import lru_cache

from benchmarks.office.vocabulary import REDESIGNED

_STRING = r'"(?:[^"\\]|\\.)*"'
_ELEMENT = re.compile(rf"(\w+) ({_STRING})(?: = ({_STRING}))?(?: of(?: {_STRING})+)?(?: (\w+))?")
_USUAL_LABELS = {new: old for old, new in REDESIGNED.items()}


@dataclass(frozen=True, eq=False)
class Element:
    role: str
    name: str
    value: str
    state: str
    label: str
    """The name as the expert understands it: unnumbered, unmarked, and as before the redesign."""


@dataclass(frozen=True)
class Page:
    elements: tuple[Element, ...]
    last_action: str = ""
    """What was done just before this page was seen, by any agent."""

    def all(self, role, pattern=".*"):
        """The elements of that role whose whole label matches."""
        return [e for e in self.elements if e.role == role and re.fullmatch(pattern, e.label)]

    def find(self, role, pattern=".*"):
        return next(iter(self.all(role, pattern)), None)

    def named(self, role, label):
        return self.find(role, re.escape(label))

    def after(self, element):
        """The elements that follow this one."""
        return Page(self.elements[self.elements.index(element) + 1 :] if element else ())


@dataclass
class Log:
    instruction: str = ""
    pages: list[Page] = field(default_factory=list)
    actions: list[str] = field(default_factory=list)


def read_log(text):
    log = Log()
    for line in text.split("\n"):
        kind, _, content = line.partition(": ")
        if kind == "Task":
            log.instruction = content
        elif kind == "Action":
            log.actions.append(content)
        elif kind == "Page":
            log.pages.append(Page(_elements(content), log.actions[-1] if log.actions else ""))
    return log


@lru_cache(maxsize=1024)
def _elements(listing):
    found = []
    for role, name, value, state in _ELEMENT.findall(listing):
        name = json.loads(name)
        label = re.sub(r"[:*]?( \(\d+\))?$", "", name, count=1)
        value = json.loads(value) if value else ""
        found.append(Element(role, name, value, state, _USUAL_LABELS.get(label, label)))
    return tuple(found)


def action(verb, *words):
    return " ".join([verb, *(json.dumps(word, ensure_ascii=False) for word in words)])


def click(element):
    """None if there is no such element, so that alternatives can be joined with `or`."""
    return element and action("click", element.name)
