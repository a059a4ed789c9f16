"""Where tasks come from, and the screens that they are done on."""

import os.path
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from leash.envs.checks import Outcome
from leash.envs.login import SavedLogin
from leash.envs.miniwob_tasks import miniwob_tasks
from leash.envs.secrets import Secrets
from leash.envs.settings import EnvironmentSettings, TaskSettings
from leash.envs.setup import Setup
from leash.envs.task_file import file_tasks, make_task
from leash.errors import LeashError
from leash.tasks import Task

if TYPE_CHECKING:
    from leash.protocols import Host

__all__ = ["Outcome", "host", "one_task", "require_login", "require_sight", "tasks", "vet"]


def tasks(settings: TaskSettings) -> list[Task]:
    if settings.file:
        return file_tasks(settings.file, settings.families, settings.url)
    if settings.url and "suite" not in settings.model_fields_set:
        return []  # The section only says where single instructions start.
    if settings.suite == "osworld":
        raise LeashError(
            "OSWorld runs its own tasks and reaches leash through `leash serve`. "
            "See docs/osworld.md."
        )
    return miniwob_tasks(settings.families, settings.seeds)


def one_task(instruction: str, url: str | None = None, command: str | None = None) -> Task:
    """A task with no check. `url` may also be the path of a local page."""
    if url and re.search(r"\.x?html?$", url) and Path(url).is_file():
        url = Path(url).resolve().as_uri()
    try:
        return make_task({"instruction": instruction, "url": url, "command": command}, Path())
    except ValueError as fault:
        raise LeashError(f"Cannot make a task of that: {fault}") from fault


def vet(tasks: Iterable[Task], settings: EnvironmentSettings) -> None:
    """Refuse tasks that would log a secret or type its placeholder, before the first is logged."""
    secrets = Secrets(settings.secrets, settings.key_variables)
    for task in tasks:
        if any(secrets.show_in(str(text)) for text in (task.instruction, *task.setup.values())):
            raise LeashError(
                f"The task {secrets.scrub(task.instruction)!r:.80} holds the value of a secret. "
                "Write {{NAME}} in an instruction, and $NAME in a command."
            )
        if placeholder := secrets.mistaken_in(task.instruction):
            name = placeholder.strip("{}").strip().upper()
            raise LeashError(
                f"The task {task.id!r} would type {placeholder} as it stands. For the secret, "
                f'write {{{{{name}}}}} and list "{name}" in `secrets` under [environment].'
            )


def require_login(tasks: Iterable[Task], settings: EnvironmentSettings) -> None:
    """Refuse web tasks for whose sites the saved login has expired."""
    # On a cluster the file may be on the nodes alone. The host reports one that is missing.
    if settings.login and os.path.isfile(settings.login):  # noqa: PTH113 Path's own may raise.
        login = SavedLogin(settings.login)
        for task in tasks:
            if task.setup.get("url"):
                login.require_unexpired(Setup.of(task))


def require_sight(tasks: Iterable[Task], blind: Sequence[str]) -> None:
    """Refuse desktop tasks for models that are `blind`: they read only element lists."""
    if blind and (task := next((task for task in tasks if "command" in task.setup), None)):
        raise LeashError(
            f"{task.id} is on a desktop, which has no element list for {blind[0]} to "
            "read. Use a vision model, with its own dialect."
        )


def host(settings: EnvironmentSettings) -> "Host":
    # Late, because every desktop episode starts a process that imports this package.
    from leash.envs.hosts import AnyHost

    return AnyHost(settings)
