"""A user's own environment, models and tasks, for the commands to use."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from leash.models.weak_model import WeakModel
    from leash.protocols import EnvironmentHost, StrongProvider
    from leash.tasks import Task
    from leash.tasks.settings import TaskSettings


@dataclass(frozen=True)
class Parts:
    """A user's own environment, models and tasks, which replace those of the config.

    Pass it to `leash.cli.main`, or as Click's context object: `app(obj=Parts(...))`.
    """

    environment: "EnvironmentHost | None" = None
    weak: "WeakModel | None" = None
    strong: "StrongProvider | None" = None
    tasks: "Callable[[TaskSettings], list[Task]] | None" = None
    """Returns the tasks of the [tasks] or [reference] section that it is given."""


GIVEN = ContextVar("GIVEN", default=Parts())  # noqa: B039 It is frozen.
"""The context object of the running command. Typer has no public way to look that up."""
