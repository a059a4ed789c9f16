"""Goals: the parts of a task that the expert knows how to reach from any page.

A goal is shown each page of the episode in turn, whoever acted on the one before. It returns the
action that it would take, None if it knows no way on from there, or `Reached`.
"""

from dataclasses import dataclass

from benchmarks.office.expert.pages import action, click
from benchmarks.office.vocabulary import CONFIRMATION


@dataclass(frozen=True)
class Reached:
    found: object = None
    """What the goal has read off the page."""


class Form:
    """The goal of saving a form with these fields set, and all others as they first were.

    With no fields, the goal is only to read the form. Subclasses know one application's forms.
    """

    def __init__(self, fields):
        self._fields = fields
        self._original = None
        self._complete = False

    def __call__(self, page):
        if self._complete and self.saved(page):
            return Reached()
        self._complete = False
        if not self.is_open(page):
            return self.open(page)
        values = self.values(page)
        if not self._fields:
            return Reached(values)
        self._original = self._original or values
        wanted = self._original | self._fields
        if CONFIRMATION in values:
            wanted[CONFIRMATION] = True
        if any(values[label] for label in values.keys() - wanted.keys()):
            return self.leave(page)  # Another agent has filled in a row that does not belong.
        for label in self._fields | wanted:
            # A field that a menu covers keeps its value.
            missing = label in self._fields and label not in values
            if missing or values.get(label, wanted[label]) != wanted[label]:
                return self.enter(page, label, wanted[label])
        self._complete = True
        return self.submit(page)

    def values(self, page):
        return {
            e.label: e.state == "checked" if e.role == "checkbox" else e.value.strip()
            for e in page.elements
            if e.role in ("textbox", "list", "checkbox")
        }

    def enter(self, page, label, value):
        if box := page.named("textbox", label):
            return action("type", box.name, value)
        if options := page.named("list", label):
            return action("select", options.name, value)
        return click(page.named("checkbox", label))

    def is_open(self, page):
        raise NotImplementedError

    def open(self, page):
        raise NotImplementedError

    def leave(self, page):
        raise NotImplementedError

    def submit(self, page):
        raise NotImplementedError

    def saved(self, page):
        raise NotImplementedError
