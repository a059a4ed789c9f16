"""A strategy decides who acts next. Each episode gets its own."""

from dataclasses import dataclass

from leash.core import Decision, Gate
from leash.observation import Observation
from leash.prompt import Generation, Prompt, State
from leash.protocols import Meter
from leash.transcript import Actor, Transcript, Turn


@dataclass(frozen=True)
class Draft:
    """The weak agent's next turn, not yet carried out."""

    transcript: Transcript
    prompt: Prompt
    generation: Generation
    turn: Turn
    state: State
    repeats: int
    unchanged: bool


class Strategy:
    """Leaves the whole task to the `first` agent. Subclasses add reasons to hand over."""

    def __init__(self, first: Actor = "weak") -> None:
        self.first = first
        self.shadow: Gate | None = None
        """The gate that watches the strong agent, if any does."""
        self.shadow_is_control = False
        """Whether that gate fires without effect in this episode."""

    @property
    def weight(self) -> float:
        """How many episodes this one stands for in a bank."""
        return 1.0

    def begin(self, first: Observation) -> None:
        """Called before any model is asked. Raises if the strategy does not hold on this screen."""

    def finish(self) -> None:
        """Called once the episode has ended without an error, and off the event loop."""

    def escalate(self, *, broken: bool) -> bool:
        """Whether the strong agent takes over from a weak one that cannot go on."""
        return False

    async def route(self, transcript: Transcript, query: State, meter: Meter) -> Decision | None:
        """Asked once, before the weak agent's first turn."""
        return None

    async def check(self, draft: Draft, meter: Meter) -> Decision | None:
        """Asked before each weak turn runs."""
        return None


class SelectiveStrategy(Strategy):
    """Keeps the weak agent on the tasks that look easy, so its episodes would bias a bank."""

    @property
    def weight(self) -> float:
        return 0.0
