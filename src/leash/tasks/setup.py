"""The typed form of `Task.setup` for the user's own tasks."""

from pathlib import Path
from typing import Self

from pydantic import ValidationError

from leash._util.settings import Settings
from leash.errors import LeashError
from leash.tasks import Task


class Setup(Settings):
    """How one task is started and checked."""

    url: str = ""
    command: str = ""
    """A command that starts a program on a desktop. A task has either this or `url`."""
    prepare: str = ""
    """A command that puts things as the task expects them, before every episode."""
    sites: tuple[str, ...] = ()
    """The task's other sites, besides that of `url`."""
    check_text: str = ""
    check_url: str = ""
    check_selector: str = ""
    check_answer: str = ""
    check_python: str = ""
    check_command: str = ""
    needs_no_change: bool = False
    """Its checks may pass before any action, as when the right thing is to leave all as it is."""
    folder: Path = Path()
    """The folder of the task file."""

    @property
    def checked(self) -> bool:
        return any(value for name, value in self if name.startswith("check_"))

    @classmethod
    def of(cls, task: Task) -> Self:
        try:
            return cls.model_validate(task.setup)
        except ValidationError as error:
            problem = error.errors()[0]["msg"].removeprefix("Value error, ")
            raise LeashError(f"The setup of the task {task.id!r} is wrong: {problem}") from error
