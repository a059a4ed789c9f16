"""Asks a person to approve the actions that a provider's safety checks have flagged."""

import asyncio
import sys
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from leash._util.terminal import read_line
from leash._util.text import printable
from leash.actions import Action, describe
from leash.transcript import Transcript


@dataclass(frozen=True)
class SafetyCheck:
    """A warning that the provider attached to an action."""

    id: str
    code: str | None = None
    message: str | None = None

    def __str__(self) -> str:
        return f"{self.id} ({self.code or 'no code'}): {self.message or 'no message'}"


Approver = Callable[[Sequence[SafetyCheck], Sequence[Action], Transcript], Awaitable[bool]]
"""Asks a person whether the flagged actions may run. Only True lets them."""


class TerminalApprover:
    """An `Approver` that asks at the terminal, and refuses if there is no terminal.

    It asks one question at a time, while the other episodes keep running.
    """

    def __init__(self) -> None:
        self._lock = asyncio.Lock()

    async def __call__(
        self, checks: Sequence[SafetyCheck], actions: Sequence[Action], transcript: Transcript
    ) -> bool:
        if not (sys.stdin and sys.stdin.isatty()):
            return False
        lines = [
            f"Task: {transcript.instruction}",
            *(f"Safety check {check}" for check in checks),
            *(f"Action: {describe(action)}" for action in actions),
        ]
        # A page must not be able to redraw the question with escape codes.
        shown = map(printable, lines)
        async with self._lock:
            print("", *shown, "Run it? [y/N] ", sep="\n", end="", file=sys.stderr, flush=True)
            return (await read_line()).strip().lower() in ("y", "yes")
