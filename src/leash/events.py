"""The typed log of an episode. Banks, bills, resuming and reports only ever read this.

`step` counts the turns taken before the event. Screenshots and states are names of blobs.
"""

import time
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from leash.actions import Action
from leash.observation import Element, Size
from leash.prompt import Role, Usage
from leash.tasks import Task
from leash.transcript import Actor

Origin = Literal["checker", "person", "model"]
GateName = Literal["initial", "runtime", "shadow"]
ShadowMode = Literal["feed", "draft"]
Cause = Literal["environment", "model", "cap"]
Ending = Literal["done", "finished", "step_limit", "stuck", "needs_person", "gave_up"]


class _Event(BaseModel):
    model_config = ConfigDict(frozen=True)

    at: float = Field(default_factory=time.time)


class Started(_Event):
    """Opens an attempt. A broken episode is tried again further down the same log."""

    kind: Literal["started"] = "started"
    task: Task
    strategy: str
    stamp: dict[str, str] = {}
    """What made the hidden states."""
    shadow: ShadowMode = "feed"
    client_prompt: str = ""
    """At the gateway, a hash of the client's own system prompt and tools."""


class Observed(_Event):
    kind: Literal["observed"] = "observed"
    step: int
    instruction: str
    screen: Size
    screenshot: str | None = None
    elements: tuple[Element, ...] = ()
    url: str = ""
    error: str | None = None
    executed: int = 0
    done: bool = False
    signature: str = ""


class Reserved(_Event):
    """A paid request is leaving. Until it is billed or released, caps count it at its most."""

    kind: Literal["reserved"] = "reserved"
    role: Role
    at_most_usd: float


class Released(_Event):
    """The provider answered a reserved request with an error, which is not charged for."""

    kind: Literal["released"] = "released"
    role: Role


class Billed(_Event):
    kind: Literal["billed"] = "billed"
    role: Role
    usage: Usage
    cost_usd: float | None
    """None when the price is unknown."""
    latency_s: float
    replayed: bool = False
    """Answered from a recording: these are the figures of the recorded request."""


class Queried(_Event):
    """The weak model read the first prompt."""

    kind: Literal["queried"] = "queried"
    state: str


class Proposed(_Event):
    """An agent chose actions. They ran only if an `Acted` follows."""

    kind: Literal["proposed"] = "proposed"
    step: int
    actor: Actor
    actions: tuple[Action, ...]
    reply: str = ""
    dialect: str | None = None
    problem: str | None = None
    state: str | None = None
    logprob: float | None = None
    entropy: float | None = None
    repeats: int = 0
    unchanged: bool = False


class Gated(_Event):
    kind: Literal["gated"] = "gated"
    step: int
    gate: GateName
    score: float
    threshold: float
    fired: bool
    unfamiliar: bool = False


class HandedOver(_Event):
    kind: Literal["handed_over"] = "handed_over"
    step: int
    to: Actor
    reason: str
    error: str | None = None
    """The weak model's error, if that is the reason."""


class Shadowed(_Event):
    """The weak model looked at the strong agent's latest proposal."""

    kind: Literal["shadowed"] = "shadowed"
    step: int
    mode: ShadowMode
    state: str


class LookSkipped(_Event):
    """The shadow's look came too late or, with an `error`, the shadow failed and stood down."""

    kind: Literal["look_skipped"] = "look_skipped"
    step: int
    error: str | None = None


class Reconsidered(_Event):
    """The shadow fired. Unless `withheld`, the strong agent's last turn was dropped and redone."""

    kind: Literal["reconsidered"] = "reconsidered"
    step: int
    changed: bool
    withheld: bool = False


class Acted(_Event):
    """Written before the actions run, so a crash cannot hide that they may have."""

    kind: Literal["acted"] = "acted"
    step: int
    actor: Actor
    actions: tuple[Action, ...]


class Subgoal(BaseModel):
    model_config = ConfigDict(frozen=True)

    goal: str
    criterion: str


class Planned(_Event):
    kind: Literal["planned"] = "planned"
    subgoals: tuple[Subgoal, ...]


class Reviewed(_Event):
    """The Manager passed a subgoal or sent it back, which labels the steps spent on it."""

    kind: Literal["reviewed"] = "reviewed"
    subgoal: int
    steps: tuple[int, ...]
    passed: bool
    note: str = ""


class Ended(_Event):
    kind: Literal["ended"] = "ended"
    ending: Ending
    score: float | None
    """From 0 to 1, or None when nobody has judged the episode."""
    origin: Origin | None
    weight: float = 1.0
    """How many episodes this one stands for in a bank. At 0 it would bias one."""


class Broke(_Event):
    """The episode ended in an error, which says nothing about the agent."""

    kind: Literal["broke"] = "broke"
    cause: Cause
    error: str


class Labelled(_Event):
    """A later judgement, which replaces the score."""

    kind: Literal["labelled"] = "labelled"
    score: float
    origin: Origin


Event = Annotated[
    Started
    | Observed
    | Reserved
    | Released
    | Billed
    | Queried
    | Proposed
    | Gated
    | HandedOver
    | Shadowed
    | LookSkipped
    | Reconsidered
    | Acted
    | Planned
    | Reviewed
    | Ended
    | Broke
    | Labelled,
    Field(discriminator="kind"),
]
# A gate that never or always fires has an infinite threshold, which plain JSON would lose.
EVENT: TypeAdapter[Event] = TypeAdapter(Event, config=ConfigDict(ser_json_inf_nan="strings"))
