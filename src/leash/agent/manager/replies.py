"""Parsers of the Manager's replies. Each returns None for a reply that it cannot read."""

import re
from collections.abc import Collection
from typing import NamedTuple

from leash.events import Subgoal

MAX_CHARACTERS = 300

_SUBGOAL = re.compile(r"(?:\d+[.)]|[-*•])\s+([^|]+)\|(.+)")
# The word must stand alone: "No errors remain, so yes" is not a no.
_VERDICT = re.compile(
    r"[\W_]*(?:(?:verdict|answer)[\W_]+)?([a-z]+)[*_`\"' ]*(?:$|[.,:;!\n\u2013\u2014-])(.*)",
    re.DOTALL | re.IGNORECASE,
)


class Review(NamedTuple):
    """The Manager's answer to a question: one of the allowed words, and its reason."""

    word: str
    reason: str


def read_plan(reply: str) -> tuple[Subgoal, ...] | None:
    """The subgoals in lines of the form "1. goal | criterion", without repeats."""
    matches = (_SUBGOAL.fullmatch(line.strip()) for line in _without_thinking(reply).splitlines())
    pairs = [(_tidy(match[1]), _tidy(match[2])) for match in matches if match]
    return tuple(Subgoal(goal=g, criterion=c) for g, c in dict.fromkeys(pairs) if g and c) or None


def read_verdict(reply: str, words: Collection[str]) -> Review | None:
    """The reply's verdict. Only its first word counts, since what follows may quote the page."""
    match = _VERDICT.match(_without_thinking(reply))
    if match and match[1].lower() in words:
        return Review(match[1].lower(), _tidy(match[2]))
    return None


def _without_thinking(reply: str) -> str:
    return reply.rpartition("</think>")[2].partition("<think>")[0]


def _tidy(text: str) -> str:
    return " ".join(text.split()).strip("* ")[:MAX_CHARACTERS]
