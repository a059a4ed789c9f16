"""The seams of the loop. Whatever is opened or started here belongs to one episode."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Protocol, TypeVar

from leash.actions import Action
from leash.events import Event
from leash.observation import Observation, Size
from leash.prompt import Generation, Prompt, Role, Usage
from leash.tasks import Task
from leash.transcript import Transcript, Turn


class Environment(Protocol):
    """A task in progress. Every method raises `EnvironmentBroken` when the screen is lost."""

    async def reset(self) -> Observation: ...

    async def step(self, actions: Sequence[Action]) -> Observation:
        """Run the actions, perhaps none, until one is refused or the episode is done."""

    async def score(self) -> float | None:
        """From 0 to 1, or None when the task has no check."""


class EnvironmentHost(Protocol):
    """Owns what environments share, such as a browser process."""

    def open(self, task: Task) -> AbstractAsyncContextManager[Environment]: ...

    async def aclose(self) -> None: ...


class Dialect(Protocol):
    """How one family of models is spoken to. Holds no state."""

    @property
    def name(self) -> str: ...

    @property
    def fingerprint(self) -> str:
        """Changes with the prompt's wording, since hidden states change with it."""

    @property
    def needs_screenshot(self) -> bool:
        """Whether its prompt shows the screen as a picture, and not as a list of elements."""

    def prompt(self, transcript: Transcript) -> Prompt: ...

    def parse(self, reply: str, screen: Size) -> list[Action]:
        """One action or more; anything else raises `UnreadableReply`."""

    def render(self, actions: Sequence[Action], screen: Size) -> str:
        """The reply that asks for these actions, or for the nearest that the dialect has."""


class TextModel(Protocol):
    """One conversation with a model. Raises `ModelBroken` when the model cannot answer."""

    async def generate(self, prompt: Prompt, *, high_effort: bool = False) -> Generation:
        """`high_effort` asks for more reasoning effort, where the model has such a setting."""

    def ceiling(self, prompt: Prompt) -> Usage | None:
        """The most that `generate` could use, or None if nobody charges for it."""


class WeakSession(TextModel, Protocol):
    """A conversation whose every `Generation` has a state."""

    async def feed(self, prompt: Prompt, reply: str = "") -> Generation:
        """Read the prompt and a given reply, writing nothing. With no reply the state is h0."""


class WeakBackend(Protocol):
    @property
    def stamp(self) -> Mapping[str, str]:
        """All that the states depend on besides the prompt: model, revision, engine, layer."""

    def session(self) -> WeakSession: ...

    async def aclose(self) -> None: ...


class EventSink(Protocol):
    """Where an episode writes its log."""

    def append(self, event: Event) -> None: ...

    def store(self, content: bytes, suffix: str) -> str:
        """Keep a blob and return its name."""


class Billable(Protocol):
    @property
    def usage(self) -> Usage: ...


BillableT = TypeVar("BillableT", bound=Billable)


class Meter(Protocol):
    """Every request to a model goes through the episode's meter."""

    async def pay(
        self, role: Role, request: Callable[[], Awaitable[BillableT]], ceiling: Usage | None = None
    ) -> BillableT:
        """Make the request and log its bill, or raise `CapReached` if `ceiling` is too much."""


class StrongAgent(Protocol):
    async def propose(self, transcript: Transcript) -> Turn:
        """The next turn. The transcript may hold others' steps, and this agent's dropped turn."""


class StrongProvider(Protocol):
    def agent(self, meter: Meter) -> StrongAgent: ...

    def text_model(self) -> TextModel:
        """The same model without the computer tool, for the Manager and the gateway."""

    async def aclose(self) -> None: ...


Person = Callable[[Transcript, str], Awaitable[Sequence[Action] | None]]
"""Is told why help is needed, and returns the actions to take: none after acting on the screen
directly, or None to end the episode."""


class Manager(Protocol):
    """Plans and checks, and logs both."""

    async def direct(self, transcript: Transcript) -> str | None:
        """Called before every turn. Returns the subgoal to work on, if there is one."""

    async def conclude(self, transcript: Transcript) -> None:
        """Called once, after the last turn."""

    async def judge(self, transcript: Transcript) -> bool | None:
        """Whether a task that has no check was done; None if it cannot tell."""
