"""An episode so far, as every agent gets to see it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from leash.actions import Action, Wait, same_actions
from leash.observation import Observation

Actor = Literal["weak", "strong", "person"]

KEPT_SCREENSHOTS = 32
"""Older steps lose their screenshot, which keeps memory flat. No prompt may ask for more."""
REPEAT_WINDOW = 6

RECONSIDER = (
    "Your last action was not carried out. Take another careful look at the screen and the task, "
    "then choose the next action. It may be the same one."
)


@dataclass(frozen=True)
class Turn:
    """What one agent wants to do next."""

    actor: Actor
    actions: tuple[Action, ...]
    reply: str = ""
    """The model's own words."""
    dialect: str | None = None
    """The dialect that `reply` is in. Any other restates the turn from `actions`."""
    problem: str | None = None
    """Why there are no actions."""
    replayed: bool = field(default=False, compare=False)
    """It was read from a recording, and not waited for."""


@dataclass(frozen=True)
class Step:
    observation: Observation
    """The screen before the turn."""
    turn: Turn
    subgoal: str | None = None


@dataclass(frozen=True)
class Transcript:
    observation: Observation
    steps: tuple[Step, ...] = ()
    subgoal: str | None = None
    """What the Manager wants done next."""
    dropped: Turn | None = None
    """The strong agent's turn for this screen that the shadow held back: ask it to RECONSIDER."""

    @property
    def instruction(self) -> str:
        return self.observation.instruction

    @property
    def unchanged(self) -> bool:
        """Whether the last step had no visible effect."""
        return bool(self.steps) and self.observation.looks_like(self.steps[-1].observation)

    def repeats(self, actions: Sequence[Action]) -> int:
        """How many of the recent steps did just this."""
        return sum(same_actions(actions, s.turn.actions) for s in self.steps[-REPEAT_WINDOW:])

    def stuck(self, times: int) -> bool:
        """Whether the last `times` steps all did the same thing and changed nothing.

        Waiting is exempt: a slow page looks the same until it has loaded.
        """
        recent = self.steps[-times:]
        if len(recent) < times:
            return False
        last = recent[-1].turn
        return not any(isinstance(action, Wait) for action in last.actions) and all(
            step.turn.actor == last.actor
            and same_actions(step.turn.actions, last.actions)
            and step.observation.looks_like(self.observation)
            for step in recent
        )

    def after(self, turn: Turn, observation: Observation) -> "Transcript":
        steps = [*self.steps, Step(self.observation, turn, self.subgoal)]
        if len(steps) > KEPT_SCREENSHOTS:
            old = steps[-KEPT_SCREENSHOTS - 1]
            blind = replace(old.observation, screenshot=None)
            steps[-KEPT_SCREENSHOTS - 1] = replace(old, observation=blind)
        return Transcript(observation, tuple(steps), self.subgoal)
