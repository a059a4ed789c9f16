"""Detects that a client has changed its prompt since the policy was fitted."""

import hashlib
import logging
import re
from collections.abc import Collection

from prometheus_client import Counter

from leash.prompt import Prompt
from leash.serve.gateway.dialect import text_of

MAX_WARNINGS = 10

_WORD = re.compile(r"[A-Za-z0-9-]+")
_log = logging.getLogger(__name__)


def prompt_hash(prompt: Prompt) -> str:
    """A hash of the system prompt and the tools, as the weak model reads them.

    Words with a digit all count alike, so that most dates, times and ids make no difference.
    """
    system = text_of([message for message in prompt.messages if message.role == "system"])
    masked = _WORD.sub(lambda word: "0" if re.search(r"\d", word[0]) else word[0], system)
    return hashlib.sha256(masked.encode()).hexdigest()[:12]


class PromptDrift:
    """A check that counts and warns of conversations whose prompt hash is not in `fitted_on`.

    It refuses nothing, since a prompt may differ in a harmless way on every request.
    """

    def __init__(self, fitted_on: Collection[str] | None, counter: Counter) -> None:
        self._fitted_on, self._counter = fitted_on, counter
        self._warned: set[str] = set()

    def check(self, name: str, found: str) -> None:
        if not self._fitted_on or found in self._fitted_on:
            return
        self._counter.inc()
        if found in self._warned or len(self._warned) == MAX_WARNINGS:
            return
        self._warned.add(found)
        last = len(self._warned) == MAX_WARNINGS
        _log.warning(
            "Conversation %r has a system prompt or tools (hash %s) that the policy was not fitted "
            "on, so the gate may misjudge it. If the change is meant, collect and fit again.%s",
            name,
            found,
            " Further ones are only counted, in leash_changed_prompts_total." if last else "",
        )
