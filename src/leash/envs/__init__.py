"""Environments: the web pages and desktops that tasks are done on."""

import os.path
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from leash.envs.browser.login import SavedLogin
from leash.envs.secrets import Secrets
from leash.envs.settings import EnvironmentSettings
from leash.errors import LeashError
from leash.tasks import Task
from leash.tasks.setup import Setup

if TYPE_CHECKING:
    from leash.protocols import EnvironmentHost

__all__ = ["check_secrets", "host", "require_login", "require_vision"]


def check_secrets(tasks: Iterable[Task], settings: EnvironmentSettings) -> None:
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


def require_vision(tasks: Iterable[Task], blind: Sequence[str]) -> None:
    """Refuse desktop tasks for models that are `blind`: they read only element lists."""
    if blind and (task := next((task for task in tasks if "command" in task.setup), None)):
        raise LeashError(
            f"{task.id} is on a desktop, which has no element list for {blind[0]} to "
            "read. Use a vision model, with its own dialect."
        )


def host(settings: EnvironmentSettings) -> "EnvironmentHost":
    # Late, because every desktop episode starts a process that imports this package.
    from leash.envs.hosts import AnyHost

    return AnyHost(settings)
